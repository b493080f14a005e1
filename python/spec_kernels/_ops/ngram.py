"""Proposes drafts by looking them up in the history."""

from collections.abc import Sequence
from typing import Any

from spec_kernels import _origins
from spec_kernels._arrays import ArrayLike, ArrayT, Producer, framework_of_ids
from spec_kernels._custom_ops import custom_op, ints, with_status
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import MAX_DRAFTS, MAX_NGRAM, check_integer


@custom_op("tokens", lambda a: with_status(ints(a.history.shape[0], a.depth)))
def draft_ngram(
    history: ArrayT | Sequence[Any],
    lengths: ArrayLike,
    *,
    depth: int,
    min_n: int,
    max_n: int,
    status: Producer | None = None,
    device: str | None = None,
) -> ArrayT:
    """Proposes what followed each history's suffix before, as [B, depth] padded with -1.

    It takes the longest suffix of `min_n` to `max_n` tokens that occurs earlier, and the earliest
    occurrence of that. `history` is [B, H], of which `lengths` [B] tokens count. `status` is as
    for `draft`.
    """
    framework = framework_of_ids("history", history)
    depth = check_integer("depth", depth, 0, MAX_DRAFTS)
    min_n = check_integer("min_n", min_n, 1, MAX_NGRAM)
    inputs: dict[str, Any] = {
        "history": framework.adopt("history", history),
        "lengths": framework.adopt("lengths", lengths),
        "depth": depth,
        "min_n": min_n,
        "max_n": check_integer("max_n", max_n, min_n, MAX_NGRAM),
    }
    call = Call("draft_ngram", framework, inputs)
    batch = call.tensors.shape(0)[0]
    tokens, _ = call.run(
        Form(), device, {"tokens": (batch, depth), "status": (batch,)}, status=status
    )
    _origins.record_choice("draft_ngram", tokens)
    return tokens
