"""The records of `table.py`, which spec-tblgen writes from the dialect's definitions."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias


class Size(NamedTuple):
    """A static extent plus a constant. A kernel is compiled for one size of it."""

    letter: str
    meaning: str
    limit: int
    has_unit_stride: bool
    offset: int = 0

    def plus(self, offset: int) -> "Size":
        return self._replace(offset=offset)

    def __str__(self) -> str:
        return f"{self.letter}{self.offset:+}" if self.offset else self.letter


Shape: TypeAlias = tuple[str | int | Size, ...]
"""Each string is a dynamic size. Those come first."""


def list_static_dims(shape: Shape) -> list[int | Size]:
    return [dim for dim in shape if not isinstance(dim, str)]


def format_shape(shape: Shape) -> str:
    return f"[{', '.join(map(str, shape))}]" if shape else "a scalar"


class Port(NamedTuple):
    """An operand or a result. One that only passes between ops has no shapes."""

    name: str
    dtypes: tuple[str, ...] = ()
    shapes: tuple[Shape, ...] = ()
    """They differ in rank."""
    packed_shapes: tuple[Shape, ...] = ()
    """Those that hold instead if there are `row_offsets`."""
    mnemonic: str | None = None
    """The name of its type, if that is one of the dialect's."""
    is_updated: bool = False
    is_variadic: bool = False
    is_listed: bool = False
    """Whether its values share one layout."""

    def list_shapes(self, is_packed: bool) -> tuple[Shape, ...]:
        return self.packed_shapes if is_packed and self.packed_shapes else self.shapes

    def find_shape(self, is_packed: bool, rank: int) -> Shape | None:
        return next((shape for shape in self.list_shapes(is_packed) if len(shape) == rank), None)


class Attribute(NamedTuple):
    """A number of some `type`, one of the dialect's attributes, or else a flag or MLIR's text."""

    name: str
    type: str | None = None
    cases: Mapping[str, int] | None = None
    """The numbers that an enum's names stand for."""
    mnemonic: str | None = None


class Op(NamedTuple):
    operands: tuple[Port, ...] = ()
    results: tuple[Port, ...] = ()
    attributes: tuple[Attribute, ...] = ()
    has_segments: bool = False
    """Whether it must be told how many values each operand has."""
    same_dtypes: tuple[tuple[str, ...], ...] = ()
    """Groups of operands that have one element type."""
    is_step: bool = False
    """False for the logit processors, and for the ops that they take operands from."""
