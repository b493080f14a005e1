"""Looks tokens up in packed weights."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from spec_kernels._arrays import ArrayT, framework_of_ids, reshape, shape_of
from spec_kernels._custom_ops import Result, custom_op
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._jit.calls import Call
from spec_kernels._packed import PackedWeight, add_packed
from spec_kernels._types.packing import FLOAT_FORMATS, PackedType, read_dtype, read_format


@functools.cache
def _make_form(type_: PackedType, dtype: str) -> Form:
    return Form(packed=type_, dtype=dtype)


def _describe(a: Any) -> list[Result]:
    own = FLOAT_FORMATS.get(read_format(a.packed_format), "float32")
    return [Result((*a.tokens.shape, a.packed_shape[1]), a.dtype or own)]


@custom_op("y", _describe)
def embed(
    tokens: ArrayT | Sequence[Any],
    packed: PackedWeight,
    *,
    dtype: object = None,
    device: str | None = None,
) -> ArrayT:
    """Returns `weight[tokens]` as [..., in], so that tied embeddings need no second copy.

    Token -1 gives zeros, and any other that is no row of the weight gives NaNs. `dtype` is by
    default the weight's format, or float32 if that is an integer one.
    """
    framework = framework_of_ids("tokens", tokens)
    ids = framework.adopt_rows("tokens", tokens)
    shape = shape_of(ids)
    count, is_flat = math.prod(shape), len(shape) == 1
    inputs: dict[str, Any] = {"tokens": ids if is_flat else reshape(ids, count)}
    type_ = add_packed(inputs, framework, "packed", packed)
    name = FLOAT_FORMATS.get(type_.format, "float32") if dtype is None else read_dtype(dtype)

    y = framework.empty_result((count, type_.inputs), name)
    outputs = {"y": y, "status": framework.empty((count,))}
    Call("embed", framework, inputs).fill(_make_form(type_, name), device, outputs)
    if not is_flat:
        y = reshape(y, *shape, type_.inputs)
    return framework.export_result(y)


@writes("embed")
def _write(entry: EntryPoint) -> Values:
    return entry.add("embed", sizes={"columns": entry["weight"].sizes[-1]})
