"""Grows and prunes a tree of chosen drafts, as EAGLE-2 does."""

import math
from dataclasses import dataclass

import numpy as np

from spec_kernels import _origins
from spec_kernels._arguments.processors import read_bias
from spec_kernels._arrays import Array, framework_of, framework_of_ids, library_of, to_known_kind
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._ops.draft import UNPROCESSED, Children, draft_top_k
from spec_kernels._ops.tracing import traceable
from spec_kernels._support.limits import MAX_CANDIDATES, MAX_DRAFTS, check_integer
from spec_kernels._types.sampling import Sampling, map_arrays


@dataclass(eq=False)
class Frontier:
    """The nodes that the drafter runs on next, the best first. Each field is [B, width]."""

    tokens: Array
    """Padded with -1."""
    rows: Array
    """Each node's row among the candidates, padded with -1."""
    scores: Array
    sources: Array
    """Where each node's parent was in the frontier before, to gather its hidden state by."""


@dataclass(eq=False)
class Candidates:
    """All the nodes so far, for `rerank`. Candidate i is row i + 1, and row 0 is the root."""

    tokens: Array
    """[B, C], with -1 for an absent node."""
    parents: Array
    """[B, C] rows."""
    scores: Array
    """[B, C] float32: the sum of the log-probabilities on the path from the root."""
    frontier: Frontier
    status: Array
    """[B]: 0, or the `Status` of a node that could get no children. The others got theirs."""


@dataclass(eq=False)
class DraftTree:
    """What the target's pass and `accept` need of a tree of M draft tokens."""

    tokens: Array
    """[B, M], padded with -1."""
    parents: Array
    """[B, M] rows."""
    positions: Array
    """[B, M+1]: the root's position plus each row's depth."""
    mask: Array
    """[B, M+1, words]: bit j % 32 of word j // 32 is set if row j is this row or an ancestor."""
    status: Array
    """[B]: 0, or a `Status` that says why the request failed."""


def _choose_children(
    logits: Array,
    count: int,
    sampling: Sampling,
    allowed: Array,
    logit_bias: Array,
    vocab_size: int | None,
    d2t: Array,
    device: str | None,
) -> Children:
    """Runs `draft_top_k` with each of the [B, F] nodes as a request."""
    batch, nodes, columns = logits.shape

    def for_each_node(name: str, values: Array) -> Array:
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


@traceable
def expand(
    logits: Array,
    count: int,
    previous: Candidates | None = None,
    *,
    width: int | None = None,
    sampling: Sampling = UNPROCESSED,
    allowed: Array = None,
    logit_bias: Array = None,
    vocab_size: int | None = None,
    d2t: Array = None,
    device: str | None = None,
) -> Candidates:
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
    inputs = {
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


@traceable
def rerank(
    tokens: Array,
    parents: Array,
    scores: Array,
    count: int,
    *,
    root_positions: Array,
    device: str | None = None,
) -> DraftTree:
    """Keeps the `count` candidates with the best scores, in their order. The earlier wins a tie.

    `tokens`, `parents` and `scores` are [B, C], as in `Candidates`, and `root_positions` is [B].
    Give `accept` no draft law for the result: which nodes stay depends on their own tokens.
    """
    framework = framework_of_ids("tokens", tokens)
    inputs = {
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
