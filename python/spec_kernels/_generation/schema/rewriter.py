"""Rewrites schemas that must all hold into one in which every keyword is enforced."""

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from spec_kernels._generation.schema import containers, scalars, values
from spec_kernels._generation.schema.alternatives import (
    Negation,
    list_alternatives,
    list_violations,
)
from spec_kernels._generation.schema.keywords import (
    OF_TYPE,
    Parts,
    Schema,
    UnsupportedError,
    collect,
)

_MAX_REWRITES = 20_000
_FEW_VALUES: dict[str, list[Any]] = {"boolean": [True, False], "null": [None]}


class Rewriter:
    """A result may admit fewer values than its source, but is False only if that admits none."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._results: dict[tuple[str, ...], Schema] = {}
        self._definitions: dict[str, Schema] = {}
        self._rewrites = 0

    def rewrite_root(self) -> Schema:
        result = self.rewrite([self._root])
        if result is False:
            raise ValueError("no JSON satisfies json_schema")
        return result | {"$defs": self._definitions}

    def rewrite(self, schemas: list[Schema]) -> Schema:
        """Returns a dict, or False."""
        distinct = {json.dumps(schema): schema for schema in schemas if schema is not True}
        if (key := tuple(distinct)) in self._results:
            return self._results[key]
        self._rewrites += 1
        if self._rewrites > _MAX_REWRITES:
            raise UnsupportedError("oneOf", "or the like with so many combinations")

        # A recursive schema finds this reference while it is being rewritten.
        known, name = len(self._results), f"d{self._rewrites}"
        self._results[key] = reference = {"$ref": f"#/$defs/{name}"}
        try:
            alternatives = list_alternatives(self._root, list(distinct.values()))
            result = _join(map(self._rewrite_parts, alternatives))
        except UnsupportedError:
            self._forget_since(known)
            raise
        if result is False:
            self._forget_since(known)
        else:
            self._definitions[name] = result
        is_large = result and ("anyOf" in result or result.get("type") in ("object", "array"))
        self._results[key] = reference if is_large else result
        return self._results[key]

    def _forget_since(self, count: int) -> None:
        """Drops the results that may refer to a definition which there will not be."""
        while len(self._results) > count:
            self._results.popitem()

    def _admits(self, value: Any, schema: Schema) -> bool:
        return any(
            values.satisfies(value, parts, self._admits)
            for parts in list_alternatives(self._root, [schema])
        )

    def _choose_among(self, listed: list[Any], parts: Parts) -> Schema:
        kept = [value for value in listed if values.satisfies(value, parts, self._admits)]
        if _has_huge_integer(kept):
            raise UnsupportedError("enum", "or 'const' with an integer beyond 64 bits")
        return bool(kept) and {"enum": kept}

    def _rewrite_parts(self, parts: Parts) -> Schema:
        if not any(parts):
            return {}
        if listed := [[value] for value in collect(parts, "const")] or collect(parts, "enum"):
            return self._choose_among(listed[0], parts)
        types = _list_types(parts)
        if not collect(parts, "type"):
            # Keywords of objects let a number pass, but whoever wrote them wants an object.
            named = {name for part in parts for name in part}
            meant = [type_ for type_ in types if named & OF_TYPE[type_].keys()]
            if (result := _join(self._rewrite_type(own, parts) for own in meant)) is not False:
                return result
        return _join(self._rewrite_type(type_, parts) for type_ in types)

    def _rewrite_type(self, type_: str, parts: Parts) -> Schema:
        if type_ in _FEW_VALUES:
            return self._choose_among(_FEW_VALUES[type_], parts)
        plain = [part for part in parts if not isinstance(part, Negation)]
        negations = [part for part in parts if isinstance(part, Negation)]
        typed = [{"type": type_}, *plain]
        negations = [own for own in negations if not self._is_empty([*typed, own["not"]])]
        if negations:
            return self._rewrite_negation(type_, [*typed, *negations[1:]], negations[0])
        if type_ == "object":
            return containers.rewrite_object(plain, self.rewrite, self._admits)
        if type_ == "array":
            return containers.rewrite_array(plain, self.rewrite)
        if type_ == "string":
            return scalars.rewrite_string(plain)
        return scalars.rewrite_number(plain, is_integer=type_ == "integer")

    def _is_empty(self, schemas: list[Schema]) -> bool:
        try:
            return self.rewrite(schemas) is False
        except UnsupportedError:
            return False

    def _rewrite_negation(self, type_: str, others: list[Schema], negation: Negation) -> Schema:
        def violate(violation: Schema) -> Schema:
            if violation is None:
                raise UnsupportedError(negation.keyword, f"with {json.dumps(negation['not'])}")
            return self.rewrite([*others, violation])

        violations = list_violations(self._root, negation, type_)
        return _join_supported(partial(violate, violation) for violation in violations)


def _has_huge_integer(value: Any) -> bool:
    """xgrammar would round it to a float."""
    if isinstance(value, dict | list):
        return any(map(_has_huge_integer, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and not -(2**63) <= value < 2**63


def _list_types(parts: Parts) -> list[str]:
    types = list(OF_TYPE)
    for named in collect(parts, "type"):
        types = [own for own in types if own in named or (own == "integer" and "number" in named)]
    return [own for own in types if own != "integer" or "number" not in types]


def _join(results: Iterable[Schema]) -> Schema:
    options = list({json.dumps(own): own for own in results if own is not False}.values())
    return {"anyOf": options} if len(options) > 1 else bool(options) and options[0]


def _join_supported(rewrites: Iterable[Callable[[], Schema]]) -> Schema:
    """Joins the results that there are. One way to break a negated schema is enough."""
    results, refusal = [], None
    for rewrite in rewrites:
        try:
            results.append(rewrite())
        except UnsupportedError as error:
            refusal = refusal or error
    if (joined := _join(results)) is False and refusal:
        raise refusal
    return joined
