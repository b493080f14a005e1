"""Our own kernels, as a sampler that can be audited."""

from typing import Any

import numpy as np

from spec_kernels._audit.arrays import Ints
from spec_kernels._audit.drafters import DRAFTERS, Drafts, Shape
from spec_kernels._audit.inputs import logits_after, noise_arguments, sampling_arguments
from spec_kernels._audit.protocol import AuditStep
from spec_kernels._audit.scheduling import make_scheduler
from spec_kernels._ops.accept import accept
from spec_kernels._support.limits import MAX_DRAFTS, check_integer
from spec_kernels._types.codes import Status
from spec_kernels._types.results import Acceptance

_RULES_THAT_READ_Q = ("rejection", "traversal", "block")
RULES = ("match", "target_only", *_RULES_THAT_READ_Q)


class KernelSampler:
    """One of our drafters, followed by one of our rules."""

    def __init__(
        self,
        rule: str,
        *,
        drafts: str = "sampled",
        depth: int = 3,
        branching: int = 1,
        nodes: int | None = None,
        scheduled: bool = False,
        lossy: bool = False,
        device: str | None = None,
    ) -> None:
        if drafts not in DRAFTERS:
            raise ValueError(f"drafts must be one of {', '.join(DRAFTERS)}, not {drafts!r}")
        self._draft = DRAFTERS[drafts]
        self._shape = _read_shape(drafts, depth, branching, nodes)
        if scheduled and (self._shape.branching > 1 or drafts == "reranked"):
            raise ValueError("scheduled is for chains")
        self._scheduler = make_scheduler(self._shape.depth, device) if scheduled else None
        self._rule = rule
        self._lossy = lossy
        self._device = device

    def __call__(self, step: AuditStep) -> Ints:
        drafts = self._draft(step, self._shape, self._device)
        if self._scheduler:
            drafts = self._scheduler.cut(step, drafts)
        return verify(step, drafts, self._rule, lossy=self._lossy, device=self._device)


def _read_shape(drafts: str, depth: int, branching: int, nodes: int | None) -> Shape:
    depth = check_integer("depth", depth, 1, MAX_DRAFTS)
    branching = check_integer("branching", branching, 1, MAX_DRAFTS)
    if drafts == "reranked":
        candidates = branching + (depth - 1) * branching**2
        kept = depth * branching if nodes is None else nodes
        return Shape(depth, branching, check_integer("nodes", kept, 1, min(candidates, MAX_DRAFTS)))
    if nodes is not None:
        raise ValueError("nodes is for reranked drafts")
    if drafts == "ngram" and branching > 1:
        raise ValueError("ngram drafts are a chain, so branching must be 1")
    if sum(branching ** (level + 1) for level in range(depth)) > MAX_DRAFTS:
        raise ValueError(f"that depth and branching make more than {MAX_DRAFTS} drafts")
    return Shape(depth, branching)


def verify(step: AuditStep, drafts: Drafts, rule: str, **overrides: Any) -> Ints:
    """Runs both models on `drafts`, and returns what `accept` emits. `overrides` go to it too."""
    language = step.language
    rows = np.column_stack([step.last, drafts.tokens])
    arguments = sampling_arguments(step, []) | noise_arguments(step)
    arguments |= {"parents": drafts.parents, "rule": rule, "drawn": drafts.drawn}
    if rule in _RULES_THAT_READ_Q:
        arguments["draft_logits"] = logits_after(language.draft_logits, rows[:, :-1])
        # The drafter applies the penalties, and knows nothing of the grammar.
        arguments["draft_saw"] = ("history",) if "history" in arguments else ()
    if (bitmask := language.bitmask()) is not None:
        arguments["allowed"] = bitmask[rows]
    if language.stop_tokens:
        arguments["stop_tokens"] = language.stop_tokens

    target_logits = logits_after(language.target_logits, rows)
    result: Acceptance = accept(target_logits, drafts.tokens, **arguments | overrides)
    if result.status.any():
        raise RuntimeError(f"accept failed a request with {Status(result.status.max()).name}")
    tokens: Ints = result.tokens
    return tokens
