"""Looks tokens up in packed weights."""

import functools
import math

from spec_kernels._arrays import Array, framework_of_ids, reshape, shape_of
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._ops.packed import PackedWeight, add_packed
from spec_kernels._ops.tracing import traceable
from spec_kernels._types.packing import FLOAT_FORMATS, PackedType, read_dtype


@functools.cache
def _make_form(type_: PackedType, dtype: str) -> Form:
    return Form(packed=type_, dtype=dtype)


@traceable
def embed(
    tokens: Array, packed: PackedWeight, *, dtype: object = None, device: str | None = None
) -> Array:
    """Returns `weight[tokens]` as [..., in], so that tied embeddings need no second copy.

    Token -1 gives zeros, and any other that is no row of the weight gives NaNs. `dtype` is by
    default the weight's format, or float32 if that is an integer one.
    """
    framework = framework_of_ids("tokens", tokens)
    tokens = framework.adopt_rows("tokens", tokens)
    shape = shape_of(tokens)
    count, is_flat = math.prod(shape), len(shape) == 1
    inputs = {"tokens": tokens if is_flat else reshape(tokens, count)}
    type_ = add_packed(inputs, framework, "packed", packed)
    name = FLOAT_FORMATS.get(type_.format, "float32") if dtype is None else read_dtype(dtype)

    y = framework.empty_result((count, type_.inputs), name, zeroed=False)
    outputs = {"y": y, "status": framework.empty((count,))}
    Call("embed", framework, inputs).fill(_make_form(type_, name), device, outputs)
    if not is_flat:
        y = reshape(y, *shape, type_.inputs)
    return framework.export_result(y)
