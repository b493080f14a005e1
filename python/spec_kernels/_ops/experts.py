"""The matrices of a mixture's experts, for a model that runs its own forward method."""

import functools
from typing import Any

from spec_kernels._arrays import ArrayLike, ArrayT, framework_of, shape_of
from spec_kernels._custom_ops import Result, custom_op
from spec_kernels._custom_ops.parameters import Plain
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._ir.table import OUTPUTS
from spec_kernels._jit.calls import Call
from spec_kernels._packed import PackedWeight, add_packed
from spec_kernels._types.packing import PackedType


@functools.cache
def _make_form(type_: PackedType, outputs: int) -> Form:
    return Form(packed=type_, columns=outputs)


@custom_op("y", lambda a: [Result((*a.experts.shape, a.outputs), a.x.dtype)], outputs=Plain("int"))
def grouped_linear(
    x: ArrayT, packed: PackedWeight, experts: ArrayLike, outputs: int, *, device: str | None = None
) -> ArrayT:
    """Returns [B, K, outputs], as `spec.grouped_linear` does."""
    framework = framework_of("x", x)
    inputs: dict[str, Any] = {"x": framework.adopt_rows("x", x)}
    type_ = add_packed(inputs, framework, "packed", packed)
    inputs["experts"] = framework.adopt_rows("experts", experts)
    rows, chosen = shape_of(inputs["experts"])
    call = Call("grouped_linear", framework, inputs, rows)
    y = framework.empty_result((rows, chosen, outputs), call.dtype("x"))
    call.fill(_make_form(type_, outputs), device, {"y": y})
    return framework.export_result(y)


@writes("grouped_linear")
def _write(entry: EntryPoint) -> Values:
    assert entry.form.columns
    return entry.add("grouped_linear", sizes={OUTPUTS.letter: entry.form.columns})
