"""The verifiers in `sglang.kernels.ops.speculative`, as of SGLang 1.0.1.

Both walk a tree of N nodes for each of B requests, and write into the caller's tensors:

- `predicts` [B * N] gets, at the slot of each node of the path, the token that follows it.
- `accept_index` [B, L] gets those slots, the root's first. Its width bounds the path.
- `accept_token_num` [B] gets the number of accepted drafts.

`candidates` holds each node's token, `retrive_index` its slot, `retrive_next_token` its first child
and `retrive_next_sibling` its next sibling, or -1. All four are [B, N], and node 0 is the root.

The caller's uniforms give the original's tokens, but for rounding. If rounding rejects children
that hold all the mass, the last of them is emitted, where the original emits token V - 1. A token
whose probability is NaN fails as a draft and is never drawn, and its later siblings pass only by
`threshold_single`. A tree whose root has no slot gets no token.
"""

import math

from spec_kernels._arrays import Tensor
from spec_kernels._support.limits import MAX_DRAFTS, check_fraction, check_integer
from spec_kernels.engines._call import read_framework, run

_TREE = (
    "predicts",
    "accept_index",
    "accept_token_num",
    "candidates",
    "retrive_index",
    "retrive_next_token",
    "retrive_next_sibling",
)
_LEAST_THRESHOLD_ACC = 1e-9


def _verify(
    op: str, given: dict[str, Tensor], own: dict[str, Tensor], device: str | None, status: Tensor
) -> None:
    candidates = given["candidates"]
    framework = read_framework("candidates", candidates)
    if candidates.ndim != 2:
        raise ValueError(f"'candidates' must be [B, N], but it is {list(candidates.shape)}")
    batch, nodes = candidates.shape
    check_integer("the number of nodes", nodes, 1, MAX_DRAFTS + 1)
    run(op, framework, {name: given[name] for name in _TREE} | own, {}, batch, device, status)


def verify_tree_greedy(
    predicts: Tensor,
    accept_index: Tensor,
    accept_token_num: Tensor,
    candidates: Tensor,
    retrive_index: Tensor,
    retrive_next_token: Tensor,
    retrive_next_sibling: Tensor,
    target_predict: Tensor,
    *,
    device: str | None = None,
    status: Tensor | None = None,
) -> None:
    """Goes on to the first child that holds the target's token, `target_predict` [B, N]."""
    if math.prod(target_predict.shape) != math.prod(predicts.shape):
        raise ValueError(
            f"'target_predict' must have an element for each of 'predicts' {list(predicts.shape)}, "
            f"but it is {list(target_predict.shape)}"
        )
    _verify(
        "sglang_greedy", locals(), {"target_predict": target_predict.reshape(-1)}, device, status
    )


def tree_speculative_sampling_target_only(
    predicts: Tensor,
    accept_index: Tensor,
    accept_token_num: Tensor,
    candidates: Tensor,
    retrive_index: Tensor,
    retrive_next_token: Tensor,
    retrive_next_sibling: Tensor,
    uniform_samples: Tensor,
    uniform_samples_for_final_sampling: Tensor,
    target_probs: Tensor,
    draft_probs: Tensor | None = None,
    threshold_single: float = 1.0,
    threshold_acc: float = 1.0,
    deterministic: bool = True,
    *,
    device: str | None = None,
    status: Tensor | None = None,
) -> None:
    """Goes on to the first child at which the siblings' sum of p passes the parent's uniform.

    Args:
        uniform_samples: [B, N], one for each node.
        uniform_samples_for_final_sampling: [B], for the token after the path.
        target_probs: [B, N, V], processed already.
        draft_probs: SGLang's scratch memory, which is neither read nor written.
        threshold_single, threshold_acc: Under 1 they accept more, and change the distribution.
        deterministic: Has no effect, since the result always is.
    """
    own = {
        "uniform_samples": uniform_samples,
        "uniform_samples_for_final_sampling": uniform_samples_for_final_sampling,
        "target_probs": target_probs,
        "threshold_single": check_fraction("threshold_single", threshold_single),
        "threshold_acc": max(check_fraction("threshold_acc", threshold_acc), _LEAST_THRESHOLD_ACC),
    }
    _verify("sglang_sampling", locals(), own, device, status)
