"""Moves the accepted path into place, and advances what follows from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic

from spec_kernels._arguments.layers import group_caches, read_caches
from spec_kernels._arguments.slots import PageIndex, add_slots, check_head_size, check_layout
from spec_kernels._arrays import (
    Array,
    ArrayLike,
    ArrayT,
    Framework,
    Operand,
    Producer,
    adopt_in_place,
    framework_of,
    framework_of_ids,
    reshape,
    shape_of,
    view_as_integers,
)
from spec_kernels._custom_ops import Op, custom_op, ints, like_lengths
from spec_kernels._custom_ops.parameters import Fields, Layers
from spec_kernels._ir import EntryPoint, Form, Values, array_type, listed_names, writes
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import MAX_CACHES, MAX_DRAFTS, MAX_GATHERS, check_integer

_PLAIN = Form()
# A launch has 512 parameters. Beside every other option, so many gathers cost it no cache.
_FREE_GATHERS, _GATHER_PARAMETERS = 5, 14


@dataclass(eq=False)
class Commit(Generic[ArrayT]):
    """What `commit_kv` returns."""

    status: ArrayT
    """[B]: 0, or a `Status` that says why the request failed."""
    lengths: ArrayT
    """[B]: the next step's `context_lens`. Those of padding and of failed requests stay."""
    gathered: ArrayT | list[ArrayT] | None
    """[B, N+1, ...] for each tensor of `gather`: the root's row, the path's rows, then zeros."""


def _list_sources(gather: Any) -> Sequence[Array]:
    return gather if isinstance(gather, list | tuple) else () if gather is None else (gather,)


def _choose_framework(k_cache: Any, sources: Sequence[Array], path: Any) -> Framework:
    if k_cache is not None and not isinstance(k_cache, list | tuple):
        return framework_of("k_cache", k_cache)
    if k_cache:
        return framework_of("k_cache", k_cache[0])
    return framework_of("gather", sources[0]) if sources else framework_of_ids("path", path)


def _add_sources(
    inputs: dict[str, object], framework: Framework, sources: Sequence[Array]
) -> dict[str, tuple[int, ...]]:
    """Adds the tensors to gather with each row flattened, and returns the shapes of their rows."""
    leading, rank = ("T", 1) if "row_offsets" in inputs else ("B, N+1", 2)
    rows = {}
    for name, source in zip(listed_names("gather", len(sources)), sources, strict=True):
        adopted = framework.adopt_rows(name, source)
        if len(shape := shape_of(adopted)) < rank:
            raise ValueError(f"'{name}' must be [{leading}, ...], but it is {list(shape)}")
        rows[name] = shape[rank:]
        inputs[name] = reshape(adopted, *shape[:rank], math.prod(rows[name]))
    return rows


def _bind(framework: Framework, inputs: dict[str, object], caches: list[Operand]) -> Call:
    named = dict(zip(listed_names("cache", len(caches)), caches, strict=True))
    return Call("commit_kv", framework, inputs | named)


class _Gather(Layers):
    def rebuild(self, name: str, fields: Fields) -> Any:
        return fields[name]


class _GatheringOp(Op):
    """torch lets no op that writes return a list, so it fills one: `gathered`."""

    def __init__(self, *description: Any, **more: Any) -> None:
        super().__init__(*description, **more)
        self._optional["gathered"] = "Tensor[]?"
        self.updates.append("gathered")

    def compute(self, fields: Fields, **more: Any) -> Any:
        outputs = fields["gathered"] or ()
        if len(outputs) != len(fields["gather"] or ()):
            raise ValueError("'gathered' must have a tensor to fill for each of 'gather'")
        commit = super().compute(fields, **more)
        for output, gathered in zip(outputs, commit.gathered or (), strict=True):
            output.copy_(gathered)
        return commit.status, commit.lengths

    def flatten(self, arguments: dict[str, Any]) -> Fields:
        fields = super().flatten(arguments)
        if "gather" in fields:
            (batch, drafts), rank = fields["path"].shape, 1 if "row_offsets" in fields else 2
            fields["gathered"] = [
                rows.new_empty(batch, drafts + 1, *rows.shape[rank:]) for rows in fields["gather"]
            ]
        return fields

    def call(self, arguments: dict[str, Any]) -> Commit:
        fields = self.flatten(arguments)
        status, lengths = self._call_op(fields, arguments["status"])
        if not isinstance(arguments["gather"], (list, tuple, type(None))):
            return Commit(status, lengths, fields["gathered"][0])
        return Commit(status, lengths, fields.get("gathered"))


@custom_op(
    "status lengths",
    lambda a: [ints(*like_lengths(a).shape), like_lengths(a)],
    make=_GatheringOp,
    updates="k_cache v_cache history",
    k_cache=Layers("Tensor[]?"),
    v_cache=Layers("Tensor[]?"),
    gather=_Gather("Tensor[]"),
)
def commit_kv(
    k_cache: ArrayT | Sequence[ArrayT] | None,
    v_cache: Producer | Sequence[Producer] | None,
    page_table: ArrayLike | PageIndex | None,
    context_lens: ArrayLike | None,
    path: ArrayLike,
    *,
    gather: Array | Sequence[Array] | None = None,
    counts: ArrayLike | None = None,
    tokens: ArrayLike | None = None,
    history: ArrayLike | None = None,
    layout: str = "NHD",
    row_offsets: ArrayLike | None = None,
    max_drafts: int | None = None,
    status: Producer | None = None,
    device: str | None = None,
) -> Commit[ArrayT]:
    """Moves the slot of row `path[i]` to that of row i + 1, in place, in every layer.

    A request that fails changes nothing, and `context_lens` stays as it is.

    Args:
        k_cache, v_cache: One layer's, a list of layers, or a stack [layers, ...]. Those of one
            shape, strides and type take one launch. None only gathers and advances.
        path: [B, N] increasing rows padded with -1, as `accept` returns them.
        gather: A tensor [B, N+1, ...] or a list of them, such as hidden states, to be gathered
            along the path. They are [T, ...] for packed rows.
        counts: [B] tokens emitted, as `accept` returns them; by default one more than the path
            holds. A request with a count of 0 is padding.
        tokens: [B, N+1], those tokens.
        history: [B, H], with the root at index `context_len`. It gets the `tokens` after that.

    The other arguments are `tree_attention`'s.
    """
    check_layout(layout)
    if (history is None) != (tokens is None) or (history is not None and counts is None):
        raise ValueError("extending a history needs all of history, tokens and counts")
    is_listed = isinstance(gather, list | tuple)
    sources = _list_sources(gather)
    check_integer("the number of tensors to gather", len(sources), 0, MAX_GATHERS)
    framework = _choose_framework(k_cache, sources, path)
    caches = read_caches(k_cache, v_cache, layout)
    room = MAX_CACHES - _GATHER_PARAMETERS * max(0, len(sources) - _FREE_GATHERS)
    first, *later = group_caches(caches, framework, page_table is not None, room)

    shared = {"path": framework.adopt("path", path)}
    pages = page_table if caches else None
    batch = add_slots(shared, framework, pages, context_lens, row_offsets, max_drafts)
    num_drafts = framework.last_size(shared["path"])
    check_integer("the length of a path", num_drafts, 0, MAX_DRAFTS)
    if max_drafts not in (None, num_drafts):
        raise ValueError(f"'path' must be [B, {max_drafts}] as max_drafts is that; pad it with -1")
    if counts is not None:
        shared["counts"] = framework.adopt("counts", counts)
    inputs = dict(shared)
    lent = [view_as_integers(source) for source in sources]
    rows = _add_sources(inputs, framework, lent)
    if history is not None:
        inputs["history"] = adopt_in_place("history", history)
        inputs["tokens"] = framework.adopt("tokens", tokens)

    call = _bind(framework, inputs, first)
    lengths_type = call.dtype("last_page_lens" if context_lens is None else "context_lens")

    def make_reports() -> dict[str, Any]:
        return {
            "new_lens": framework.empty((batch,), lengths_type),
            "status": framework.empty((batch,)),
        }

    outputs = make_reports()
    for name, own in zip(listed_names("gathered", len(rows)), rows, strict=True):
        shape = batch, num_drafts + 1, math.prod(rows[own])
        outputs[name] = framework.empty_result(shape, call.dtype(own))
    for group in later:
        _bind(framework, shared, group).rehearse(_PLAIN, device, make_reports())
    call.fill(_PLAIN, device, outputs, status=status)
    lengths, found, *flat = outputs.values()
    if later:
        # Only the first launch has checked the history and the gathered rows.
        shared["path"] = framework.where(found[:, None] == 0, shared["path"], -1)
    for group in later:
        _bind(framework, shared, group).fill(_PLAIN, device, make_reports())

    gathered = []
    for result, row, source, given in zip(flat, rows.values(), sources, lent, strict=True):
        array = framework.export_result(reshape(result, batch, num_drafts + 1, *row))
        was_viewed = given is not source and type(array) is type(source)
        gathered.append(array.view(source.dtype) if was_viewed else array)
    found, lengths = framework.export((found, lengths))
    return Commit(found, lengths, gathered if is_listed else gathered[0] if gathered else None)


@writes("commit_kv")
def _write(entry: EntryPoint) -> Values:
    if "cache" in entry:
        check_head_size(entry["cache"])
    types = {"new_lens": entry["context_lens" if "context_lens" in entry else "last_page_lens"]}
    sources = entry.list_values("gather")
    for name, source in zip(listed_names("gathered", len(sources)), sources, strict=True):
        types[name] = array_type(source.type.dtype, 3, source.type.sizes)
    return entry.add("commit_kv", types=types)
