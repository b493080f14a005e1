"""What a function's signature does not tell of its op: what it writes, and what it returns.

A function of shapes may add and multiply sizes but never compare them, so that any may be dynamic.
"""

from typing import Any

import torch

from spec_kernels._ops.accept import accept
from spec_kernels._ops.append import append_kv
from spec_kernels._ops.attention import tree_attention
from spec_kernels._ops.commit import commit_kv
from spec_kernels._ops.confidence import calibrate, record_confidence, top_confidence
from spec_kernels._ops.draft import Children, draft, draft_ngram, draft_siblings, draft_top_k
from spec_kernels._ops.eagle import DraftTree, expand, rerank
from spec_kernels._ops.embed import embed
from spec_kernels._ops.linear import linear
from spec_kernels._ops.recurrence import commit_state, tree_delta_rule
from spec_kernels._ops.results import Acceptance
from spec_kernels._ops.schedule import PackedRows, Schedule, pack_rows, schedule
from spec_kernels._types.packing import FLOAT_FORMATS, read_format
from spec_kernels.torch_ops._op import GatheringOp, Op, Result
from spec_kernels.torch_ops._parameters import (
    LAYERS,
    LOGPROBS,
    OPTIONAL_LAYERS,
    TENSOR,
    make_candidates,
)


def _ints(*shape: int) -> Result:
    return Result(shape)


def _floats(*shape: int) -> Result:
    return Result(shape, torch.float32)


def _with_status(result: Result) -> list[Result]:
    return [result, _ints(result.shape[0])]


def _draft_top_k(a: Any) -> list[Result]:
    batch = a.logits.shape[0]
    return [_ints(batch, a.count), _floats(batch, a.count), _ints(batch)]


def _accept(a: Any) -> list[Result]:
    (batch,) = a.seeds.shape
    drafts = a.draft_tokens.shape[-1] if a.max_drafts is None else a.max_drafts
    ids = [_ints(batch, drafts + 1), _ints(batch), _ints(batch, drafts), *[_ints(batch)] * 4]
    return [*ids, _floats(batch, drafts + 1)]


def _expand(a: Any) -> list[Result]:
    batch, nodes, _ = a.logits.shape
    candidates = nodes * a.count + (a.previous[0].shape[1] if a.previous else 0)
    width = a.count if a.width is None else a.width
    so_far = [make(batch, candidates) for make in (_ints, _ints, _floats)]
    return [*so_far, *(make(batch, width) for make in (_ints, _ints, _floats, _ints)), _ints(batch)]


def _rerank(a: Any) -> list[Result]:
    batch, rows = a.tokens.shape[0], a.count + 1
    mask = _ints(batch, rows, a.count // 32 + 1)
    return [*[_ints(batch, a.count)] * 2, _ints(batch, rows), mask, _ints(batch)]


def _lengths(a: Any) -> Result:
    lengths = a.last_page_len if a.context_lens is None else a.context_lens
    if lengths is None:
        raise TypeError("context_lens may be None only beside a last_page_len")
    return Result(lengths.shape, lengths.dtype)


def _tree_attention(a: Any) -> list[Result]:
    return [Result(a.q.shape, a.q.dtype), _floats(*a.q.shape[:-1]), Result(_lengths(a).shape)]


def _linear(a: Any) -> list[Result]:
    return [Result((*a.x.shape[:-1], a.packed_shape[0]), a.dtype or a.x.dtype)]


def _embed(a: Any) -> list[Result]:
    own = getattr(torch, FLOAT_FORMATS.get(read_format(a.packed_format), "float32"))
    return [Result((*a.tokens.shape, a.packed_shape[1]), a.dtype or own)]


def _schedule(a: Any) -> list[Result]:
    batch = a.confidences.shape[0]
    return [_ints(batch), _ints(batch + 1), _ints(), _ints(batch)]


def _tree_delta_rule(a: Any) -> list[Result]:
    _, heads, _, size = a.state.shape
    batch = a.qkv.shape[0] if a.row_offsets is None else a.row_offsets.shape[0] - 1
    return [Result((*a.qkv.shape[:-1], heads, size), a.qkv.dtype), _ints(batch)]


_LISTED = [
    Op(draft, "tokens", lambda a: [_ints(a.logits.shape[0])] * 2),
    Op(draft_siblings, "tokens", lambda a: _with_status(_ints(a.logits.shape[0], a.count))),
    Op(draft_top_k, "tokens logprobs status", _draft_top_k, Children),
    Op(draft_ngram, "tokens", lambda a: _with_status(_ints(a.history.shape[0], a.depth))),
    Op(
        accept,
        "tokens counts path status finished proposed accepted logprobs",
        _accept,
        Acceptance,
        asked_by="logprobs",
        logprobs=LOGPROBS,
    ),
    Op(
        expand,
        "tokens parents scores next_tokens next_rows next_scores next_sources status",
        _expand,
        make_candidates,
    ),
    Op(rerank, "tokens parents positions mask status", _rerank, DraftTree, parents=TENSOR),
    Op(tree_attention, "output lse", _tree_attention, asked_by="return_lse"),
    Op(append_kv, "status", lambda a: [Result(_lengths(a).shape)], updates="k_cache v_cache"),
    GatheringOp(
        commit_kv,
        "status lengths",
        lambda a: [Result(_lengths(a).shape), _lengths(a)],
        updates="k_cache v_cache history",
        k_cache=OPTIONAL_LAYERS,
        v_cache=OPTIONAL_LAYERS,
    ),
    Op(linear, "y", _linear),
    Op(embed, "y", _embed),
    Op(schedule, "depths row_offsets best status", _schedule, Schedule),
    Op(
        pack_rows,
        "tokens positions status",
        lambda a: [_ints(a.capacity), _ints(a.capacity), _ints(a.draft_tokens.shape[0])],
        PackedRows,
    ),
    Op(
        record_confidence,
        "confidences",
        lambda a: _with_status(_floats(a.record.shape[0], a.depth)),
        updates="record",
    ),
    Op(top_confidence, "confidences", lambda a: [_floats(*a.logprobs.shape)]),
    Op(calibrate, "status", lambda a: [_ints(a.logprobs.shape[0])], updates="table"),
    Op(tree_delta_rule, "output", _tree_delta_rule, updates="records"),
    Op(
        commit_state,
        "status",
        lambda a: [_ints(*a.counts.shape)],
        updates="state conv_state",
        state=LAYERS,
        conv_state=LAYERS,
        records=LAYERS,
    ),
]
OPS = {op.name: op for op in _LISTED}
