"""Rewrites a JSON schema into the part of the standard that xgrammar enforces.

xgrammar reads one of a schema's keywords, or a few, and drops the rest without a word. Whatever
the rewritten schema admits is valid under the caller's. What cannot be rewritten is refused.
"""

import json
from typing import Any

from spec_kernels._generation.schema.keywords import CONSTRAINTS, Schema
from spec_kernels._generation.schema.rewriter import Rewriter

_WRAPPERS = (
    "response_format",
    "format",
    "json_schema",
    "schema",
    "function",
    "parameters",
    "input_schema",
    "inputSchema",
)
_WRAPPER_TYPES = (None, "json_schema", "function", "json")
_ANNOTATIONS = ("$schema", "$id", "$comment", "title", "description", "default", "examples")


def rewrite_schema(given: Any) -> str:
    """Returns JSON text for xgrammar, given a dict, JSON text or a pydantic class."""
    try:
        return json.dumps(Rewriter(_unwrap(_read(given))).rewrite_root(), ensure_ascii=False)
    except RecursionError:
        raise ValueError("json_schema nests too deeply, or a '$ref' leads only to itself") from None


def _read(given: Any) -> Any:
    if hasattr(given, "model_json_schema"):
        given = given.model_json_schema()
    if not isinstance(given, str | dict | bool):
        raise TypeError(f"json_schema must be a dict, JSON text or a pydantic class, not {given!r}")
    try:
        read = json.loads(given.removeprefix("\ufeff")) if isinstance(given, str) else given
        return json.loads(json.dumps(read, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"json_schema is not JSON: {error}") from None


def _unwrap(schema: Schema) -> Schema:
    """Takes a schema out of an API's request, as which it would admit anything."""
    if not isinstance(schema, dict):
        return schema
    if schema.get("type") == "json_object":
        return _unwrap(schema.get("schema", {"type": "object"}))
    if schema.get("type") in _WRAPPER_TYPES and not CONSTRAINTS & schema.keys() - {
        "type",
        "format",
    }:
        for name in _WRAPPERS:
            if isinstance(schema.get(name), dict):
                return _unwrap(schema[name])
    if not CONSTRAINTS & schema.keys() and (unknown := schema.keys() - {*_ANNOTATIONS}):
        raise ValueError(
            f"json_schema would admit any JSON, as {min(unknown)!r} constrains nothing: pass a "
            "JSON Schema, such as {'type': 'object', 'properties': ...}"
        )
    return schema
