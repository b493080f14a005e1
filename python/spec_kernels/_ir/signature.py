"""Checks each of a call's arguments against its port, and gives its type."""

from spec_kernels import _native
from spec_kernels._ir.ports import find_port
from spec_kernels._ir.schema import Size, format_shape, list_static_dims
from spec_kernels._ir.types import Type, array_type

_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DLPACK_FLOAT8 = (10, 8)


def name_dtype(code: int, bits: int) -> str:
    if (code, bits) == _DLPACK_FLOAT8:
        return "float8_e4m3fn"
    return f"{kind}{bits}" if (kind := _DLPACK_KINDS.get(code)) else f"another {bits}-bit type"


class Signature:
    """The type of each argument. Raises if one has a wrong type, rank or static size."""

    def __init__(self, op: str, names: tuple[str, ...], tensors: _native.Tensors) -> None:
        self._op = op
        self._is_packed = "row_offsets" in names
        self.dtypes = {name: name_dtype(*tensors.dtype(i)) for i, name in enumerate(names)}
        self.read_along: set[str] = set()
        """The arguments that need a stride of 1 in their last dimension."""
        self.types = {name: self._infer(name, tensors.shape(i)) for i, name in enumerate(names)}

    def _infer(self, name: str, sizes: list[int]) -> Type:
        port, dtype = find_port(self._op, name), self.dtypes[name]
        if dtype not in port.dtypes:
            raise TypeError(f"'{name}' must be {' or '.join(port.dtypes)}, but it is {dtype}")

        shape = port.find_shape(self._is_packed, len(sizes))
        dims = list_static_dims(shape or ())
        static = sizes[len(sizes) - len(dims) :]
        pairs = list(zip(dims, static, strict=True))
        if shape is None or any(isinstance(dim, int) and dim != size for dim, size in pairs):
            allowed = " or ".join(map(format_shape, port.list_shapes(self._is_packed)))
            raise ValueError(f"'{name}' must be {allowed}, but it is {sizes}")

        for dim, size in pairs:
            if isinstance(dim, Size) and not dim.offset and not 1 <= size <= dim.limit:
                raise ValueError(
                    f"the {dim.meaning} of '{name}' must be from 1 to {dim.limit}, not {size}"
                )
        if dims and isinstance(dims[-1], Size) and dims[-1].has_unit_stride:
            self.read_along.add(name)
        return array_type(dtype, len(sizes), static, port.is_updated)
