"""Our ways of drafting, run on the drafter of an audit's language."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from spec_kernels._audit.arrays import Ints
from spec_kernels._audit.inputs import logits_after, noise_arguments, sampling_arguments
from spec_kernels._audit.protocol import AuditStep
from spec_kernels._ops.draft import draft, draft_siblings, draft_top_k
from spec_kernels._ops.eagle import Candidates, expand, rerank
from spec_kernels._ops.ngram import draft_ngram

_LONGEST_SUFFIX = 2


@dataclass(frozen=True)
class Shape:
    depth: int
    branching: int = 1
    nodes: int = 0
    """How many drafts reranking keeps."""


@dataclass(frozen=True, eq=False)
class Drafts:
    """The arguments of `accept` that a drafter decides."""

    tokens: Ints
    parents: Ints | None
    drawn: str


def sample_tree(step: AuditStep, shape: Shape, device: str | None, *, replacement: bool) -> Drafts:
    def children(path: list[Ints], slot: int) -> Ints:
        logits = logits_after(step.language.draft_logits, path[-1] if path else step.last)
        options = sampling_arguments(step, path) | noise_arguments(step)
        options |= {"slot": slot, "device": device}
        if shape.branching == 1:
            return np.expand_dims(draft(logits, **options), 1)
        return np.asarray(draft_siblings(logits, shape.branching, replacement, **options))

    return _grow(step, shape, children, "sampled" if replacement else "without_replacement")


def choose_top_k(step: AuditStep, shape: Shape, device: str | None) -> Drafts:
    def children(path: list[Ints], slot: int) -> Ints:
        logits = logits_after(step.language.draft_logits, path[-1] if path else step.last)
        return np.asarray(draft_top_k(logits, shape.branching, device=device).tokens)

    return _grow(step, shape, children, "chosen")


def _grow(
    step: AuditStep, shape: Shape, children: Callable[[list[Ints], int], Ints], drawn: str
) -> Drafts:
    """Builds a full tree, level by level. `children` gets a node's path and its first slot."""
    paths: list[list[Ints]] = [[]]
    parents: list[int] = []
    # The list grows as it is walked, which visits the rows in order.
    for row, path in enumerate(paths):
        if len(path) < shape.depth:
            paths += [[*path, tokens] for tokens in children(path, len(parents)).T]
            parents += [row] * shape.branching

    tokens = np.empty((len(step.seeds), len(parents)), np.int32)
    for slot, path in enumerate(paths[1:]):
        tokens[:, slot] = path[-1]
    return Drafts(tokens, np.array(parents, np.int32) if shape.branching > 1 else None, drawn)


def expand_and_rerank(step: AuditStep, shape: Shape, device: str | None) -> Drafts:
    """EAGLE-2: each level expands the `branching` likeliest nodes of the last."""

    def level(frontier: Ints, previous: Candidates | None) -> Candidates:
        logits = logits_after(step.language.draft_logits, frontier)
        return expand(logits, shape.branching, previous, device=device)

    grown = level(step.last[:, None], None)
    for _ in range(shape.depth - 1):
        grown = level(grown.frontier.tokens, grown)
    candidates = grown.tokens, grown.parents, grown.scores
    tree = rerank(*candidates, shape.nodes, root_positions=step.positions - 1, device=device)
    return Drafts(tree.tokens, tree.parents, "chosen")


def look_up_ngram(step: AuditStep, shape: Shape, device: str | None) -> Drafts:
    tokens = draft_ngram(
        step.history,
        step.positions,
        depth=shape.depth,
        device=device,
        min_n=1,
        max_n=_LONGEST_SUFFIX,
    )
    return Drafts(tokens, None, "chosen")


DRAFTERS: dict[str, Callable[[AuditStep, Shape, str | None], Drafts]] = {
    "sampled": partial(sample_tree, replacement=True),
    "without_replacement": partial(sample_tree, replacement=False),
    "top_k": choose_top_k,
    "reranked": expand_and_rerank,
    "ngram": look_up_ngram,
}
