"""Lays out a linear layer's weights for the kernels."""

from spec_kernels._arrays import CPU, ArrayLike, framework_of, is_torch_tensor, rearrange, shape_of
from spec_kernels._arrays.pages import allocate_words
from spec_kernels._arrays.types import Array
from spec_kernels._ir import Form
from spec_kernels._jit.calls import Call, has_gapped_rows
from spec_kernels._packed import PackedWeight, check_type
from spec_kernels._types.overflow import check_range


def pack(weight: ArrayLike, format: object = "bf16", *, device: str | None = None) -> PackedWeight:
    """Rounds a layer's weights to `format`, and lays them out for `linear`.

    The result lives where `weight` does, and keeps no reference to it. A finite weight that is too
    large for the format raises ValueError.

    Args:
        weight: [out, in]. One that is stored as [in, out], such as `w.T`, is read in place too.
        format: "f32", "f16", "bf16", or "int8" or "int4" with a scale for each 32 inputs.
        device: "cpu", "cuda", "sim", "reference", or None for where `weight` lives. All give the
            same result.
    """
    return pack_into(None, weight, format, device)


def pack_into(
    words: Array | None, weight: ArrayLike, format: object, device: str | None = None
) -> PackedWeight:
    """As `pack`, with the result in `words`, if they are given."""
    framework = framework_of("weight", weight)
    source = framework.adopt_rows("weight", weight)
    if len(shape := shape_of(source)) != 2:
        raise ValueError(f"'weight' must be [out, in], but it is {list(shape)}")
    type_ = check_type("weight", shape[0], shape[1], format)
    flipped = rearrange(source, lambda array: array.T)
    is_transposed = has_gapped_rows(framework, source) and not has_gapped_rows(framework, flipped)
    call = Call("pack", framework, {"weight": flipped if is_transposed else source})

    if words is None:
        allocate = allocate_words if framework.device[0] is CPU else framework.empty
        words = allocate(type_.storage_shape)
    form = Form(packed=type_, attributes=(("transposed", is_transposed),))
    call.fill(form, device, {"packed": words})
    check_range(source, call.dtype("weight"), words, type_)
    return PackedWeight(words, type_, is_torch_tensor(weight))
