"""Grows and prunes a tree of chosen drafts, as EAGLE-2 does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

import numpy as np

from spec_kernels import _origins
from spec_kernels._arguments.processors import read_bias
from spec_kernels._arrays import (
    Array,
    ArrayLike,
    ArrayT,
    Tensor,
    framework_of,
    framework_of_ids,
    library_of,
    to_known_kind,
)
from spec_kernels._custom_ops import Result, custom_op, floats, ints
from spec_kernels._custom_ops.parameters import Fields, Plain
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._jit.calls import Call
from spec_kernels._ops.draft import UNPROCESSED, Children, draft_top_k
from spec_kernels._support.limits import MAX_CANDIDATES, MAX_DRAFTS, check_integer
from spec_kernels._types.sampling import Sampling, map_arrays


@dataclass(eq=False)
class Frontier(Generic[ArrayT]):
    """The nodes that the drafter runs on next, the best first. Each field is [B, width]."""

    tokens: ArrayT
    """Padded with -1."""
    rows: ArrayT
    """Each node's row among the candidates, padded with -1."""
    scores: ArrayT
    sources: ArrayT
    """Where each node's parent was in the frontier before, to gather its hidden state by."""


@dataclass(eq=False)
class Candidates(Generic[ArrayT]):
    """All the nodes so far, for `rerank`. Candidate i is row i + 1, and row 0 is the root."""

    tokens: ArrayT
    """[B, C], with -1 for an absent node."""
    parents: ArrayT
    """[B, C] rows."""
    scores: ArrayT
    """[B, C] float32: the sum of the log-probabilities on the path from the root."""
    frontier: Frontier[ArrayT]
    status: ArrayT
    """[B]: 0, or the `Status` of a node that could get no children. The others got theirs."""


@dataclass(eq=False)
class DraftTree(Generic[ArrayT]):
    """What the target's pass and `accept` need of a tree of M draft tokens."""

    tokens: ArrayT
    """[B, M], padded with -1."""
    parents: ArrayT
    """[B, M] rows."""
    positions: ArrayT
    """[B, M+1]: the root's position plus each row's depth."""
    mask: ArrayT
    """[B, M+1, words]: bit j % 32 of word j // 32 is set if row j is this row or an ancestor."""
    status: ArrayT
    """[B]: 0, or a `Status` that says why the request failed."""


def _choose_children(
    logits: Array,
    count: int,
    sampling: Sampling,
    allowed: Any,
    logit_bias: Any,
    vocab_size: int | None,
    d2t: ArrayLike | None,
    device: str | None,
) -> Children:
    """Runs `draft_top_k` with each of the [B, F] nodes as a request."""
    batch, nodes, columns = logits.shape

    def for_each_node(name: str, values: Array) -> Any:
        values = to_known_kind(values)
        if tuple(values.shape) != (batch,):
            raise ValueError(f"'{name}' must be [{batch}], but it is {list(values.shape)}")
        return library_of(values).broadcast_to(values[:, None], (batch, nodes)).reshape(-1)

    if allowed is not None:
        allowed = to_known_kind(allowed)
        if tuple(allowed.shape[:-1]) != (batch, nodes):
            raise ValueError(f"'allowed' must be [B, F, words], but it is {list(allowed.shape)}")
        allowed = allowed.reshape(batch * nodes, allowed.shape[-1])
    if isinstance(logit_bias, list | tuple):
        logit_bias = read_bias(logit_bias, vocab_size or columns)
    if getattr(logit_bias, "ndim", None) == 2:
        logit_bias = to_known_kind(logit_bias)[np.arange(batch * nodes) // nodes]
    flat = draft_top_k(
        logits.reshape(batch * nodes, columns),
        count,
        sampling=map_arrays(sampling, for_each_node),
        allowed=allowed,
        logit_bias=logit_bias,
        vocab_size=vocab_size,
        d2t=d2t,
        device=device,
    )
    shape = (batch, nodes, count)
    return Children(
        flat.tokens.reshape(shape), flat.logprobs.reshape(shape), flat.status.reshape(shape[:2])
    )


def _add_level(previous: Candidates | None, *level: Array) -> list[Array]:
    """Returns all the tokens, parents and scores, given a new level's as [B, F, count]."""
    batch, nodes, count = level[0].shape
    flat = [array.reshape(batch, nodes * count) for array in level]
    if previous is None:
        return flat
    pairs = zip((previous.tokens, previous.parents, previous.scores), flat, strict=True)
    return [library_of(level[0]).concatenate(pair, 1) for pair in pairs]


def _make_candidates(*results: Tensor) -> Candidates:
    tokens, parents, scores, *frontier, status = results
    return Candidates(tokens, parents, scores, Frontier(*frontier), status)


class _Previous(Plain):
    """The results of the `expand` before."""

    def flatten(self, name: str, value: Any, device: Any) -> Fields:
        if value is None:
            return {}
        nodes = value.frontier
        frontier = [nodes.tokens, nodes.rows, nodes.scores, nodes.sources]
        return {name: [value.tokens, value.parents, value.scores, *frontier, value.status]}

    def rebuild(self, name: str, fields: Fields) -> Candidates | None:
        return fields[name] and _make_candidates(*fields[name])


def _describe_candidates(a: Any) -> list[Result]:
    batch, nodes, _ = a.logits.shape
    candidates = nodes * a.count + (a.previous[0].shape[1] if a.previous else 0)
    width = a.count if a.width is None else a.width
    so_far = [make(batch, candidates) for make in (ints, ints, floats)]
    return [*so_far, *(make(batch, width) for make in (ints, ints, floats, ints)), ints(batch)]


@custom_op(
    "tokens parents scores next_tokens next_rows next_scores next_sources status",
    _describe_candidates,
    wrap=_make_candidates,
    previous=_Previous("Tensor[]"),
)
def expand(
    logits: ArrayT,
    count: int,
    previous: Candidates | None = None,
    *,
    width: int | None = None,
    sampling: Sampling = UNPROCESSED,
    allowed: ArrayLike | None = None,
    logit_bias: ArrayLike | None = None,
    vocab_size: int | None = None,
    d2t: ArrayLike | None = None,
    device: str | None = None,
) -> Candidates[ArrayT]:
    """Gives each node of the frontier its `count` likeliest children, and picks the next frontier.

    Args:
        logits: [B, F, V], the drafter's at each node of `previous.frontier`.
        previous: The last level's result, or None at the root, where F is 1.
        width: The size of the next frontier; by default `count`.
        allowed: [B, F, words], a mask for each node.
        sampling, logit_bias, vocab_size, d2t: As for `draft`. The penalties are skipped.
    """
    logits = to_known_kind(logits)
    framework, library = framework_of("logits", logits), library_of(logits)
    nodes = 1 if previous is None else previous.frontier.rows.shape[1]
    if logits.ndim != 3 or logits.shape[1] != nodes:
        raise ValueError(f"'logits' must be [B, {nodes}, V], but it is {list(logits.shape)}")
    batch = logits.shape[0]
    count = check_integer("count", count, 1, min(MAX_DRAFTS, MAX_CANDIDATES // nodes))
    width = count if width is None else width
    width = check_integer("width", width, 1, min(MAX_DRAFTS, nodes * count))

    children = _choose_children(
        logits, count, sampling, allowed, logit_bias, vocab_size, d2t, device
    )
    if previous is None:
        rows = library.zeros_like(children.status)
        row_scores = library.zeros_like(children.logprobs[:, :, 0])
    else:
        rows, row_scores = previous.frontier.rows, previous.frontier.scores
    inputs: dict[str, Any] = {
        "tokens": children.tokens,
        "logprobs": children.logprobs,
        "rows": rows,
        "row_scores": row_scores,
        "first_row": 1 if previous is None else 1 + previous.tokens.shape[1],
    }
    results: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(["parents", "scores"], (batch, nodes, count)),
        **dict.fromkeys(
            ["next_tokens", "next_rows", "next_scores", "next_sources"], (batch, width)
        ),
        "status": (batch,),
    }
    call = Call("expand", framework, inputs)
    parents, scores, *frontier, status = call.run(Form(nodes=width), device, results)

    # The logits of an absent node may hold anything.
    status = library.maximum(status, library.amax(children.status * (rows >= 0), 1))
    tokens = library.where(scores > -math.inf, children.tokens, -1)
    if previous is not None:
        status = library.where(previous.status != 0, previous.status, status)
    tokens, parents, scores = _add_level(previous, tokens, parents, scores)
    return Candidates(tokens, parents, scores, Frontier(*frontier), status)


def _describe_tree(a: Any) -> list[Result]:
    batch, rows = a.tokens.shape[0], a.count + 1
    mask = ints(batch, rows, a.count // 32 + 1)
    return [*[ints(batch, a.count)] * 2, ints(batch, rows), mask, ints(batch)]


@custom_op(
    "tokens parents positions mask status", _describe_tree, wrap=DraftTree, parents=Plain("Tensor")
)
def rerank(
    tokens: ArrayT | Sequence[Any],
    parents: ArrayLike,
    scores: ArrayLike,
    count: int,
    *,
    root_positions: ArrayLike,
    device: str | None = None,
) -> DraftTree[ArrayT]:
    """Keeps the `count` candidates with the best scores, in their order. The earlier wins a tie.

    `tokens`, `parents` and `scores` are [B, C], as in `Candidates`, and `root_positions` is [B].
    Give `accept` no draft law for the result: which nodes stay depends on their own tokens.
    """
    framework = framework_of_ids("tokens", tokens)
    inputs: dict[str, Any] = {
        "candidate_tokens": framework.adopt("candidate_tokens", tokens),
        "candidate_parents": framework.adopt("candidate_parents", parents),
        "candidate_scores": framework.adopt("candidate_scores", scores),
        "root_positions": framework.adopt("root_positions", root_positions),
    }
    call = Call("rerank", framework, inputs)
    batch, candidates = call.tensors.shape(0)
    check_integer("the number of candidates", candidates, 1, MAX_CANDIDATES)
    count = check_integer("count", count, 1, min(MAX_DRAFTS, candidates))
    results = {
        "tokens": (batch, count),
        "parents": (batch, count),
        "positions": (batch, count + 1),
        "mask": (batch, count + 1, count // 32 + 1),
        "status": (batch,),
    }
    tree = DraftTree(*call.run(Form(nodes=count), device, results))
    if count < candidates:
        _origins.record_choice("rerank", tree.tokens)
    return tree


@writes("expand")
def _write_expand(entry: EntryPoint) -> Values:
    width = entry.form.nodes
    return entry.add("expand", {"width": width}, sizes={"M": width})


@writes("rerank")
def _write_rerank(entry: EntryPoint) -> Values:
    count = entry.form.nodes
    return entry.add("rerank", {"count": count}, sizes={"M": count, "W": count // 32 + 1})
