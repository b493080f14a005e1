"""Writes the parts of a step that are single ops. `engine/Sampler.cpp` calls most of them."""

import functools
from typing import Any, NamedTuple

import numpy as np

from spec_kernels import _native
from spec_kernels._arguments.rules import choose_rule
from spec_kernels._ir import Form, Signature, build_source
from spec_kernels._support.limits import CONFIDENCE_BINS
from spec_kernels._types.sampling import OPTIONS

_COUNTS = ("finished", "proposed", "accepted")


class Rows(NamedTuple):
    """The type of a matrix."""

    dtype: str
    columns: int


class StepForm(NamedTuple):
    """All that shapes a step's parts, apart from the models' passes."""

    logits: Rows
    draft_logits: Rows | None
    stages: tuple[str, ...]
    tree: tuple[int, ...] | None
    drawing: str
    logprobs: str


def _matrix(rows: Rows) -> object:
    if rows.dtype == "bfloat16":
        return (np.empty((0, rows.columns), np.int16),)
    return np.empty((0, rows.columns), rows.dtype)


def _ints(rank: int = 1) -> object:
    return np.empty((0,) * rank, np.int32)


def _floats(rank: int = 1) -> object:
    return np.empty((0,) * rank, np.float32)


def _write(op: str, inputs: dict[str, Any], **form: Any) -> str:
    signature = Signature(op, tuple(inputs), _native.Tensors(inputs, None))
    return build_source(op, signature, Form(**form))


def _list_options() -> dict[str, object]:
    """Each request has its own, and a kernel skips a stage whose option is neutral."""
    options = {name: _ints() if name == "top_k" else _floats() for name in OPTIONS}
    return options | {"history": _ints(2), "prompt_lens": _ints()}


def _list_noise() -> dict[str, object]:
    return {"seeds": np.empty(0, np.int64), "positions": _ints()}


def _write_accept(form: StepForm, has_drafts: bool, is_full: bool, vocab_size: int | None) -> str:
    inputs = {"target_logits": _matrix(form.logits), "draft_tokens": _ints()} | _list_noise()
    inputs |= {"row_offsets": _ints(), "max_drafts": 0, "stop_tokens": _ints(2), "max_new": _ints()}
    inputs |= _list_options()
    if is_full:
        inputs["allowed"] = _matrix(Rows("int32", -(-form.logits.columns // 32)))
    tree = form.tree if has_drafts else None
    if has_law := has_drafts and form.drawing == "sampled":
        assert form.draft_logits
        inputs["draft_logits"] = _matrix(form.draft_logits)
        vocab_size = _find_real_size(form)
    drawn = "without_replacement" if tree else "sampled"
    return _write(
        "accept",
        inputs,
        order=form.stages,
        vocab_size=vocab_size,
        rule=choose_rule("auto", drawn, False, has_law, bool(tree)),
        draft_saw=("history",) * has_law,
        tree=tree,
        reports=(*_COUNTS, *[f"{form.logprobs}_logprobs"] * is_full),
    )


def _find_real_size(form: StepForm) -> int | None:
    """Returns the target's vocabulary, if a draft model pads its own differently."""
    assert form.draft_logits
    return None if form.draft_logits.columns == form.logits.columns else form.logits.columns


def _write_draw(form: StepForm, count: int) -> str:
    assert form.draft_logits
    size = _find_real_size(form)
    if form.drawing == "coupled":
        size = size if form.draft_logits.columns > form.logits.columns else None
        return _write_accept(form._replace(logits=form.draft_logits), False, False, size)
    inputs = {"logits": _matrix(form.draft_logits)} | _list_options()
    shared = {"order": form.stages, "vocab_size": size, "columns": size, "nodes": count}
    if form.drawing == "likeliest":
        return _write("draft_top_k", inputs, **shared)
    inputs |= _list_noise() | {"slot": 0}
    return _write("draft_siblings", inputs, **shared, replacement=not form.tree)


@functools.cache
def write_gather(rows: Rows) -> str:
    return _write("gather", {"ids": _ints(), "table": _matrix(rows)})


@functools.cache
def write_host_part(op: str) -> str:
    """These run on the CPU, beside any device."""
    outcome = {"depths": _ints(), "counts": _ints(), "decay": 0.0}
    table = {"logprobs": _floats(2), "table": np.empty((CONFIDENCE_BINS, 2), np.float32)}
    record = {"record": _matrix(Rows("float32", 2)), "depth": 0, "prior": 0.0}
    costs = {"step_cost": _floats(), "draft_cost": 0.0}
    inputs: dict[str, dict[str, Any]] = {
        "draft_ngram": {
            "history": _ints(2),
            "lengths": _ints(),
            "depth": 0,
            "min_n": 0,
            "max_n": 0,
        },
        "schedule": {"confidences": _floats(2), "limits": _ints()} | costs,
        "record_confidence": record | outcome,
        "top_confidence": table,
        "calibrate": table | outcome,
    }
    return _write(op, inputs[op])


@functools.lru_cache(maxsize=256)
def write_sampling_part(name: str, size: int, form: StepForm) -> tuple[str, int]:
    """Returns the source, and the depth to compile it for."""
    match name:
        case "accept" | "accept_in_full":
            return _write_accept(form, bool(size), name != "accept", None), size
        case "accept_edited":
            wide = form._replace(logits=form.logits._replace(dtype="float32"))
            return write_sampling_part("accept_in_full", size, wide)
        case "draw":
            return _write_draw(form, size), 0
        case "top_logprobs":
            return _write("draft_top_k", {"logits": _matrix(form.logits)}, nodes=size), 0
        case "gather_tokens":
            return write_gather(Rows("int32", 1)), 0
        case "gather_laws" if form.draft_logits:
            return write_gather(form.draft_logits), 0
    raise ValueError(f"a step has no part {name!r}")
