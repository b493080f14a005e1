"""Linear layers on packed weights."""

import functools
import math
from typing import Any

from spec_kernels._arrays import ArrayLike, ArrayT, framework_of, reshape, shape_of
from spec_kernels._custom_ops import Result, custom_op
from spec_kernels._ir import Form, list_cases
from spec_kernels._jit.calls import Call
from spec_kernels._packed import PackedWeight, add_packed
from spec_kernels._types.packing import PackedType, read_dtype

_ACTIVATIONS = list_cases("linear", "activation")


@functools.cache
def _make_form(type_: PackedType, activation: str | None, dtype: str) -> Form:
    return Form(packed=type_, attributes=(("activation", activation),), dtype=dtype)


def _describe(a: Any) -> list[Result]:
    return [Result((*a.x.shape[:-1], a.packed_shape[0]), a.dtype or a.x.dtype)]


@custom_op("y", _describe)
def linear(
    x: ArrayT,
    packed: PackedWeight,
    bias: ArrayLike | None = None,
    *,
    activation: str | None = None,
    up: PackedWeight | None = None,
    up_bias: ArrayLike | None = None,
    dtype: object = None,
    device: str | None = None,
) -> ArrayT:
    """Returns `activation(x @ weight.T + bias)` as [..., out], with no gradient.

    Up to 64 rows take one pass over the weights. A row's result has the same bits whatever the
    other rows and the threads. Beside int8 and int4 weights, `x` is quantised to int8.

    Args:
        x: [..., in].
        packed: The [out, in] weights, from `pack`.
        bias: [out].
        activation: "gelu", "gelu_tanh", "silu" or "relu".
        up, up_bias: A second layer of the same shape and format, whose result multiplies the
            first one's, as in a gated MLP.
        dtype: The result's type; by default `x`'s. Sums are in float32 either way.
        device: "cpu", "cuda", "sim", "reference", or None for where `x` lives.
    """
    if activation is not None and activation not in _ACTIVATIONS:
        raise ValueError(f"activation must be one of {list(_ACTIVATIONS)}, not {activation!r}")
    framework = framework_of("x", x)
    given = framework.adopt_rows("x", x)
    if not (shape := shape_of(given)):
        raise ValueError("'x' must be [..., in], but it is []")
    is_matrix = len(shape) == 2
    rows = shape[0] if is_matrix else math.prod(shape[:-1])

    inputs: dict[str, Any] = {"x": given if is_matrix else reshape(given, rows, shape[-1])}
    type_ = add_packed(inputs, framework, "packed", packed)
    if bias is not None:
        inputs["bias"] = framework.adopt("bias", bias)
    if up is not None and (up_type := add_packed(inputs, framework, "up", up)) != type_:
        raise ValueError(f"'up' must be {type_} as 'packed' is, but it is {up_type}")
    if up_bias is not None:
        if up is None:
            raise ValueError("up_bias needs up")
        inputs["up_bias"] = framework.adopt("up_bias", up_bias)

    call = Call("linear", framework, inputs, rows)
    name = call.dtype("x") if dtype is None else read_dtype(dtype)
    y = framework.empty_result((rows, type_.outputs), name)
    call.fill(_make_form(type_, activation, name), device, {"y": y})
    return framework.export_result(y if is_matrix else reshape(y, *shape[:-1], type_.outputs))
