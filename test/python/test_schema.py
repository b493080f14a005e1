"""Whatever the grammar of a `json_schema` can write is valid, or the schema is refused by name."""

import datetime
import json
import random
import re
import uuid
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from schema_walks import can_write, compile_for_walks, draw_pattern, draw_schema, walk


def assert_walks_are_valid(schema, compiled, count):
    validator = jsonschema.validators.validator_for(schema)
    validator = validator(schema, format_checker=jsonschema.FormatChecker(["date", "ipv4", "uuid"]))
    texts = list(walk(compiled, count))
    for text in texts:
        assert validator.is_valid(json.loads(text)), f"{text} breaks {json.dumps(schema)}"
    return len(texts)


def box(**properties):
    return {"type": "object", "properties": properties, "required": [*properties]}


INTEGER, STRING = {"type": "integer"}, {"type": "string"}
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
NODE = {"type": "object", "properties": {"a": {"$ref": "#"}, "b": INTEGER}, "required": ["b"]}

FOLLOWED = {
    "required alone": ({"type": "object", "required": ["zzz"]}, {"zzz": [1]}),
    "required beside others": (box(a=INTEGER) | {"required": ["a", "b"]}, {"a": 1, "b": "x"}),
    "no type": ({"minLength": 2, "maxLength": 3}, "abé"),
    "one unique item": ({"items": {"const": "x"}, "uniqueItems": True, "maxItems": 3}, ["x"]),
    "a few unique items": ({"items": {"enum": [1, 2, 3]}, "uniqueItems": True}, [2]),
    "not a length": (box(a=STRING | {"not": {"minLength": 1}}), {"a": ""}),
    "not a type": ({"not": {"type": ["null", "object", "array"]}}, 1.5),
    "not a property": ({"properties": {"a": {}, "b": {}}, "not": {"required": ["a"]}}, {"b": 1}),
    "enum beside a type": (STRING | {"enum": ["a", 1, "abc"], "maxLength": 2}, "a"),
    "allOf": ({"allOf": [box(a=INTEGER), box(b=STRING)]}, {"a": 1, "b": ""}),
    "anyOf beside a bound": ({"anyOf": [INTEGER, STRING], "minimum": 50}, 51),
    "oneOf that overlaps": (INTEGER | {"oneOf": [{"minimum": 0}, {"maximum": 99}]}, 100),
    "oneOf of objects": ({"oneOf": [box(a=INTEGER), box(b=INTEGER)]}, {"b": 2}),
    "if": (
        box(a={"type": "boolean"}, b={})
        | {"if": box(a={"const": True}), "then": box(b=INTEGER), "else": box(b=STRING)},
        {"a": False, "b": "x"},
    ),
    "dependentRequired": (
        {"properties": {"a": INTEGER, "b": INTEGER}, "dependentRequired": {"a": ["b"]}},
        {"a": 1, "b": 2},
    ),
    "$ref beside a bound": ({"$ref": "#/$defs/a", "maximum": -9, "$defs": {"a": INTEGER}}, -9),
    "recursion": (NODE, {"a": {"b": 1}, "b": 2}),
    "a map": ({"type": "object", "additionalProperties": INTEGER}, {"x": 1, "y": 2}),
    "further properties": (box(a=INTEGER) | {"additionalProperties": True}, {"a": 1, "b": []}),
    "a pattern for a name": (box(a=INTEGER) | {"patternProperties": {"^a": {}}}, {"a": 1}),
    "patterns of names": ({"patternProperties": {"^a.*": INTEGER, "^b": STRING}}, {"ab": 1}),
    "propertyNames": ({"propertyNames": {"pattern": "^[ab]$"}, "minProperties": 1}, {"a": 1}),
    "fractional bounds": (INTEGER | {"minimum": 0.5, "exclusiveMaximum": 3.5}, 3),
    "huge bounds": (INTEGER | {"minimum": 0, "maximum": 2**64 - 1}, 2**62),
    "a range": ({"type": "number", "exclusiveMinimum": -0.25, "maximum": 12.5}, 0.125),
    "multipleOf": (INTEGER | {"multipleOf": 7}, -700),
    "multipleOf in a wide range": ({"multipleOf": 5000, "minimum": 1, "maximum": 10**6}, 15000),
    "quarters": ({"type": "number", "multipleOf": 0.25, "minimum": 0, "maximum": 2}, 1.75),
    "pattern and length": (STRING | {"pattern": "^a[ab]*$", "minLength": 3, "maxLength": 4}, "aba"),
    "a pattern with a quote": ({"pattern": r'^(?:é.|"\n)[^a]$'}, '"\nb'),
    "an optional group": ({"pattern": "^3(a[0-9]+)?Z$"}, "3a1Z"),
    "date": (STRING | {"format": "date"}, "2024-02-29"),
    "ipv4": (STRING | {"format": "ipv4"}, "10.0.255.1"),
    "email": (STRING | {"format": "email", "minLength": 1}, "a@b.org"),
    "a tuple": ({"prefixItems": [INTEGER, STRING], "minItems": 3}, [1, "", None]),
    "draft 4": (
        DRAFT_4 | {"items": [INTEGER | {"minimum": 0, "exclusiveMinimum": True, "maximum": 2}]},
        [1],
    ),
    "annotations": (STRING | {"title": "A", "format": "password", "x-order": 1}, 'a"\n'),
}


@pytest.mark.parametrize(("schema", "example"), FOLLOWED.values(), ids=FOLLOWED)
def test_a_schema_is_followed(schema, example):
    compiled = compile_for_walks(schema)
    assert can_write(compiled, example)
    assert assert_walks_are_valid(schema, compiled, 40) >= 20


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"items": STRING, "uniqueItems": True}, "'uniqueItems'"),
        (box(a=STRING | {"not": {"const": "x"}}), "'not'"),
        ({"oneOf": [{"type": "number"}, INTEGER]}, "'oneOf'"),
        ({"const": [2**64]}, "'const'"),
        ({"contains": INTEGER}, "'contains'"),
        ({"type": "number", "multipleOf": 0.01}, "'multipleOf'"),
        (INTEGER | {"multipleOf": 5, "minimum": 0}, "'multipleOf'"),
        ({"minProperties": 2}, "'minProperties'"),
        ({"pattern": "^(?!a)"}, "'pattern'"),
        ({"pattern": "a^b"}, "'pattern'"),
        ({"pattern": "(ab)+", "maxLength": 5}, "'maxLength'"),
        ({"pattern": "^a", "format": "email"}, "'format'"),
        ({"$ref": "other.json"}, "'$ref'"),
        ({"$ref": "#"}, "'$ref'"),
        ({"$ref": "#/$defs/a"}, "leads nowhere"),
        ({"$dynamicRef": "#a"}, "'$dynamicRef'"),
        ({"name": "string", "age": "integer"}, "'age' constrains nothing"),
        (box(a={"required": True}), "'required' cannot be True"),
        ({"type": "str"}, "'type' cannot be 'str'"),
        (box(a=STRING | {"enum": [1]}), "no JSON satisfies"),
        ("{", "not JSON"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(schema, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        compile_for_walks(schema)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda schema: {"name": "answer", "strict": True, "schema": schema},
        lambda schema: {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
        lambda schema: {"format": {"type": "json_schema", "name": "a", "schema": schema}},
        lambda schema: {"type": "function", "function": {"name": "a", "parameters": schema}},
        lambda schema: json.dumps({"name": "a", "description": "", "input_schema": schema}),
        lambda schema: "\ufeff" + json.dumps(schema),
    ],
)
def test_a_schema_is_taken_out_of_its_wrapper(wrap):
    schema = box(schema={"type": "null"})
    assert set(walk(compile_for_walks(wrap(schema)), 3)) == {'{"schema": null}'}


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    colours: set[Literal["black", "white"]]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    friend: "Annotated[Cat | Dog, pydantic.Field(discriminator='kind')] | None"


class Owner(pydantic.BaseModel):
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    name: Annotated[str, pydantic.Field(min_length=1, max_length=4)]
    seen: datetime.datetime | uuid.UUID | pydantic.UUID4
    marks: dict[Literal["a", "b"], tuple[pydantic.PositiveInt, bool]]


def test_a_pydantic_class_reads_back_what_is_written():
    owners = [Owner.model_validate_json(text) for text in walk(compile_for_walks(Owner), 30)]
    assert {owner.pet.kind for owner in owners} == {"cat", "dog"}


def test_a_format_applies_to_listed_strings():
    def write(format):
        schema = {"enum": ["x", "2021-02-29", "2020-02-29", 7], "format": format}
        return {json.loads(text) for text in walk(compile_for_walks(schema), 60)}

    assert write("date") == {"2020-02-29", 7}
    assert write("annotation") == {"x", "2021-02-29", "2020-02-29", 7}
    with pytest.raises(ValueError, match="cannot enforce 'format' 'email'"):
        write("email")


def test_a_url_keeps_to_its_length():
    schema = pydantic.TypeAdapter(pydantic.HttpUrl).json_schema()
    compiled, url = compile_for_walks(schema), "https://a.org/"
    assert can_write(compiled, url + "a?b=1")
    assert not can_write(compiled, url + "a" * schema["maxLength"])


def test_random_patterns_are_followed():
    rng = random.Random(0)
    schemas = [{"pattern": f"^{draw_pattern(rng, 1)}$"} for _ in range(60)]
    assert sum(assert_walks_are_valid(own, compile_for_walks(own), 5) for own in schemas) > 250


def test_random_schemas_are_followed_or_refused():
    rng, followed = random.Random(0), 0
    for _ in range(300):
        schema = draw_schema(rng)
        try:
            compiled = compile_for_walks(schema)
        except ValueError as error:
            assert re.search("cannot enforce '|no JSON satisfies", str(error))  # noqa: PT017
            continue
        followed += assert_walks_are_valid(schema, compiled, 6) > 0
    assert followed > 150
