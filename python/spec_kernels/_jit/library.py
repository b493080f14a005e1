"""Calls the entry points of a library that `spec-compile` has written."""

import numbers
import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from spec_kernels import _native
from spec_kernels._arrays import (
    Array,
    Framework,
    Operand,
    adopt_in_place,
    choose_device,
    framework_of,
    shape_of,
)

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}
_FLOAT8 = 10
# By `spec_extent`, as the runtime's errors spell them.
_EXTENTS = (
    *("B", "N", "T", "V", "H", "S", "?", "pages", "page_size", "P", "I", "L", "D", "X", "in"),
    *("words", "B", "K", "slots", "states", "R", "Dk"),
)
_PACKED_ROWS = _EXTENTS.index("T")


class _Dim(NamedTuple):
    extent: int
    offset: int
    size: int
    """-1 for any."""

    def __str__(self) -> str:
        if self.size >= 0:
            return str(self.size)
        return _EXTENTS[self.extent] + (f"{self.offset:+}" if self.offset else "")


class _Argument:
    def __init__(
        self,
        name: str,
        dlpack_type: tuple[int, int],
        dims: list[tuple[int, int, int]],
        gives: int,
        is_updated: bool,
    ) -> None:
        code, bits = dlpack_type
        self.name, self.gives, self.is_updated = name, gives, is_updated
        self.dtype = "float8_e4m3fn" if code == _FLOAT8 else f"{_KINDS[code]}{bits}"
        self.dims = [_Dim(*dim) for dim in dims]

    def __str__(self) -> str:
        shape = f"[{', '.join(map(str, self.dims))}]" if self.dims else ""
        return f"{self.name}: {'updated ' * self.is_updated}{self.dtype}{shape}"

    def adopt(self, value: Any, framework: Framework) -> Operand:
        if self.is_updated:
            return adopt_in_place(self.name, value)
        if not self.dims or isinstance(value, list | tuple):
            value = self._convert(value)
        # A scalar stays on the host.
        return framework.adopt_rows(self.name, value) if self.dims else value

    def _convert(self, value: Any) -> Any:
        """Gives a number or a list this argument's type, unless that would change an integer."""
        if not self.dims and not isinstance(value, numbers.Real):
            raise TypeError(f"'{self.name}' must be a number, not {type(value).__name__}")
        given: Any = Framework().adopt_rows(self.name, value)
        if self.dtype in ("bfloat16", "float8_e4m3fn"):
            raise TypeError(f"'{self.name}' must be an array of {self.dtype}")
        converted = given.astype(self.dtype)
        if converted.dtype.kind != "f" and (given.dtype.kind == "f" or (converted != given).any()):
            raise TypeError(f"'{self.name}' must be {self.dtype}, which cannot hold {value!r}")
        return converted


class EntryPoint:
    """One function of a `Library`. Its `repr` gives the types and shapes of its arguments."""

    def __init__(self, library: _native.Library, name: str, inputs: Any, outputs: Any) -> None:
        self._library, self._name = library, name
        self._inputs = [_Argument(*fields) for fields in inputs]
        self._outputs = [_Argument(*fields) for fields in outputs]
        self._names = [argument.name for argument in self._inputs]

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, own)) for own in (self._inputs, self._outputs))
        return f"{self._name}({inputs}) -> ({outputs})"

    def _bind(self, positional: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        rest = self._names[len(positional) :]
        if len(positional) > len(self._names):
            fault = f"{len(positional)} inputs are too many"
        elif extra := [name for name in named if name not in rest]:
            fault = f"'{extra[0]}' is {'given twice' if extra[0] in self._names else 'no input'}"
        elif missing := [name for name in rest if name not in named]:
            fault = f"'{missing[0]}' is missing"
        else:
            return [*positional, *(named[name] for name in rest)]
        raise TypeError(f"{fault}; the entry point is {self!r}")

    def _choose_framework(self, values: Sequence[Any]) -> Framework:
        for argument, value in zip(self._inputs, values, strict=True):
            if argument.dims and not isinstance(value, list | tuple):
                return framework_of(argument.name, value)
        return Framework()

    def _find_extents(self, inputs: dict[str, Any]) -> dict[int, int]:
        """The runtime checks that the inputs agree."""
        extents: dict[int, int] = {}
        for argument, value in zip(self._inputs, inputs.values(), strict=True):
            if len(shape := shape_of(value)) != len(argument.dims):
                raise ValueError(f"the entry point takes {argument}, but it is {list(shape)}")
            if argument.gives >= 0:
                extents.setdefault(argument.gives, int(value))
            for dim, size in zip(argument.dims, shape, strict=True):
                extents.setdefault(dim.extent, size - dim.offset)
        return extents

    def _make_output(
        self, output: _Argument, extents: dict[int, int], framework: Framework
    ) -> Operand:
        if any(dim.size < 0 and dim.extent not in extents for dim in output.dims):
            raise ValueError(f"no input gives the shape of {output}; pass the outputs as out=")
        shape = tuple(
            dim.size if dim.size >= 0 else max(0, extents[dim.extent]) + dim.offset
            for dim in output.dims
        )
        # Kernels leave alone the packed rows that belong to no request.
        is_packed = any(dim.extent == _PACKED_ROWS for dim in output.dims)
        return framework.empty_result(shape, output.dtype, zeroed=is_packed)

    def _adopt_outputs(self, out: Sequence[Array]) -> list[Operand]:
        if not isinstance(out, list | tuple) or len(out) != len(self._outputs):
            raise TypeError(f"out must list {len(self._outputs)} arrays, for {self!r}")
        pairs = zip(self._outputs, out, strict=True)
        return [adopt_in_place(output.name, array) for output, array in pairs]

    def __call__(
        self, /, *positional: Any, out: Sequence[Array] | None = None, **named: Any
    ) -> tuple[Any, ...]:
        """Returns the outputs, which are new arrays like the first input unless `out` lists them.

        Arrays must have the entry point's types. Numbers and lists are converted. On a GPU it
        runs on the current stream.
        """
        values = self._bind(positional, named)
        framework = self._choose_framework(values)
        inputs: dict[str, object] = {
            argument.name: argument.adopt(value, framework)
            for argument, value in zip(self._inputs, values, strict=True)
        }
        if out is None:
            extents = self._find_extents(inputs)
            outputs = [self._make_output(output, extents, framework) for output in self._outputs]
        else:
            outputs = self._adopt_outputs(out)
        tensors = _native.Tensors(inputs, framework.lender)
        self._library.call(self._name, tensors, tuple(outputs), framework.empty, framework.stream())
        return tuple(map(framework.export_result, outputs)) if out is None else tuple(out)


class Library:
    """A file from `spec-compile`, loaded for one device. It needs no compiler.

    `library["accept"]`, or `library.accept`, is the `EntryPoint` of that name. A library is
    native code: open only those that you trust.

    Args:
        device: "cpu", "cuda", "cuda:N" or "sim".
    """

    def __init__(self, path: str | os.PathLike[str], device: object = "cpu") -> None:
        if str(device) == "reference":
            raise ValueError("a library holds no reference; give its source to spec-run")
        self._path, chosen = os.fspath(path), choose_device(str(device), Framework())
        self._library = _native.Library(self._path, *chosen)
        self.entries: Mapping[str, EntryPoint] = MappingProxyType(
            {
                name: EntryPoint(self._library, name, *arguments)
                for name, arguments in self._library.entries().items()
            }
        )

    @property
    def target(self) -> str:
        """The code that was loaded, such as "x86-64-v3" or "sm_90"."""
        return self._library.target()

    @property
    def source(self) -> str:
        """The `spec` IR that it was compiled from."""
        return self._library.source()

    def __repr__(self) -> str:
        return f"Library({self._path!r}, target={self.target!r}, entries={list(self.entries)})"

    def _describe_missing(self, name: str) -> str:
        return f"{self._path} has no entry point {name!r}, only {', '.join(self.entries)}"

    def __getitem__(self, name: str) -> EntryPoint:
        if name not in self.entries:
            raise KeyError(self._describe_missing(name))
        return self.entries[name]

    def __getattr__(self, name: str) -> EntryPoint:
        if "entries" not in vars(self):
            raise AttributeError(name)
        if name not in self.entries:
            raise AttributeError(self._describe_missing(name))
        return self.entries[name]
