"""The formats and the layout of packed weights, as `!spec.packed` defines them."""

from typing import Any, NamedTuple

from spec_kernels._arrays import Array, as_float32, copy_rows, library_of
from spec_kernels._support.limits import GROUP_INPUTS, PANEL_OUTPUTS

_BITS = {"f32": 32, "f16": 16, "bf16": 16, "int8": 8, "int4": 4}
FORMATS = tuple(_BITS)
FLOAT_FORMATS = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
_SPELLINGS = {
    **{format: format for format in _BITS},
    **{dtype: format for format, dtype in FLOAT_FORMATS.items()},
    **{"fp32": "f32", "fp16": "f16", "half": "f16", "i8": "int8", "i4": "int4"},
}


def find_format(spelling: object) -> str | None:
    """Returns the format that a name, or a type of torch or NumPy, stands for."""
    name = getattr(spelling, "__name__", None) or str(spelling)
    return _SPELLINGS.get(name.removeprefix("torch."))


def read_format(spelling: object) -> str:
    if format := find_format(spelling):
        return format
    raise ValueError(f"format must be one of {list(_BITS)}, not {spelling!r}")


class PackedType(NamedTuple):
    outputs: int
    inputs: int
    format: str

    def __str__(self) -> str:
        return f"{self.format} [{self.outputs}, {self.inputs}]"

    @property
    def storage_shape(self) -> tuple[int, int]:
        """The panels, and the words of each."""
        scale_words = 0 if self.format in FLOAT_FORMATS else PANEL_OUTPUTS // 2
        block_words = _BITS[self.format] * PANEL_OUTPUTS + scale_words
        return -(-self.outputs // PANEL_OUTPUTS), -(-self.inputs // GROUP_INPUTS) * block_words


def _widen_bf16_pairs(words: Any) -> Any:
    library = library_of(words)
    return library.stack([words << 16, words & -0x10000], -1).view(library.float32)


def _decode(blocks: Array, format: str) -> Any:
    """Returns the weights as [panels, groups, lines, outputs, inputs of a line]."""
    library, bits, leading = library_of(blocks), _BITS[format], blocks.shape[:2]
    lines = blocks[..., : bits * PANEL_OUTPUTS].reshape(*leading, bits, PANEL_OUTPUTS)
    if format == "bf16":
        return _widen_bf16_pairs(lines)
    fields = lines.view(getattr(library, FLOAT_FORMATS.get(format, "uint8")))
    fields = fields.reshape(*lines.shape, -1)
    if format in FLOAT_FORMATS:
        return as_float32(fields)
    if format == "int4":
        fields = library.concatenate([fields & 15, fields >> 4], 2)
    scales = _widen_bf16_pairs(blocks[..., bits * PANEL_OUTPUTS :])
    return (as_float32(fields) - 2 ** (bits - 1)) * scales.reshape(*leading, 1, PANEL_OUTPUTS, 1)


def view_scales(data: Array, type_: PackedType) -> Array:
    """Returns the words that hold an integer format's scales, as [panels, groups, 32]."""
    blocks = data.reshape(len(data), -(-type_.inputs // GROUP_INPUTS), -1)
    scales: Array = blocks[..., _BITS[type_.format] * PANEL_OUTPUTS :]
    return scales


def unpack(data: Array, type_: PackedType) -> Array:
    """Returns the float32 [out, in] weights that `data` stands for, in new memory."""
    panels, groups = len(data), -(-type_.inputs // GROUP_INPUTS)
    weights = _decode(data.reshape(panels, groups, -1), type_.format)
    padded = library_of(data).moveaxis(weights, 3, 1).reshape(panels * PANEL_OUTPUTS, -1)
    copy: Array = copy_rows("weights", padded[: type_.outputs, : type_.inputs])
    return copy


def read_dtype(dtype: object) -> str:
    if (format := find_format(dtype)) not in FLOAT_FORMATS:
        raise TypeError(f"dtype must be {' or '.join(FLOAT_FORMATS.values())}, not {dtype!r}")
    return FLOAT_FORMATS[format]
