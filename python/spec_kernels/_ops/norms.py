"""RMS norm and layer norm."""

import functools
import math
from typing import Any

from spec_kernels._arrays import ArrayLike, ArrayT, framework_of, reshape, shape_of
from spec_kernels._custom_ops import Result, custom_op
from spec_kernels._custom_ops.parameters import Plain
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import check_float
from spec_kernels._types.packing import read_dtype


@functools.cache
def _make_form(dtype: str, epsilon: float, flag: str | None) -> Form:
    flags = ((flag, True),) if flag else ()
    return Form(attributes=(("epsilon", epsilon), *flags), dtype=dtype)


def _normalize(
    op: str,
    x: ArrayT,
    parameters: dict[str, ArrayLike | None],
    epsilon: float,
    flag: str | None,
    dtype: object,
    device: str | None,
) -> ArrayT:
    if (epsilon := check_float("epsilon", epsilon, positive=False)) < 0:
        raise ValueError(f"epsilon must be 0 or more, not {epsilon}")
    framework = framework_of("x", x)
    given = framework.adopt_rows("x", x)
    if not (shape := shape_of(given)):
        raise ValueError("'x' must be [..., X], but it is []")
    # One kernel serves every rank.
    flat, is_flat = (math.prod(shape[:-1]), shape[-1]), len(shape) == 2
    inputs: dict[str, object] = {"x": given if is_flat else reshape(given, *flat)}
    for name, parameter in parameters.items():
        if parameter is not None:
            inputs[name] = framework.adopt(name, parameter)

    call = Call(op, framework, inputs)
    type_ = call.dtype("x") if dtype is None else read_dtype(dtype)
    y = framework.empty_result(flat, type_)
    call.fill(_make_form(type_, epsilon, flag), device, {"y": y}, heads=tuple(inputs))
    return framework.export_result(y if is_flat else reshape(y, *shape))


def _describe(a: Any) -> list[Result]:
    return [Result(a.x.shape, a.dtype or a.x.dtype)]


@custom_op(
    "y", _describe, epsilon=Plain("float"), plus_one=Plain("bool"), round_first=Plain("bool")
)
def rms_norm(
    x: ArrayT,
    weight: ArrayLike | None = None,
    *,
    epsilon: float,
    plus_one: bool = False,
    round_first: bool = False,
    dtype: object = None,
    device: str | None = None,
) -> ArrayT:
    """Returns `x / sqrt(mean(x ** 2) + epsilon) * weight` along the last dimension.

    A row's result has the same bits whatever the other rows and the threads.

    Args:
        x: [..., X].
        weight: [X].
        epsilon: Each value has a kernel of its own.
        plus_one: Multiplies by `1 + weight`, as Gemma 1 to 3 do.
        round_first: Rounds a row to `x`'s type before the weight multiplies it, as Llama does.
        dtype: The result's type; by default `x`'s. The arithmetic is in float32 either way.
        device: "cpu", "cuda", "sim", "reference", or None for where `x` lives.
    """
    if plus_one and round_first:
        raise ValueError("give plus_one or round_first, not both")
    flag = "plus_one" if plus_one else "round_first" if round_first else None
    if flag and weight is None:
        raise ValueError(f"{flag} needs a weight")
    return _normalize("rms_norm", x, {"weight": weight}, epsilon, flag, dtype, device)


@custom_op("y", _describe, epsilon=Plain("float"))
def layer_norm(
    x: ArrayT,
    weight: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    epsilon: float,
    dtype: object = None,
    device: str | None = None,
) -> ArrayT:
    """Returns `(x - mean) / sqrt(variance + epsilon) * weight + bias` along the last dimension.

    `bias` is [X]. The other arguments are `rms_norm`'s.
    """
    parameters = {"weight": weight, "bias": bias}
    return _normalize("layer_norm", x, parameters, epsilon, None, dtype, device)
