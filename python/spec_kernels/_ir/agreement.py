"""Checks that an op's operands agree, as its verifier would, but in the caller's terms."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from spec_kernels._ir.schema import Op, Port, Size, list_static_dims
from spec_kernels._ir.table import INPUTS, OUTPUTS, WIDTH
from spec_kernels._ir.types import Value

Operands: TypeAlias = Mapping[str, Sequence[Value]]
"""The values of each of an op's operands, of which an absent one has none."""


def check_types(op: Op, operands: Operands) -> None:
    for names in op.same_dtypes:
        first, *others = (value for name in names for value in operands.get(name, ()))
        for other in others:
            if other.type.dtype != first.type.dtype:
                raise TypeError(
                    f"'{other.name}' is {other.type.dtype}, "
                    f"but '{first.name}' is {first.type.dtype}"
                )
    for port in op.operands:
        for layer, value in enumerate(values := operands[port.name]):
            if port.is_listed and value.type != values[0].type:
                raise ValueError(
                    f"layer {layer}'s '{port.name}' differs from layer 0's in shape or type"
                )


def _list_dims(port: Port, value: Value, is_packed: bool) -> list[int | Size]:
    if port.mnemonic == "packed":
        return [OUTPUTS, INPUTS]
    return list_static_dims(port.find_shape(is_packed, value.type.rank) or ())


def bind_sizes(op: Op, operands: Operands) -> dict[str, int]:
    """Returns the size of each static letter that the operands have."""
    bound: dict[str, tuple[int, str]] = {}
    is_packed = bool(operands.get("row_offsets"))
    for port in filter(lambda port: port.shapes, op.operands):
        for value in operands[port.name]:
            for dim, size in zip(_list_dims(port, value, is_packed), value.type.sizes, strict=True):
                if isinstance(dim, int):
                    continue
                first, source = bound.setdefault(dim.letter, (size - dim.offset, value.name))
                if first != size - dim.offset and dim is not WIDTH:
                    raise ValueError(
                        f"the {dim.meaning} is {first} in '{source}', "
                        f"but {size - dim.offset} in '{value.name}'"
                    )
    return {letter: size for letter, (size, _) in bound.items()}
