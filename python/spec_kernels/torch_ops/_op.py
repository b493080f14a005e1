"""Derives a custom op from a public function's signature and the shapes of its results."""

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from spec_kernels._ops.commit import Commit
from spec_kernels._ops.draft import Processors
from spec_kernels.torch_ops._parameters import KINDS, TENSOR, Fields, Plain


class Result(NamedTuple):
    shape: Sequence[int]
    dtype: torch.dtype = torch.int32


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


def _list_tensors(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif dataclasses.is_dataclass(value):
        yield from _list_tensors(list(vars(value).values()))
    elif isinstance(value, list | tuple):
        for member in value:
            yield from _list_tensors(member)


def _fix_offset(tensor: torch.Tensor) -> None:
    """Makes the sizes that a view's offset is computed from constants of the graph.

    Inductor 2.13 takes such an offset for 0 if the view is written, so `cache[1]` would be
    `cache[0]`.
    """
    offset = tensor.storage_offset()
    if isinstance(offset, torch.SymInt) and not offset.node.expr.is_symbol:
        for symbol in offset.node.expr.free_symbols:
            offset.node.shape_env.evaluate_expr(symbol)


def _unwrap(results: Sequence[torch.Tensor]) -> Any:
    return tuple(results) if len(results) > 1 else results[0]


def _find_device(values: Iterable[Any]) -> torch.device:
    for value in values:
        if isinstance(value, torch.Tensor):
            return value.device
    return torch.device("cpu")


class Op:
    """A custom op that runs `function`.

    A `status` to be filled becomes the op's last result, so that most ops write nothing.

    Args:
        results: The names of the function's, in the order in which its result holds them.
        describe: Gets the fields as attributes, and returns each `Result` of the op.
        wrap: Makes the function's result of its tensors.
        updates: The parameters that it writes.
        asked_by: The field without which the function lacks its last result. The op's is empty.
        kinds: For the parameters that are not as in `KINDS`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        results: str,
        describe: Callable[[Any], list[Result]],
        wrap: Callable[..., Any] | None = None,
        updates: str = "",
        asked_by: str | None = None,
        **kinds: Plain,
    ) -> None:
        self.name, self._function, self._results = function.__name__, function, results.split()
        self._describe, self._wrap, self._asked_by = describe, wrap, asked_by
        self._updates, self._num_returned = updates.split(), len(self._results)
        parameters = _list_parameters(function)
        if parameters.pop("status", None) is not None and "status" not in self._results:
            self._results.append("status")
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
            if field in self._updates:
                type_ = type_.replace("Tensor", f"Tensor(a{index}!)")
            declared.append(f"{type_} {field}{'=None' * (field in self._optional)}")
        results = ", ".join(f"Tensor {name}" for name in self._results)
        return f"{self.name}({', '.join(declared)}) -> ({results})"

    def register(self, library: torch.library.Library) -> None:
        library.define(self.schema, tags=(torch.Tag.pt2_compliant_tag,))
        library.impl(self.name, self._run, "CompositeExplicitAutograd")
        # No result has a gradient, as in eager mode.
        library.impl(self.name, torch.library.fallthrough_kernel, "Autograd")
        torch.library.register_fake(f"{library.ns}::{self.name}", self._fake, lib=library)

    def _name_fields(self, values: Sequence[Any]) -> Fields:
        """The dispatcher leaves out the last arguments, if they have their defaults."""
        fields = dict.fromkeys(self._required | self._optional)
        fields.update(zip(list(fields), values, strict=False))
        return fields

    def _count_returned(self, fields: Fields) -> int:
        return self._num_returned - (self._asked_by is not None and not fields.get(self._asked_by))

    def _allocate(self, fields: Fields, start: int = 0) -> list[torch.Tensor]:
        """Returns empty results, from the one at `start`."""
        try:
            described = self._describe(SimpleNamespace(**fields))
        except (IndexError, ValueError):
            shapes = {n: list(v.shape) for n, v in fields.items() if isinstance(v, torch.Tensor)}
            raise ValueError(f"an argument of {self.name} has a wrong rank: {shapes}") from None
        if (count := self._count_returned(fields)) < self._num_returned:
            described[count] = described[count]._replace(shape=(0,))
        device = _find_device(fields.values())
        return [
            torch.empty(shape, dtype=dtype, device=device) for shape, dtype in described[start:]
        ]

    def _compute(self, fields: Fields, **more: Any) -> Any:
        rebuilt = {name: kind.rebuild(name, fields) for name, kind in self._kinds.items()}
        given = {n: v for n, v in rebuilt.items() if v is not None or n in self._required}
        return self._function(**given, **more)

    def _run(self, *values: Any) -> Any:
        fields = self._name_fields(values)
        count = self._count_returned(fields)
        rest = self._allocate(fields, count) if count < len(self._results) else []
        status = {"status": rest[-1]} if self._num_returned < len(self._results) else {}
        return _unwrap([*_list_tensors(self._compute(fields, **status)), *rest])

    def _fake(self, *values: Any) -> Any:
        fields = self._name_fields(values)
        for tensor in _list_tensors([fields[name] for name in self._updates]):
            _fix_offset(tensor)
        return _unwrap(self._allocate(fields))

    def flatten(self, arguments: dict[str, Any]) -> Fields:
        """Returns the op's arguments, given the function's."""
        for name in arguments:
            if name not in self._kinds and name != "status":
                raise TypeError(f"{self.name} has no argument {name!r}")
        device, fields = _find_device(arguments.values()), {}
        for name, kind in self._kinds.items():
            if name in arguments:
                fields.update(kind.flatten(name, arguments[name], device))
        required = {field: fields.get(field) for field in self._required}
        return {**{field: own for field, own in fields.items() if own is not None}, **required}

    def _call_op(self, fields: Fields, status: torch.Tensor) -> Sequence[torch.Tensor]:
        """Returns the function's tensors."""
        found = getattr(torch.ops.spec_kernels, self.name).default(**fields)
        results = found if len(self._results) > 1 else (found,)
        if status is not None:
            reported = results[self._results.index("status")]
            if status.shape != reported.shape:
                raise ValueError("'status' must be [B], with one entry for each request")
            status.copy_(reported)
        return results[: self._count_returned(fields)]

    def call(self, arguments: dict[str, Any]) -> Any:
        """Does what the function does, through the op."""
        results = self._call_op(self.flatten(arguments), arguments.get("status"))
        return _unwrap(results) if self._wrap is None else self._wrap(*results)


class GatheringOp(Op):
    """`commit_kv`. torch lets no op that writes return a list, so it fills one: `gathered`."""

    def __init__(self, *description: Any, **more: Any) -> None:
        super().__init__(*description, **more)
        self._optional["gathered"] = "Tensor[]?"
        self._updates.append("gathered")

    def _compute(self, fields: Fields, **more: Any) -> Any:
        outputs = fields["gathered"] or ()
        if len(outputs) != len(fields["gather"] or ()):
            raise ValueError("'gathered' must have a tensor to fill for each of 'gather'")
        commit = super()._compute(fields, **more)
        for output, gathered in zip(outputs, commit.gathered or (), strict=True):
            output.copy_(gathered)
        return commit.status, commit.lengths

    def flatten(self, arguments: dict[str, Any]) -> Fields:
        fields = super().flatten(arguments)
        if "gather" in fields:
            (batch, drafts), rank = fields["path"].shape, 1 if "row_offsets" in fields else 2
            fields["gathered"] = [
                rows.new_empty(batch, drafts + 1, *rows.shape[rank:]) for rows in fields["gather"]
            ]
        return fields

    def call(self, arguments: dict[str, Any]) -> Commit:
        fields = self.flatten(arguments)
        status, lengths = self._call_op(fields, arguments["status"])
        if isinstance(arguments["gather"], torch.Tensor):
            return Commit(status, lengths, fields["gathered"][0])
        return Commit(status, lengths, fields.get("gathered"))
