"""Online estimates of the chance that a draft is accepted."""

from typing import Any

from spec_kernels._arguments.estimates import adopt_numbers
from spec_kernels._arrays import (
    ArrayLike,
    ArrayT,
    Framework,
    Operand,
    Producer,
    adopt_in_place,
    framework_of,
    shape_of,
)
from spec_kernels._custom_ops import custom_op, floats, ints, with_status
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import CONFIDENCE_BINS, MAX_DRAFTS, check_fraction, check_integer

_PLAIN = Form()


def _check_table(table: Operand) -> Operand:
    if tuple(shape := shape_of(table)) != (CONFIDENCE_BINS, 2):
        raise ValueError(f"'table' must be [{CONFIDENCE_BINS}, 2], but it is {list(shape)}")
    return table


def _read_outcome(
    framework: Framework, depths: ArrayLike, counts: ArrayLike, decay: float
) -> dict[str, object]:
    return {
        "depths": framework.adopt("depths", depths),
        "counts": framework.adopt("counts", counts),
        "decay": check_fraction("decay", decay),
    }


@custom_op(
    "confidences", lambda a: with_status(floats(a.record.shape[0], a.depth)), updates="record"
)
def record_confidence(
    record: ArrayT,
    depths: ArrayLike,
    counts: ArrayLike,
    *,
    depth: int,
    decay: float = 0.98,
    prior: float = 0.9,
    status: Producer | None = None,
    device: str | None = None,
) -> ArrayT:
    """Adds a step to each sequence's record, in place, and returns confidences [B, depth].

    They come from earlier steps alone, so a schedule on them is lossless with any drafts.

    Args:
        record: [B, 2] float32, the drafts accepted and the drafts tried. Zeros are a new sequence.
        depths, counts: [B], the drafts that the step verified and the tokens that it emitted.
            Pass zeros before the first step.
        decay: Multiplies the record at each step. At depth 0 the estimate so returns to `prior`,
            and the scheduler tries the sequence again.
        status: [B], filled in. A sequence whose numbers cannot be right keeps its record, and
            gets confidences of 0.
    """
    framework = framework_of("record", record)
    inputs: dict[str, Any] = {
        "record": adopt_in_place("record", record),
        **_read_outcome(framework, depths, counts, decay),
        "depth": (depth := check_integer("depth", depth, 0, MAX_DRAFTS)),
        "prior": check_fraction("prior", prior),
    }
    call = Call("record_confidence", framework, inputs)
    batch, width = call.tensors.shape(0)
    if width != 2:
        raise ValueError(f"'record' must be [B, 2], but it is {[batch, width]}")
    confidences, found = framework.empty((batch, depth), "float32"), framework.empty((batch,))
    call.fill(_PLAIN, device, {"confidences": confidences, "status": found}, status=status)
    return framework.export_result(confidences)


@custom_op("confidences", lambda a: [floats(*a.logprobs.shape)])
def top_confidence(logprobs: ArrayT, table: Producer, *, device: str | None = None) -> ArrayT:
    """Returns confidences [B, N] from the drafter's top probabilities.

    Args:
        logprobs: [B, N], the log of the greatest probability that the drafter had at each slot,
            as `draft_top_k` gives it. That of a sampled token would bias the output.
        table: [16, 2] float32, which `calibrate` updates. With zeros, a slot's confidence is its
            top probability.
    """
    framework = framework_of("logprobs", logprobs)
    inputs: dict[str, Any] = {
        "logprobs": adopt_numbers(framework, "logprobs", logprobs),
        "table": _check_table(framework.adopt_rows("table", table)),
    }
    call = Call("top_confidence", framework, inputs)
    batch, drafts = call.tensors.shape(0)
    check_integer("N", drafts, 0, MAX_DRAFTS)
    return call.run(_PLAIN, device, {"confidences": (batch, drafts)})[0]


@custom_op("status", lambda a: [ints(a.logprobs.shape[0])], updates="table")
def calibrate(
    table: ArrayT,
    logprobs: ArrayLike,
    depths: ArrayLike,
    counts: ArrayLike,
    *,
    decay: float = 0.995,
    device: str | None = None,
) -> ArrayT:
    """Adds a step to the table of `top_confidence`, in place, and returns each `Status` as [B].

    `logprobs` are that step's. The other arguments are as for `record_confidence`.
    """
    framework = framework_of("table", table)
    inputs: dict[str, Any] = {
        "logprobs": adopt_numbers(framework, "logprobs", logprobs),
        "table": _check_table(adopt_in_place("table", table)),
        **_read_outcome(framework, depths, counts, decay),
    }
    call = Call("calibrate", framework, inputs)
    batch, drafts = call.tensors.shape(0)
    check_integer("N", drafts, 0, MAX_DRAFTS)
    status = framework.empty((batch,))
    call.fill(_PLAIN, device, {"status": status})
    return framework.export_result(status)
