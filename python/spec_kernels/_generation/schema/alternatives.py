"""Resolves the keywords that combine schemas into a list of alternatives."""

import itertools
import math
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from spec_kernels._generation.schema.keywords import (
    OF_TYPE,
    Parts,
    Schema,
    UnsupportedError,
    collect,
    read_constraints,
)

_MAX_ALTERNATIVES = 4096
_OPPOSITES = {"minimum": "exclusiveMaximum", "maximum": "exclusiveMinimum"}
_OPPOSITES |= {opposite: bound for bound, opposite in _OPPOSITES.items()}


class Negation(dict[str, Any]):
    """A `not`, which remembers the keyword that the caller wrote."""

    def __init__(self, schema: Schema, keyword: str) -> None:
        super().__init__({"not": schema})
        self.keyword = keyword


def look_up(root: Schema, reference: str) -> Schema:
    if reference != "#" and not reference.startswith("#/"):
        raise UnsupportedError("$ref", f"to {reference!r}, which is no path such as '#/$defs/a'")
    found = root
    for step in unquote(reference).split("/")[1:]:
        try:
            name = step.replace("~1", "/").replace("~0", "~")
            found = found[int(name) if isinstance(found, list) else name]
        except (LookupError, TypeError, ValueError):
            raise ValueError(f"in json_schema, '$ref' {reference!r} leads nowhere") from None
    return found


def list_alternatives(root: Schema, schemas: list[Schema]) -> list[Parts]:
    """Returns the ways in which a value can satisfy all of `schemas`."""
    return _multiply([_expand(root, schema) for schema in schemas])


def _multiply(factors: list[list[Parts]]) -> list[Parts]:
    if math.prod(map(len, factors)) > _MAX_ALTERNATIVES:
        raise UnsupportedError("anyOf", f"or the like with over {_MAX_ALTERNATIVES} combinations")
    return [list(itertools.chain(*chosen)) for chosen in itertools.product(*factors)]


def _expand(root: Schema, schema: Schema) -> list[Parts]:
    if isinstance(schema, bool):
        return [[]] if schema else []
    if isinstance(schema, Negation):
        return [[schema]]
    own = read_constraints(schema)
    if schema is not root and "$id" in schema and schema.keys() & {"$defs", "definitions"}:
        raise UnsupportedError("$id", "on a nested schema with definitions of its own")
    factors = [
        [parts for schemas in choice for parts in list_alternatives(root, schemas)]
        for choice in list(_take_choices(root, own))
    ]
    return [_settle_unevaluated([own, *parts]) for parts in _multiply(factors)]


def _take_choices(root: Schema, own: dict[str, Any]) -> Iterator[list[list[Schema]]]:
    """Takes out the keywords that combine schemas. Each offers lists, of which one must hold."""
    if "$ref" in own:
        yield [[look_up(root, own.pop("$ref"))]]
    if "allOf" in own:
        yield [own.pop("allOf")]
    if "anyOf" in own:
        yield [[option] for option in own.pop("anyOf")]
    if "oneOf" in own:
        options = own.pop("oneOf")
        others = [Negation(option, "oneOf") for option in options]
        yield [[option, *others[:i], *others[i + 1 :]] for i, option in enumerate(options)]
    if "not" in own:
        yield [[Negation(own.pop("not"), "not")]]
    condition, then, otherwise = own.pop("if", None), own.pop("then", True), own.pop("else", True)
    if condition is not None:
        yield [[condition, then], [Negation(condition, "if"), otherwise]]
    for keyword in "dependentRequired", "dependentSchemas", "dependencies":
        for name, needs in own.pop(keyword, {}).items():
            needed = {"required": needs} if isinstance(needs, list) else needs
            present = {"type": "object", "required": [name]}
            yield [[{"properties": {name: False}}], [present, needed]]


def _settle_unevaluated(parts: Parts) -> Parts:
    """Turns the first part's `unevaluated` keywords into a part that knows the others' names."""
    own, settled = dict(parts[0]), []
    rest = own.pop("unevaluatedProperties", None)
    if rest is not None and not collect(parts, "additionalProperties"):
        known = {
            keyword: dict.fromkeys(itertools.chain(*collect(parts, keyword)), True)
            for keyword in ("properties", "patternProperties")
        }
        settled.append(known | {"additionalProperties": rest})
    rest = own.pop("unevaluatedItems", None)
    if rest is not None and not collect(parts, "items"):
        if collect(parts, "contains"):
            raise UnsupportedError("contains")
        length = max(map(len, collect(parts, "prefixItems")), default=0)
        settled.append({"prefixItems": [True] * length, "items": rest})
    return [own, *parts[1:], *settled]


def list_violations(root: Schema, negation: Negation, type_: str) -> Iterator[Schema | None]:
    """Yields a schema for each way in which a value of `type_` can break the negated one.

    None stands for a way that no schema spells.
    """

    def negate(schema: Schema) -> Negation:
        return Negation(schema, negation.keyword)

    if negation["not"] is True:
        return
    for name, value in read_constraints(negation["not"]).items():
        if name == "type":
            if type_ == "number" and "number" not in value:
                yield None
        elif name == "$ref":
            yield negate(look_up(root, value))
        elif name == "allOf":
            yield from map(negate, value)
        elif name == "anyOf":
            yield {"allOf": [negate(option) for option in value]}
        elif name == "not":
            yield value
        elif name not in OF_TYPE[type_]:
            if not any(name in keywords for keywords in OF_TYPE.values()):
                yield None
        elif name in _OPPOSITES:
            yield {_OPPOSITES[name]: value}
        elif name.startswith("min"):
            yield {f"max{name[3:]}": value - 1}
        elif name.startswith("max"):
            yield {f"min{name[3:]}": value + 1}
        elif name == "required":
            yield from ({"properties": {key: False}} for key in value)
        elif name == "properties":
            yield from ({"required": [k], "properties": {k: negate(v)}} for k, v in value.items())
        else:
            yield None
