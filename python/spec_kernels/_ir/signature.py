"""Checks a call's arguments against their ports, and gives their MLIR types."""

import copy
import functools

from spec_kernels import _native
from spec_kernels._ir.ports import find_port
from spec_kernels._support.limits import MAX_VOCABULARY

_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DLPACK_FLOAT8 = (10, 8)
MLIR_TYPES = {
    "float8_e4m3fn": "f8E4M3FN",
    "float32": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
}

# A kernel is compiled for one size of each of these. They are always a tensor's last dimensions.
_STATIC_EXTENTS = frozenset(
    [*"VWFKCDX", "Hq", "Hkv", "out", "in", "bins", "1", "2", "Hv", "Dk", "Dv", "W-1", "record"]
)

# The text of an op after its name, its results, and the type of each that is returned.
TypedStep = tuple[str, list[str], dict[str, str]]


@functools.cache
def listed_names(name: str, count: int) -> tuple[str, ...]:
    """Returns the compiler's names for several arguments of one port."""
    return tuple(f"{name}_{i + 1}" if i else name for i in range(count))


def is_updated(op: str, name: str) -> bool:
    return find_port(op, name).is_updated


@functools.cache
def count_static_dims(op: str, names: tuple[str, ...]) -> bytes:
    """Returns how many of each argument's last dimensions are compiled in."""
    shapes = (find_port(op, name).shapes[0].split() for name in names)
    return bytes(len(_STATIC_EXTENTS.intersection(shape)) for shape in shapes)


class Signature:
    """The MLIR type of each argument. Raises if one has a wrong type or rank."""

    def __init__(self, op: str, names: tuple[str, ...], tensors: _native.Tensors) -> None:
        self.is_packed = "row_offsets" in names
        self._op = op
        self.dtypes: dict[str, str] = {}
        self.read_along: set[str] = set()
        """The arguments that need a stride of 1 in their last dimension."""
        self.sizes: dict[str, list[int]] = {}
        """The static sizes of each argument."""
        self.types = {
            name: self._infer(name, tensors.dtype(i), tensors.shape(i))
            for i, name in enumerate(names)
        }

    def _infer(self, name: str, dlpack_type: tuple[int, int], shape: list[int]) -> str:
        port, (code, bits) = find_port(self._op, name), dlpack_type
        dtype = f"{kind}{bits}" if (kind := _DLPACK_KINDS.get(code)) else f"another {bits}-bit type"
        self.dtypes[name] = dtype = "float8_e4m3fn" if dlpack_type == _DLPACK_FLOAT8 else dtype
        if dtype not in port.dtypes:
            raise TypeError(f"'{name}' must be {' or '.join(port.dtypes)}, but it is {dtype}")

        choices = [text.split() for text in (self.is_packed and port.packed_shapes) or port.shapes]
        dims = next((dims for dims in choices if len(dims) == len(shape)), None)
        if dims is None:
            allowed = " or ".join(f"[{', '.join(dims)}]" for dims in choices if dims)
            raise ValueError(f"'{name}' must be {allowed}, but it is {shape}")
        if "V" in dims and not 1 <= shape[-1] <= MAX_VOCABULARY:
            raise ValueError(
                f"'{name}' has a vocabulary of {shape[-1]}, not of 1 to {MAX_VOCABULARY}"
            )

        static = [size for dim, size in zip(dims, shape, strict=True) if dim in _STATIC_EXTENTS]
        self.sizes[name] = static
        if static and dims[-1] not in ("Hq", "Hkv", "Hv", "1", "2"):
            self.read_along.add(name)
        if not dims:
            return MLIR_TYPES[dtype]
        type_ = tensor_type(len(dims), static, MLIR_TYPES[dtype])
        return type_.replace("tensor", "memref") if port.is_updated else type_

    def with_value(self, name: str, type_: str, sizes: list[int]) -> "Signature":
        """Returns a copy that also has a value which the entry point defines."""
        extended = copy.copy(self)
        extended.types, extended.sizes = self.types | {name: type_}, self.sizes | {name: sizes}
        return extended

    def element(self, name: str) -> str:
        return MLIR_TYPES[self.dtypes[name]]

    def __contains__(self, name: str) -> bool:
        return name in self.types

    def operands(self, *names: str) -> str:
        """Returns the text `%a, %b : type of a, type of b`."""
        values = ", ".join(f"%{name}" for name in names)
        return f"{values} : {', '.join(self.types[name] for name in names)}"

    def check_last_size(self, name: str, expected: int, reason: str) -> None:
        if (size := self.sizes[name][-1]) != expected:
            raise ValueError(f"the last size of '{name}' must be {expected} {reason}, not {size}")


def tensor_type(rank: int, static_sizes: list[int], element: str = "i32") -> str:
    sizes = ["?"] * (rank - len(static_sizes)) + [str(size) for size in static_sizes]
    return f"tensor<{'x'.join([*sizes, element])}>"


STATUS_TYPE = tensor_type(1, [])
