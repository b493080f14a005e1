"""Calls the entry points of a library that `spec-compile` has written."""

import numbers
import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from spec_kernels import _native
from spec_kernels._arrays import (
    NUMPY,
    Array,
    Framework,
    Operand,
    adopt_in_place,
    adopt_uncopied,
    choose_device,
    framework_of,
    framework_of_ids,
    is_torch_tensor,
)
from spec_kernels._ir import name_dtype
from spec_kernels._packed import PackedWeight
from spec_kernels._types.packing import find_format


def _format_size(symbol: str, offset: int) -> str:
    if not symbol:
        return str(offset)
    return f"{symbol}{offset:+}" if offset and symbol != "?" else symbol


def _hold_memory(array: Any) -> Any:
    """A tensor lets go of its memory when its `data` is set, as `Module.to` does. A view cannot."""
    return array.detach() if is_torch_tensor(array) else array


class _Argument:
    def __init__(
        self,
        name: str,
        dlpack_type: tuple[int, int],
        packed_type: tuple[int, int],
        sizes: list[tuple[str, int]],
        list_length: int,
        is_updated: bool,
        has_padding: bool,
    ) -> None:
        self.name = name.removesuffix("[0]")
        self.list_length, self.is_updated, self.has_padding = list_length, is_updated, has_padding
        self.dtype = name_dtype(*dlpack_type)
        self.format = find_format(name_dtype(*packed_type))
        self.dims = [_format_size(*size) for size in sizes]

    def __str__(self) -> str:
        shape = f"[{', '.join(self.dims)}]" if self.dims else ""
        count = f"{self.list_length} x " if self.list_length else ""
        return f"{self.name}: {count}{'updated ' * self.is_updated}{self.dtype}{shape}"

    def spread(self, value: Any) -> list[tuple[str, Any]]:
        """Returns the name and the value of each element, of which only a list has several."""
        if not self.list_length:
            return [self._unwrap(self.name, value)]
        if not hasattr(value, "__len__") or len(value) != self.list_length:
            raise ValueError(f"'{self.name}' must be a list of {self.list_length} arrays")
        return [self._unwrap(f"{self.name}[{index}]", own) for index, own in enumerate(value)]

    def _unwrap(self, name: str, value: Any) -> tuple[str, Any]:
        if not isinstance(value, PackedWeight):
            return name, value
        if value.format != self.format:
            wanted = f"packed as {self.format}" if self.format else f"an array of {self.dtype}"
            raise TypeError(f"'{name}' must be {wanted}, but it is packed as {value.format}")
        return name, value.data

    def adopt(self, name: str, value: Any, framework: Framework, is_kept: bool) -> Operand:
        """A call that `is_kept` must see later changes, so it can take no copy."""
        value = _hold_memory(value) if is_kept else value
        if self.is_updated:
            return adopt_in_place(name, value)
        if is_kept and self.dims:
            framework_of_ids(name, value)  # This refuses an array whose stream is unknown.
            return adopt_uncopied(name, value, "is kept by the bound call")
        if not self.dims or isinstance(value, list | tuple):
            value = self._convert(value)
        # A scalar stays on the host.
        return framework.adopt_rows(name, value) if self.dims else value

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


class BoundCall:
    """A call whose arguments are checked, and whose launches are worked out.

    Calling it runs the entry point on what its arrays hold then, and returns `outputs`, which are
    the same arrays each time. It allocates nothing, so a CUDA graph can capture it.
    """

    def __init__(
        self, call: _native.BoundCall, framework: Framework, outputs: tuple[Any, ...]
    ) -> None:
        self._call, self._framework, self.outputs = call, framework, outputs

    def __call__(self) -> tuple[Any, ...]:
        self._call(self._framework.stream())
        return self.outputs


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

    def _match(self, positional: Sequence[Any], named: dict[str, Any]) -> list[Any]:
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

    def _read_inputs(
        self, positional: Sequence[Any], named: dict[str, Any], is_kept: bool
    ) -> tuple[_native.Tensors, Framework]:
        pairs = zip(self._inputs, self._match(positional, named), strict=True)
        given = [(input, *element) for input, value in pairs for element in input.spread(value)]
        frameworks = (
            framework_of(name, value)
            for input, name, value in given
            if input.dims and not isinstance(value, list | tuple)
        )
        framework = next(frameworks, None) or Framework()
        inputs: dict[str, object] = {
            name: input.adopt(name, value, framework, is_kept) for input, name, value in given
        }
        return _native.Tensors(inputs, framework.lender), framework

    def _make_outputs(self, inputs: _native.Tensors, framework: Framework) -> list[Operand]:
        shapes = self._library.output_shapes(self._name, inputs, len(self._outputs))
        # Kernels leave alone the packed rows that belong to no request.
        return [
            framework.empty_result(tuple(shape), output.dtype, zeroed=output.has_padding)
            for output, shape in zip(self._outputs, shapes, strict=True)
        ]

    def _adopt_outputs(self, out: Sequence[Array]) -> list[Operand]:
        if not isinstance(out, list | tuple) or len(out) != len(self._outputs):
            raise TypeError(f"out must list {len(self._outputs)} arrays, for {self!r}")
        pairs = zip(self._outputs, out, strict=True)
        return [adopt_in_place(output.name, _hold_memory(array)) for output, array in pairs]

    def __call__(
        self, /, *positional: Any, out: Sequence[Array] | None = None, **named: Any
    ) -> tuple[Any, ...]:
        """Returns the outputs, which are new arrays like the first input unless `out` lists them.

        Arrays must have the entry point's types. Numbers and lists are converted. A `!spec.packed`
        is a `PackedWeight` or its `data`, and a `!spec.list` is a list. No output may overlap
        another argument. On a GPU it runs on the current stream.
        """
        inputs, framework = self._read_inputs(positional, named, is_kept=False)
        outputs = self._make_outputs(inputs, framework) if out is None else self._adopt_outputs(out)
        self._library.call(
            self._name, inputs, tuple(outputs), framework.workspace, framework.stream()
        )
        return tuple(map(framework.export_result, outputs)) if out is None else tuple(out)

    def bind(
        self, /, *positional: Any, out: Sequence[Array] | None = None, **named: Any
    ) -> BoundCall:
        """Takes what a call does, and returns that call ready to be made many times.

        It keeps the arrays' memory, and the values of the scalars. It refuses an input that it
        would have to copy, such as a list of numbers. New outputs are torch's, CuPy's or NumPy's.
        """
        inputs, framework = self._read_inputs(positional, named, is_kept=True)
        if framework.lender is None:
            # Another library may copy what it is given, and would not see a later run.
            framework = NUMPY
        outputs = self._make_outputs(inputs, framework) if out is None else self._adopt_outputs(out)
        call = _native.BoundCall(
            self._library, self._name, inputs, tuple(outputs), framework.workspace
        )
        results = map(framework.export_result, outputs) if out is None else out
        return BoundCall(call, framework, tuple(results))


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
