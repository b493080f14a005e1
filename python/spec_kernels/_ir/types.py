"""The types of an entry point's values."""

from collections.abc import Iterable
from typing import NamedTuple

from spec_kernels._types.packing import PackedType

# MLIR's name for each, and its bytes.
_ELEMENTS = {
    "float8_e4m3fn": ("f8E4M3FN", 1),
    "float32": ("f32", 4),
    "float16": ("f16", 2),
    "bfloat16": ("bf16", 2),
    "int8": ("i8", 1),
    "int16": ("i16", 2),
    "int32": ("i32", 4),
    "int64": ("i64", 8),
}


class Type(NamedTuple):
    text: str
    dtype: str = ""
    rank: int = 0
    sizes: tuple[int, ...] = ()
    """The static ones, which are the last."""

    @property
    def element_bytes(self) -> int:
        return _ELEMENTS[self.dtype][1]


def array_type(dtype: str, rank: int, sizes: Iterable[int] = (), is_updated: bool = False) -> Type:
    """Returns a tensor or a memref, or for a rank of 0 a scalar."""
    sizes, text = tuple(sizes), _ELEMENTS[dtype][0]
    if rank:
        dims = ["?"] * (rank - len(sizes)) + [str(size) for size in sizes]
        text = f"{'memref' if is_updated else 'tensor'}<{'x'.join(dims)}x{text}>"
    return Type(text, dtype, rank, sizes)


def packed_type(packed: PackedType | None) -> Type:
    assert packed, "a call on packed weights has their type in its form"
    outputs, inputs, format = packed
    text = f"!spec.packed<{outputs}x{inputs}x{format.replace('int', 'i')}>"
    return Type(text, rank=2, sizes=(outputs, inputs))


class Value(NamedTuple):
    name: str
    """What errors call it."""
    text: str
    type: Type
