"""Rewrites the keywords of objects and arrays."""

import itertools
import math
import re
from collections.abc import Callable
from typing import Any, TypeAlias

from spec_kernels._generation.schema.keywords import (
    Parts,
    Schema,
    UnsupportedError,
    collect,
    find_sizes,
    write_sizes,
)
from spec_kernels._generation.schema.patterns import matches, may_overlap, rewrite_pattern
from spec_kernels._generation.schema.values import Admits, list_for_item, list_for_property, to_key

Rewrite: TypeAlias = Callable[[list[Schema]], Schema]

_MAX_ARRANGEMENTS = 2000
_PLAIN_NAME = re.compile(r"[ !#-\[\]-~]*")
"""xgrammar keeps further properties from repeating a name only if it is like this."""


def rewrite_object(parts: Parts, rewrite: Rewrite, admits: Admits) -> Schema:
    required = list(dict.fromkeys(itertools.chain(*collect(parts, "required"))))
    names = [*itertools.chain(*collect(parts, "properties")), *required]
    name_rules = collect(parts, "propertyNames")
    keys = rewrite([{"type": "string"}, *name_rules]) if name_rules else {}
    if keys and "enum" in keys:
        names, keys = [*names, *keys["enum"]], False

    declared, refusal = {}, None
    for name in dict.fromkeys(names):
        is_allowed = all(admits(name, rule) for rule in name_rules)
        try:
            declared[name] = is_allowed and rewrite(list_for_property(parts, name))
        except UnsupportedError as error:
            # A later property may show that no object fits, and then this one does not matter.
            refusal = refusal or error
        if declared.get(name) is False and name in required:
            return False
    least, most = find_sizes(parts, "Properties")
    if max(least, len(required)) > most:
        return False
    if refusal:
        raise refusal

    properties = {name: schema for name, schema in declared.items() if schema is not False}
    result = {"type": "object", "properties": properties, "required": required}
    # Further properties may repeat each other's names, so together they count as one.
    counts_on_further = least > len(properties)
    may_have_further = keys is not False and (counts_on_further or least <= len(required) + 1)
    further = _rewrite_further(parts, declared, keys, rewrite, admits) if may_have_further else {}
    if counts_on_further and (not further or least > len(required) + 1):
        raise UnsupportedError("minProperties", "beyond the properties that the schema names")
    if most == len(required):
        result["properties"] = {name: own for name, own in properties.items() if name in required}
        further, least, most = {}, 0, math.inf
    sizes = write_sizes("Properties", least if least > len(required) else 0, most)
    return result | {"additionalProperties": False} | further | sizes


def _rewrite_further(
    parts: Parts, declared: dict[str, Schema], keys: Schema, rewrite: Rewrite, admits: Admits
) -> dict[str, Any]:
    """Returns the keywords for undeclared properties, if a schema asks for them and they are safe.

    They must not take a declared name, which would replace that property's value.
    """
    if patterns := [regex for own in collect(parts, "patternProperties") for regex in own]:
        if keys:
            raise UnsupportedError("propertyNames", "beside 'patternProperties'")
        values = {
            rewrite_pattern(regex): rewrite(_list_for_pattern(parts, regex))
            for regex in patterns
            if not any(matches(regex, name) for name in declared)
        }
        values = {regex: schema for regex, schema in values.items() if schema is not False}
        return {"patternProperties": values} if values else {}

    rules = collect(parts, "additionalProperties")
    is_asked = rules or keys or not (declared or collect(parts, "properties"))
    if not (is_asked or collect(parts, "minProperties")) or (value := rewrite(rules)) is False:
        return {}
    if keys:
        name_rules = {"allOf": collect(parts, "propertyNames")}
        is_safe = not any(admits(name, name_rules) for name in declared)
        return {"propertyNames": keys, "additionalProperties": value} if is_safe else {}
    is_safe = all(
        own is not False and _PLAIN_NAME.fullmatch(name) for name, own in declared.items()
    )
    return {"additionalProperties": value} if is_safe else {}


def _list_for_pattern(parts: Parts, regex: str) -> list[Schema]:
    """Returns every schema that may apply to a name that matches."""
    schemas = []
    for part in parts:
        patterns = part.get("patternProperties", {})
        schemas += [schema for other, schema in patterns.items() if may_overlap(regex, other)]
        if regex not in patterns:
            schemas.append(part.get("additionalProperties", True))
    return schemas


def rewrite_array(parts: Parts, rewrite: Rewrite) -> Schema:
    least, most = find_sizes(parts, "Items")
    length = max(map(len, collect(parts, "prefixItems")), default=0)
    # The last of these stands for all that follow.
    items = [rewrite(list_for_item(parts, index)) for index in range(int(min(length + 1, most)))]
    if False in items:
        most = items.index(False)
    if least > most:
        return False
    if collect(parts, "contains"):
        raise UnsupportedError("contains")
    if length and least <= length and not collect(parts, "items"):
        most = min(most, length)
    if most > 1 and any(collect(parts, "uniqueItems")):
        return _list_arrangements(items, least, most)

    prefix = items[: int(min(length, most))]
    result = {"type": "array", "items": most > len(prefix) and items[-1]}
    return result | ({"prefixItems": prefix} if prefix else {}) | write_sizes("Items", least, most)


def _list_arrangements(items: list[Schema], least: int, most: float) -> Schema:
    """A grammar cannot remember items, but it can list the arrays of a few values."""
    if len(items) == 1 and "enum" in items[0]:
        values = list({to_key(value): value for value in items[0]["enum"]}.values())
        sizes = range(least, int(min(most, len(values))) + 1)
        if sum(math.perm(len(values), size) for size in sizes) <= _MAX_ARRANGEMENTS:
            arrays = [list(own) for size in sizes for own in itertools.permutations(values, size)]
            return bool(arrays) and {"enum": arrays}
    raise UnsupportedError("uniqueItems", "unless the items are a few values of an 'enum'")
