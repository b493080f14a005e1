"""Finds the port that an argument of a call is for."""

import functools
import re

from spec_kernels._ir.schema import Port, Shape, Size, list_static_dims
from spec_kernels._ir.table import INPUTS, OPS, WORDS

_OF_PROCESSORS = {
    port.name: port for op in OPS.values() if not op.is_step for port in op.operands if port.shapes
}
_OF_HEAD = {"hidden": "x", "head": "weight", "head_bias": "bias"}
# These have a row for each row of the logits.
_LAST_DIMS = {"hidden": INPUTS, "allowed": WORDS}


@functools.cache
def listed_names(name: str, count: int) -> tuple[str, ...]:
    """Returns the compiler's names for several arguments of one port."""
    return tuple(f"{name}_{i + 1}" if i else name for i in range(count))


def strip_number(name: str) -> str:
    """The inverse of `listed_names`."""
    return re.sub(r"_\d+$", "", name)


def _end_with(last: Size, shapes: tuple[Shape, ...]) -> tuple[Shape, ...]:
    return tuple((*shape[:-1], last) for shape in shapes)


@functools.cache
def find_port(op: str, name: str) -> Port:
    """Returns a port of `op`, or else of a processor or a head that gives it its logits."""
    name, own = strip_number(name), {port.name: port for port in OPS[op].operands}
    if name == "packed":
        name = "weight"
    if name in own:
        port = own[name]
    else:
        port = find_port("linear", _OF_HEAD[name]) if name in _OF_HEAD else _OF_PROCESSORS[name]
        if last := _LAST_DIMS.get(name):
            logits = OPS[op].operands[0]
            shapes, packed = _end_with(last, logits.shapes), _end_with(last, logits.packed_shapes)
            port = port._replace(shapes=shapes, packed_shapes=packed)
    if port.mnemonic == "packed":
        # Its array holds only words. The call's form has its type.
        return port._replace(dtypes=("int32",), shapes=(("panels", "words"),))
    return port


def is_updated(op: str, name: str) -> bool:
    return find_port(op, name).is_updated


@functools.cache
def count_static_dims(op: str, names: tuple[str, ...]) -> bytes:
    """Returns how many of each argument's last dimensions are compiled in."""
    ports = (find_port(op, name) for name in names)
    return bytes(max(len(list_static_dims(shape)) for shape in port.shapes) for port in ports)


def list_cases(op: str, attribute: str) -> tuple[str, ...]:
    """Returns the names that an enum attribute may have."""
    return next(tuple(each.cases or ()) for each in OPS[op].attributes if each.name == attribute)


def _list_floats(ports: tuple[Port, ...]) -> list[str]:
    return [port.name for port in ports if port.dtypes == ("float32",)]


FLOAT_RESULTS = {name: frozenset(_list_floats(op.results)) for name, op in OPS.items()}
"""The results of each op that are always float32."""
