"""Writes an entry point, whose ops are in MLIR's generic form, from the table of ops.

An op's line is just what MLIR's own printer would give, apart from the arguments' names.
`precompiled.py` relies on that.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

from spec_kernels._ir.agreement import Operands, bind_sizes, check_types
from spec_kernels._ir.form import Form
from spec_kernels._ir.ports import find_port, strip_number
from spec_kernels._ir.schema import Attribute, Op, Port, list_static_dims
from spec_kernels._ir.signature import Signature
from spec_kernels._ir.table import OPS
from spec_kernels._ir.types import Type, Value, array_type, packed_type

Values: TypeAlias = dict[str, Value]

_NOTHING: Mapping[str, Any] = MappingProxyType({})


def _format_attribute(attribute: Attribute, value: object) -> str:
    if value is True:
        return attribute.name
    if attribute.mnemonic:
        value = f"#spec.{attribute.mnemonic}<{value}>"
    elif attribute.cases:
        value = attribute.cases[str(value)]
    elif isinstance(value, float):
        value = f"{value:.17e}"
    return f"{attribute.name} = {value}" + (f" : {attribute.type}" if attribute.type else "")


def _format_attributes(op: Op, operands: Operands, given: Mapping[str, object]) -> list[str]:
    known = {attribute.name: attribute for attribute in op.attributes}
    texts = [
        _format_attribute(known[name], value)
        for name, value in given.items()
        if value is not None and value is not False
    ]
    if op.has_segments:
        counts = ", ".join(str(len(values)) for values in operands.values())
        texts.append(f"operandSegmentSizes = array<i32: {counts}>")
    return sorted(texts)


def _join_types(types: Iterable[Type]) -> str:
    return ", ".join(type_.text for type_ in types)


class EntryPoint:
    """A function that takes a call's arguments."""

    def __init__(self, op: str, signature: Signature, form: Form) -> None:
        self.op, self.form = op, form
        self.values: dict[str, Value] = {}
        """What `add` gives each port of that name. At first they are the arguments."""
        self._arguments: dict[str, str] = {}
        self._body: list[str] = []
        for name, type_ in signature.types.items():
            port = find_port(op, name)
            type_ = packed_type(form.packed) if port.mnemonic == "packed" else type_
            self.values[name] = Value(name, f"%{name}", type_)
            self._arguments[name] = f"%{name}: {type_.text}"
            if strip_number(name) != port.name:
                self.values[port.name] = self.values.pop(name)
                self.annotate(name, f'spec.name = "{name}"')

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def __getitem__(self, name: str) -> Type:
        return self.values[name].type

    def list_values(self, name: str) -> list[Value]:
        """Returns those of a port that may take several."""
        return [value for key, value in self.values.items() if strip_number(key) == name]

    def annotate(self, argument: str, attribute: str) -> None:
        self._arguments[argument] += f" {{{attribute}}}"

    def check_last_size(self, name: str, expected: int, reason: str) -> None:
        if (size := self[name].sizes[-1]) != expected:
            raise ValueError(f"the last size of '{name}' must be {expected} {reason}, not {size}")

    def add(
        self,
        name: str,
        attributes: Mapping[str, object] = _NOTHING,
        *,
        operands: Mapping[str, Value] = _NOTHING,
        sizes: Mapping[str, int] = _NOTHING,
        types: Mapping[str, Type] = _NOTHING,
    ) -> Values:
        """Appends an op of the dialect, and returns its results. Raises if its operands disagree.

        Args:
            name: The op's, such as "embed".
            attributes: Those that are None or False are left out.
            operands: Those that are not in `values`.
            sizes: Those of the results' static letters that no operand has.
            types: Those of variadic results, and of others that do not follow from their ports.
        """
        op = OPS[name]
        given = {port.name: self.list_values(port.name) for port in op.operands}
        given |= {port: [value] for port, value in operands.items()}
        check_types(op, given)
        sizes = {**bind_sizes(op, given), **sizes}
        results = {
            port.name: types.get(port.name) or self._infer(op, port, given, sizes)
            for port in op.results
            if not port.is_variadic
        }
        values = [value for each in given.values() for value in each]
        texts = _format_attributes(op, given, attributes)
        return self.append(f"spec.{name}", values, texts, {**results, **types})

    def _infer(self, op: Op, port: Port, operands: Operands, sizes: Mapping[str, int]) -> Type:
        """A result that may have several ranks or element types follows the first such operand."""
        if port.mnemonic == "packed":
            return packed_type(self.form.packed)
        if port.mnemonic:
            return Type(f"!spec.{port.mnemonic}")

        is_packed = bool(operands.get("row_offsets"))
        shape, *others = port.list_shapes(is_packed)
        if others:
            (first,) = operands[op.operands[0].name]
            shape = port.find_shape(is_packed, first.type.rank) or shape
        static = [
            dim if isinstance(dim, int) else sizes[dim.letter] + dim.offset
            for dim in list_static_dims(shape)
        ]
        dtype = port.dtypes[0]
        if len(port.dtypes) > 1:
            alike = (operands[each.name] for each in op.operands if each.dtypes == port.dtypes)
            dtype = self.form.dtype or next(alike)[0].type.dtype
        return array_type(dtype, len(shape), static)

    def append(
        self,
        name: str,
        operands: Sequence[Value],
        attributes: Sequence[str],
        results: Mapping[str, Type],
    ) -> Values:
        """Appends an op of any dialect, as it is given."""
        line = f'"{name}"({", ".join(value.text for value in operands)})'
        line += f" <{{{', '.join(attributes)}}}>" if attributes else ""
        line += f" : ({_join_types(value.type for value in operands)}) -> "
        own, types = f"%{len(self._body)}", _join_types(results.values())
        if len(results) == 1:
            self._body.append(f"{own} = {line}{types}")
            return {key: Value(key, own, results[key]) for key in results}
        self._body.append(f"{own}:{len(results)} = {line}({types})" if results else f"{line}()")
        return {key: Value(key, f"{own}#{i}", results[key]) for i, key in enumerate(results)}

    def finish(self, results: Sequence[Value]) -> str:
        self.append("func.return", results, (), {})
        arguments, types = self._arguments.values(), _join_types(value.type for value in results)
        header = f"func.func @{self.op}({', '.join(arguments)}) -> ({types}) {{"
        return "\n  ".join([header, *self._body]) + "\n}\n"


Writer: TypeAlias = Callable[[EntryPoint], Values]
"""Adds the ops of a call, and returns the results that the call does."""

_writers: dict[str, Writer] = {}


def writes(*ops: str) -> Callable[[Writer], Writer]:
    """Registers the writer of calls that are more than one op with its form's attributes."""

    def register(writer: Writer) -> Writer:
        _writers.update(dict.fromkeys(ops, writer))
        return writer

    return register


def _write_alone(entry: EntryPoint) -> Values:
    return entry.add(entry.op, dict(entry.form.attributes))


def build_source(op: str, signature: Signature, form: Form) -> str:
    """Returns an entry point that is named after `op`."""
    entry = EntryPoint(op, signature, form)
    return entry.finish(list(_writers.get(op, _write_alone)(entry).values()))
