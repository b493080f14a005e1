"""Chooses the acceptance rule, and the form of it that suits how the drafts came about."""

import functools
from collections.abc import Iterable, Mapping

from spec_kernels._ir import Rule

_RULES = ("auto", "match", "target_only", "rejection", "traversal", "block")
_METHODS = ("sampled", "without_replacement", "chosen")
_EDITS = ("sorted", "cut", "reranked")
DRAFT_MAY_SEE = ("history", "allowed", "logit_bias")


def _read_drawn(drawn: str | tuple[str, ...] | None) -> tuple[str, str | None]:
    words = drawn.replace(",", " ").split() if isinstance(drawn, str) else list(drawn or ())
    method = words.pop(0) if words and words[0] in _METHODS else "sampled"
    edit = words.pop(0) if words and words[0] in _EDITS else None
    if words:
        raise ValueError(
            f"drawn must be one of {list(_METHODS)}, optionally with one of {list(_EDITS)}, "
            f"not {drawn!r}"
        )
    return method, edit


def read_draft_saw(
    draft_saw: str | Iterable[str] | None, given: Mapping[str, object]
) -> tuple[str, ...]:
    """Returns those of `accept`'s optional arguments, `given`, that shape its draft logits."""
    if draft_saw is None:
        return ()
    names = [draft_saw] if isinstance(draft_saw, str) else list(draft_saw)
    for name in names:
        if name not in DRAFT_MAY_SEE:
            raise ValueError(f"draft_saw may name {list(DRAFT_MAY_SEE)}, not {name!r}")
        if given[name] is None:
            raise ValueError(f"draft_saw names {name}, so accept needs that argument too")
    return tuple(name for name in DRAFT_MAY_SEE if name in names)


@functools.cache
def choose_rule(
    name: str,
    drawn: str | tuple[str, ...] | None,
    lossy: bool,
    has_draft_law: bool,
    may_branch: bool,
) -> Rule:
    """An explicit choice stands, for the compiler's verifier to judge and explain."""
    if name not in _RULES:
        raise ValueError(f"rule must be one of {list(_RULES)}, not {name!r}")
    method, edit = _read_drawn(drawn)
    if name == "auto":
        # A chain has no siblings to sort.
        follows_q = method != "chosen" and (edit is None or (edit == "sorted" and not may_branch))
        name = "rejection" if has_draft_law and follows_q else "match"

    rule = Rule("traversal" if name == "block" else name, method, edit, lossy)
    if not rule.reads_draft_law:
        # It treats all drafts alike, so one kernel serves them all.
        return Rule(name, "chosen")
    if not has_draft_law:
        raise ValueError(f"the {name} rule needs draft_logits or draft_probs")
    return rule
