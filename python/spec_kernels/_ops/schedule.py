"""Shares a step's draft tokens between sequences, and lays out their rows."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from spec_kernels._arguments.estimates import adopt_numbers
from spec_kernels._arguments.tree import Tree, read_parents
from spec_kernels._arrays import (
    Array,
    ArrayLike,
    Framework,
    Operand,
    framework_of_ids,
    shape_of,
    view_on_host,
)
from spec_kernels._custom_ops import Result, custom_op, ints
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import MAX_DRAFTS, MAX_INT32, check_float, check_integer

_PLAIN = Form()


class Schedule(NamedTuple):
    depths: Array
    """[B]"""
    row_offsets: Array
    """[B+1]: where each sequence's root and drafts lie among packed rows."""
    best: Array
    """[]: the number of drafts with the highest throughput, for a later `budget`."""
    status: Array
    """[B]: a sequence with a confidence outside [0, 1] fails, and gets no drafts."""


class PackedRows(NamedTuple):
    tokens: Array
    """[T]: -1 in a row that belongs to no request."""
    positions: Array
    """[T]"""
    status: Array
    """[B]"""


def _check_costs(step_cost: Operand, count: int) -> None:
    if tuple(shape := shape_of(step_cost)) != (count,):
        raise ValueError(f"'step_cost' must be [B*N+1] = [{count}], but it is {list(shape)}")
    if (costs := view_on_host(step_cost)) is not None and not costs.min() > 0:
        k = np.flatnonzero(~(costs > 0))[0]
        raise ValueError(f"a step takes a positive time, but step_cost[{k}] is {costs[k]}")


def _read_budget(framework: Framework, budget: Any) -> object:
    if isinstance(budget, numbers.Number):
        return min(check_integer("budget", budget, 0), MAX_INT32)
    budget = framework.adopt_rows("budget", budget)
    if tuple(shape := shape_of(budget)) not in ((), (1,)):
        raise ValueError(f"'budget' must be one number, but it is {list(shape)}")
    return budget.reshape(1)


def _describe_schedule(a: Any) -> list[Result]:
    batch = a.confidences.shape[0]
    return [ints(batch), ints(batch + 1), ints(), ints(batch)]


@custom_op("depths row_offsets best status", _describe_schedule, wrap=Schedule)
def schedule(
    confidences: Array | Sequence[Any],
    step_cost: ArrayLike,
    *,
    budget: int | ArrayLike | None = None,
    limits: ArrayLike | None = None,
    draft_cost: float = 0.0,
    device: str | None = None,
) -> Schedule:
    """Picks how many drafts a step verifies, and gives them to the slots likeliest to survive.

    Nothing waits for the device. Ties go to the lower sequence, and to the fewest drafts.

    Args:
        confidences: [B, N], the chance that each draft is accepted if those before it are.
        step_cost: [B*N+1], the time of a step that has so many drafts in all. Infinity rules a
            number out, unless it is the `budget`.
        budget: How many drafts to hand out; by default the best number. If a confidence was
            computed from one of this step's sampled drafts, that default biases the output: pass
            the `.best` of an earlier step.
        limits: [B], the most drafts for each sequence. One with a negative limit gets no rows.
        draft_cost: A time that is added for each level of the deepest sequence.
        device: "cpu", "cuda", "sim", "reference", or None for where `confidences` live.
    """
    framework = framework_of_ids("confidences", confidences)
    if (draft_cost := check_float("draft_cost", draft_cost, positive=False)) < 0:
        raise ValueError(f"draft_cost must be 0 or more, not {draft_cost}")
    inputs: dict[str, Any] = {
        "confidences": adopt_numbers(framework, "confidences", confidences),
        "step_cost": adopt_numbers(framework, "step_cost", step_cost),
        "draft_cost": draft_cost,
    }
    if budget is not None:
        inputs["budget"] = _read_budget(framework, budget)
    if limits is not None:
        inputs["limits"] = framework.adopt("limits", limits)
    call = Call("schedule", framework, inputs)
    batch, drafts = call.tensors.shape(0)
    check_integer("N", drafts, 0, MAX_DRAFTS)
    _check_costs(inputs["step_cost"], batch * drafts + 1)

    sizes = {"depths": batch, "row_offsets": batch + 1, "best": 1, "status": batch}
    shapes: dict[str, tuple[int, ...]] = {name: (size,) for name, size in sizes.items()}
    depths, row_offsets, best, status = call.run(_PLAIN, device, shapes)
    return Schedule(depths, row_offsets, best[0], status)


def _describe_rows(a: Any) -> list[Result]:
    return [ints(a.capacity), ints(a.capacity), ints(a.draft_tokens.shape[0])]


@custom_op("tokens positions status", _describe_rows, wrap=PackedRows)
def pack_rows(
    draft_tokens: Array | Sequence[Any],
    row_offsets: ArrayLike,
    history: ArrayLike,
    context_lens: ArrayLike,
    *,
    capacity: int,
    parents: Tree | ArrayLike | None = None,
    device: str | None = None,
) -> PackedRows:
    """Returns the token and the position of each of `capacity` packed rows.

    A request's rows are its root, `history[b, context_lens[b]]`, and then as many of its
    `draft_tokens` [B, N] as `row_offsets` has room for. `parents` is a `Tree`, [N] or [B, N].
    """
    framework = framework_of_ids("draft_tokens", draft_tokens)
    inputs: dict[str, Any] = {
        "draft_tokens": framework.adopt("draft_tokens", draft_tokens),
        "row_offsets": framework.adopt("row_offsets", row_offsets),
        "history": framework.adopt("history", history),
        "context_lens": framework.adopt("context_lens", context_lens),
        "capacity": (capacity := check_integer("capacity", capacity, 0, MAX_INT32)),
    }
    call = Call("pack_rows", framework, inputs)
    batch, drafts = call.tensors.shape(0)
    check_integer("N", drafts, 0, MAX_DRAFTS)
    if parents is not None:
        parents = parents.parents[:drafts] if isinstance(parents, Tree) else parents
        if (links := read_parents(parents, framework, batch, drafts, None)) is not None:
            call = Call("pack_rows", framework, inputs | {"parents": links})
    outputs = {"tokens": framework.empty((capacity,)), "positions": framework.empty((capacity,))}
    # With no requests, or with bad offsets, some rows are nobody's to write.
    outputs["tokens"][...], outputs["positions"][...] = -1, 0
    outputs["status"] = framework.empty((batch,))
    call.fill(_PLAIN, device, outputs)
    return PackedRows(*framework.export(list(outputs.values())))
