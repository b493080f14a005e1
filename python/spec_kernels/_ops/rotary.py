"""Rotary position embedding."""

import math

from spec_kernels._arrays import ArrayLike, ArrayT, framework_of, reshape, shape_of
from spec_kernels._custom_ops import Result, custom_op
from spec_kernels._custom_ops.parameters import Plain
from spec_kernels._ir import EntryPoint, Form, Values, writes
from spec_kernels._jit.calls import Call
from spec_kernels._support.limits import check_float

_IN_HALVES, _INTERLEAVED = Form(), Form(attributes=(("interleaved", True),))


@custom_op("y", lambda a: [Result(a.x.shape, a.x.dtype)], interleaved=Plain("bool"))
def rotary(
    x: ArrayT,
    positions: ArrayLike,
    frequencies: ArrayLike,
    *,
    scale: float | None = None,
    interleaved: bool = False,
    device: str | None = None,
) -> ArrayT:
    """Turns pair i of each head of `x` by the angle `position * frequencies[i]`, in a new array.

    A pair's result has the same bits on every device, whatever the other tokens.

    Args:
        x: [..., H, D], queries or keys.
        positions: [...], one for each token.
        frequencies: float32 [P], transformers' `inv_freq`. Elements from 2P on are copied.
        scale: Multiplies the turned elements, as transformers' `attention_scaling` does.
        interleaved: Pairs element 2i with 2i + 1, and not element i with P + i.
        device: "cpu", "cuda", "sim", "reference", or None for where `x` lives.
    """
    framework = framework_of("x", x)
    heads, places = framework.adopt_rows("x", x), framework.adopt_rows("positions", positions)
    if len(shape := shape_of(heads)) < 2:
        raise ValueError(f"'x' must be [..., H, D], but it is {list(shape)}")
    if shape_of(places) != shape[:-2]:
        raise ValueError(
            f"'positions' must be {list(shape[:-2])}, one for each token of 'x', "
            f"but it is {list(shape_of(places))}"
        )
    # One kernel serves every rank.
    flat, is_flat = (math.prod(shape[:-2]), *shape[-2:]), len(shape) == 3
    inputs: dict[str, object] = {
        "x": heads if is_flat else reshape(heads, *flat),
        "positions": places if is_flat else reshape(places, flat[0]),
        "frequencies": framework.adopt("frequencies", frequencies),
    }
    if scale is not None:
        inputs["scale"] = check_float("scale", scale, positive=False)

    call = Call("rotary", framework, inputs)
    y = framework.empty_result(flat, call.dtype("x"))
    call.fill(_INTERLEAVED if interleaved else _IN_HALVES, device, {"y": y}, heads=("x",))
    return framework.export_result(y if is_flat else reshape(y, *shape))


@writes("rotary")
def _write(entry: EntryPoint) -> Values:
    size, pairs = entry["x"].sizes[-1], entry["frequencies"].sizes[-1]
    if size % 2:
        raise ValueError(f"the heads of 'x' must have an even size, not {size}")
    if 2 * pairs > size:
        raise ValueError(f"a head of 'x' has {size // 2} pairs, but 'frequencies' has {pairs}")
    return entry.add("rotary", dict(entry.form.attributes))
