"""Derives a custom op from a public function's signature and the shapes of its results."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from spec_kernels._arguments.processors import Processors
from spec_kernels._arrays import Tensor
from spec_kernels._custom_ops.parameters import KINDS, TENSOR, Fields, Plain


class Result(NamedTuple):
    shape: Sequence[int]
    dtype: object = "int32"
    """A type of torch, or its name."""


Describe: TypeAlias = Callable[[Any], list[Result]]
"""Gets an op's fields as attributes, and returns each of its results.

It may add and multiply sizes but never compare them, so that any may be dynamic.
"""


def ints(*shape: int) -> Result:
    return Result(shape)


def floats(*shape: int) -> Result:
    return Result(shape, "float32")


def with_status(result: Result) -> list[Result]:
    return [result, ints(result.shape[0])]


def like_lengths(a: Any) -> Result:
    """Describes a number for each request of an op on a cache, in the type of its lengths."""
    lengths = a.last_page_len if a.context_lens is None else a.context_lens
    if lengths is None:
        raise TypeError("context_lens may be None only beside a last_page_len")
    return Result(lengths.shape, lengths.dtype)


def _list_parameters(function: Callable[..., Any]) -> dict[str, bool]:
    """Returns whether each is required."""
    parameters: dict[str, bool] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            parameters |= dict.fromkeys(Processors.__annotations__, False)
        else:
            # Each option of a `Sampling` has a default.
            parameters[name] = parameter.default is parameter.empty and name != "sampling"
    return parameters


def unwrap(results: Sequence[Tensor]) -> Any:
    return tuple(results) if len(results) > 1 else results[0]


def find_device(values: Iterable[object]) -> Any:
    import torch

    for value in values:
        if isinstance(value, torch.Tensor):
            return value.device
    return torch.device("cpu")


class Op:
    """A custom op that runs `function`.

    A `status` to be filled becomes the op's last result, so that most ops write nothing.

    Args:
        results: The names of the function's, in the order in which its result holds them.
        wrap: Makes the function's result of its tensors.
        updates: The parameters that it writes.
        asked_by: The field without which the function lacks its last result. The op's is empty.
        kinds: For the parameters that are not as in `KINDS`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        results: str,
        describe: Describe,
        wrap: Callable[..., Any] | None = None,
        updates: str = "",
        asked_by: str | None = None,
        **kinds: Plain,
    ) -> None:
        self.name, self._function, self.results = function.__name__, function, results.split()
        self.describe, self._wrap, self._asked_by = describe, wrap, asked_by
        self.updates, self.num_returned = updates.split(), len(self.results)
        parameters = _list_parameters(function)
        if parameters.pop("status", None) is not None and "status" not in self.results:
            self.results.append("status")
        self._kinds = {name: kinds.get(name) or KINDS.get(name, TENSOR) for name in parameters}

        self._required: dict[str, str] = {}
        self._optional: dict[str, str] = {}
        for name, kind in self._kinds.items():
            for field, type_ in kind.declare(name).items():
                if parameters[name] and (field == name or not type_.endswith("?")):
                    self._required[field] = type_
                else:
                    self._optional[field] = type_.removesuffix("?") + "?"

    @property
    def schema(self) -> str:
        declared = []
        for index, (field, type_) in enumerate((self._required | self._optional).items()):
            if field in self.updates:
                type_ = type_.replace("Tensor", f"Tensor(a{index}!)")
            declared.append(f"{type_} {field}{'=None' * (field in self._optional)}")
        results = ", ".join(f"Tensor {name}" for name in self.results)
        return f"{self.name}({', '.join(declared)}) -> ({results})"

    def name_fields(self, values: Sequence[Any]) -> Fields:
        """The dispatcher leaves out the last arguments, if they have their defaults."""
        fields = dict.fromkeys(self._required | self._optional)
        fields.update(zip(list(fields), values, strict=False))
        return fields

    def count_returned(self, fields: Fields) -> int:
        return self.num_returned - (self._asked_by is not None and not fields.get(self._asked_by))

    def compute(self, fields: Fields, **more: Any) -> Any:
        """Calls the function, given the op's arguments."""
        rebuilt = {name: kind.rebuild(name, fields) for name, kind in self._kinds.items()}
        given = {n: v for n, v in rebuilt.items() if v is not None or n in self._required}
        return self._function(**given, **more)

    def flatten(self, arguments: dict[str, Any]) -> Fields:
        """Returns the op's arguments, given the function's."""
        for name in arguments:
            if name not in self._kinds and name != "status":
                raise TypeError(f"{self.name} has no argument {name!r}")
        device, fields = find_device(arguments.values()), {}
        for name, kind in self._kinds.items():
            if name in arguments:
                fields.update(kind.flatten(name, arguments[name], device))
        required = {field: fields.get(field) for field in self._required}
        return {**{field: own for field, own in fields.items() if own is not None}, **required}

    def _call_op(self, fields: Fields, status: Tensor | None) -> Sequence[Tensor]:
        """Returns the function's tensors."""
        import torch

        found = getattr(torch.ops.spec_kernels, self.name).default(**fields)
        results = found if len(self.results) > 1 else (found,)
        if status is not None:
            reported = results[self.results.index("status")]
            if status.shape != reported.shape:
                raise ValueError("'status' must be [B], with one entry for each request")
            status.copy_(reported)
        return results[: self.count_returned(fields)]

    def call(self, arguments: dict[str, Any]) -> Any:
        """Does what the function does, through the op."""
        results = self._call_op(self.flatten(arguments), arguments.get("status"))
        return unwrap(results) if self._wrap is None else self._wrap(*results)


OPS: dict[str, Op] = {}
"""Each op's module adds its own, and the package imports them all."""
