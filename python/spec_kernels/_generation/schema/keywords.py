"""What JSON Schema's keywords apply to, and the errors that name them."""

from typing import Any, TypeAlias

Schema: TypeAlias = Any
"""A dict or a boolean."""
Parts: TypeAlias = list[dict[str, Any]]
"""Schemas that must all hold, and whose references and alternatives have been resolved."""

_NUMBER, _SCHEMA = (int, float), (dict, bool)
# For each type of value, the keywords that constrain it and the Python types that they take.
OF_TYPE: dict[str, dict[str, Any]] = {
    "object": {
        **dict.fromkeys(["properties", "patternProperties"], dict),
        **dict.fromkeys(
            ["additionalProperties", "unevaluatedProperties", "propertyNames"], _SCHEMA
        ),
        **dict.fromkeys(["minProperties", "maxProperties"], _NUMBER),
        **dict.fromkeys(["dependentRequired", "dependentSchemas", "dependencies"], dict),
        "required": list,
    },
    "array": {
        **dict.fromkeys(["additionalItems", "unevaluatedItems", "contains"], _SCHEMA),
        **dict.fromkeys(["minItems", "maxItems"], _NUMBER),
        "items": (*_SCHEMA, list),
        "prefixItems": list,
        "uniqueItems": bool,
    },
    "string": {"minLength": _NUMBER, "maxLength": _NUMBER, "pattern": str, "format": str},
    "number": dict.fromkeys(
        ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"], _NUMBER
    ),
    "boolean": {},
    "null": {},
}
OF_TYPE["integer"] = OF_TYPE["number"]
_OF_ANY_TYPE: dict[str, Any] = {
    **dict.fromkeys(["enum", "allOf", "anyOf", "oneOf"], list),
    **dict.fromkeys(["not", "if", "then", "else"], _SCHEMA),
    **dict.fromkeys(["$ref", "$dynamicRef", "$recursiveRef"], str),
    "type": (str, list),
    "const": object,
}
_TAKES = _OF_ANY_TYPE | {name: kind for own in OF_TYPE.values() for name, kind in own.items()}
CONSTRAINTS = frozenset(_TAKES)
"""By the standard, any other keyword is an annotation."""


class UnsupportedError(ValueError):
    def __init__(self, keyword: str, case: str = "") -> None:
        super().__init__(
            f"json_schema cannot enforce {keyword!r}{case and ' '}{case}: take it out of the "
            "schema, and check the output for it"
        )


def read_constraints(schema: Schema) -> dict[str, Any]:
    """Returns a schema's own constraints, checked, and spelled as in the 2020 draft."""
    if not isinstance(schema, dict):
        raise ValueError(f"json_schema has {schema!r} where a schema belongs")
    own = {name: value for name, value in schema.items() if name in CONSTRAINTS}
    for name, value in own.items():
        if not isinstance(value, _TAKES[name]) or (name == "multipleOf" and value <= 0):
            raise ValueError(f"in json_schema, {name!r} cannot be {value!r}")
    if not all(isinstance(name, str) for name in own.get("required", ())):
        raise ValueError(f"in json_schema, 'required' cannot be {own['required']!r}")
    if isinstance(own.get("type"), str):
        own["type"] = [own["type"]]
    if not all(isinstance(name, str) and name in OF_TYPE for name in own.get("type", ())):
        raise ValueError(f"in json_schema, 'type' cannot be {schema['type']!r}")

    for name in "$dynamicRef", "$recursiveRef":
        if name in own:
            raise UnsupportedError(name)
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if isinstance(own.get(exclusive), bool) and own.pop(exclusive) and bound in own:
            own[exclusive] = own.pop(bound)
    rest = own.pop("additionalItems", True)
    if isinstance(own.get("items"), list):
        own["prefixItems"], own["items"] = own["items"], rest
    if "contains" in own:
        own |= {name: schema[name] for name in ("minContains", "maxContains") if name in schema}
    return own


def collect(parts: Parts, keyword: str) -> list[Any]:
    return [part[keyword] for part in parts if keyword in part]


def find_sizes(parts: Parts, noun: str) -> tuple[int, float]:
    """Returns the tightest of the bounds such as `minItems` and `maxItems`."""
    least, most = (map(int, collect(parts, f"{end}{noun}")) for end in ("min", "max"))
    return max([0, *least]), min([float("inf"), *most])


def write_sizes(noun: str, least: int, most: float) -> dict[str, int]:
    sizes = {f"min{noun}": least} if least else {}
    return sizes if most == float("inf") else sizes | {f"max{noun}": int(most)}
