"""Tests one value, such as an `enum`'s, against a schema's other keywords."""

import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

from spec_kernels._generation.schema.keywords import Parts, Schema, collect, find_sizes
from spec_kernels._generation.schema.patterns import matches
from spec_kernels._generation.schema.scalars import has_format

Admits: TypeAlias = Callable[[Any, Schema], bool]

BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
_SIZES = {"object": "Properties", "array": "Items", "string": "Length"}


def list_for_property(parts: Parts, name: str) -> list[Schema]:
    """Returns the schemas that a property's value must satisfy."""
    schemas = []
    for part in parts:
        own = [s for regex, s in part.get("patternProperties", {}).items() if matches(regex, name)]
        if name in part.get("properties", {}):
            own.insert(0, part["properties"][name])
        schemas += own or [part.get("additionalProperties", True)]
    return schemas


def list_for_item(parts: Parts, index: int) -> list[Schema]:
    prefixes = [part.get("prefixItems", []) for part in parts]
    return [
        prefix[index] if index < len(prefix) else part.get("items", True)
        for part, prefix in zip(parts, prefixes, strict=True)
    ]


def to_key(value: Any) -> object:
    """Keys are equal as JSON values are: 1 equals 1.0, but not true."""
    if isinstance(value, dict):
        return frozenset((name, to_key(member)) for name, member in value.items())
    return (type(value) is bool, tuple(map(to_key, value)) if isinstance(value, list) else value)


def satisfies(value: Any, parts: Parts, admits: Admits) -> bool:
    type_ = _TYPES.get(type(value)) or ("number" if value % 1 else "integer")
    types, key = {type_, "number" if type_ == "integer" else type_}, to_key(value)
    listed = [[own] for own in collect(parts, "const")] + collect(parts, "enum")
    if (
        any(types.isdisjoint(named) for named in collect(parts, "type"))
        or not all(
            value in own and any(to_key(v) == key for v in own if v == value) for own in listed
        )
        or any(admits(value, schema) for schema in collect(parts, "not"))
    ):
        return False
    if type_ in _SIZES:
        least, most = find_sizes(parts, _SIZES[type_])
        if not least <= len(value) <= most:
            return False
    if type_ == "object":
        return _object_satisfies(value, parts, admits)
    if type_ == "array":
        return _array_satisfies(value, parts, admits)
    if type_ == "string":
        return all(matches(regex, value) for regex in collect(parts, "pattern")) and all(
            has_format(value, format) for format in collect(parts, "format")
        )
    return "number" not in types or _number_satisfies(value, parts)


def _number_satisfies(value: float, parts: Parts) -> bool:
    is_within = all(holds(value, b) for name, holds in BOUNDS.items() for b in collect(parts, name))
    steps = collect(parts, "multipleOf")
    return is_within and not any(Fraction(str(value)) % Fraction(str(step)) for step in steps)


def _object_satisfies(value: dict[str, Any], parts: Parts, admits: Admits) -> bool:
    return all(value.keys() >= {*names} for names in collect(parts, "required")) and all(
        all(admits(name, schema) for schema in collect(parts, "propertyNames"))
        and all(admits(member, schema) for schema in list_for_property(parts, name))
        for name, member in value.items()
    )


def _array_satisfies(value: list[Any], parts: Parts, admits: Admits) -> bool:
    if any(collect(parts, "uniqueItems")) and len({*map(to_key, value)}) < len(value):
        return False
    for part in parts:
        if "contains" in part:
            count = sum(admits(item, part["contains"]) for item in value)
            if not part.get("minContains", 1) <= count <= part.get("maxContains", count):
                return False
    return all(admits(item, s) for i, item in enumerate(value) for s in list_for_item(parts, i))
