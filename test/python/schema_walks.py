"""Random JSON schemas, and random walks through the grammar that one compiles to."""

import functools
import json

import numpy as np
import xgrammar

from spec_kernels._generation.grammar import compile_rewritten
from spec_kernels._generation.schema import rewrite_schema

CHARACTERS = [*map(chr, range(1, 128)), "é", "ü", "\U0001f600"]
END = len(CHARACTERS)
# Few letters make names collide, and what closes a value keeps the walks short.
WEIGHTS = np.array(
    [60 if c in '"' else 12 if c in ",]}" else 6 if c in "abé\\\t" else 1 for c in CHARACTERS] + [9]
)


@functools.cache
def make_compiler():
    vocabulary = [*(own.encode() for own in CHARACTERS), b"<end>"]
    info = xgrammar.TokenizerInfo(vocabulary, stop_token_ids=[END])
    return xgrammar.GrammarCompiler(info, max_threads=1)


def compile_for_walks(schema):
    return compile_rewritten(rewrite_schema(schema), make_compiler())


def can_write(compiled, value):
    matcher = xgrammar.GrammarMatcher(compiled)
    tokens = [*map(CHARACTERS.index, json.dumps(value, ensure_ascii=False)), END]
    return all(map(matcher.accept_token, tokens))


def walk(compiled, count, seed=0):
    """Yields the texts of those of `count` walks that end soon enough."""
    rng, mask = np.random.default_rng(seed), xgrammar.allocate_token_bitmask(1, END + 1)
    words = mask.numpy().view(np.uint8)
    for _ in range(count):
        matcher, text = xgrammar.GrammarMatcher(compiled), ""
        while len(text) < 300:
            matcher.fill_next_token_bitmask(mask)
            sums = (np.unpackbits(words, bitorder="little")[: END + 1] * WEIGHTS).cumsum()
            assert sums[-1], f"nothing may follow {text!r}"
            token = int(sums.searchsorted(rng.random() * sums[-1], "right"))
            if token == END:
                yield text
                break
            assert matcher.accept_token(token)
            text += CHARACTERS[token]


def draw_schema(rng, depth=2):
    """Mixes all keywords freely, so that many contradict each other. `rng` is `random`'s."""

    def child():
        return draw_schema(rng, depth - 1) if rng.random() < 0.9 else rng.random() < 0.5

    def names():
        return rng.sample(["a", "b", "ab", "é"], rng.randint(1, 2))

    def one_of(*values):
        return lambda: rng.choice(values)

    values = [0, 1, 2.5, -3, "a", "", "ab", True, None, [1], [1, 1], {"a": 1}, {}]
    types = ["object", "array", "string", "integer", "number", "boolean", "null"]
    patterns = ["^a", "b$", "^[ab]+$", "^b.*", r"^\S{2}$", "^(a|é)?$", '^a"[^b]$']
    sizes = [end + noun for end in ("min", "max") for noun in ("Length", "Items", "Properties")]
    keywords = {
        "const": one_of(*values),
        "enum": lambda: rng.sample(values, 4),
        "required": names,
        "pattern": one_of(*patterns),
        "multipleOf": one_of(2, 3, 0.5),
        "uniqueItems": one_of(True, False),
        "dependentRequired": lambda: {name: names() for name in names()},
        **dict.fromkeys(sizes, one_of(0, 1, 2, 3)),
        **dict.fromkeys(["minimum", "exclusiveMinimum"], one_of(-7, -0.5, 0, 1, 2.25)),
        **dict.fromkeys(["maximum", "exclusiveMaximum"], one_of(-1, 0, 0.75, 3, 120)),
    }
    if depth:
        single = "items additionalProperties unevaluatedProperties unevaluatedItems propertyNames"
        keywords |= dict.fromkeys([*single.split(), "not", "if", "then", "else", "contains"], child)
        lists = ["allOf", "anyOf", "oneOf", "prefixItems"]
        keywords |= dict.fromkeys(lists, lambda: [child(), child()])
        keywords["properties"] = keywords["dependentSchemas"] = lambda: {
            name: child() for name in names()
        }
        keywords["patternProperties"] = lambda: {own: child() for own in rng.sample(patterns, 2)}
    schema = {name: keywords[name]() for name in rng.sample(list(keywords), rng.randint(1, 5))}
    return schema | ({"type": rng.sample(types, rng.randint(1, 2))} if rng.random() < 0.6 else {})


def draw_pattern(rng, depth=2):
    atoms = ["a", "b", "é", '"', r"\.", r"\\", ".", r"\d", r"\W", r"\s", "[ab]", "[^a]", r"[\]^-]"]
    pieces = []
    for _ in range(rng.randint(1, 3)):
        piece = rng.choice(atoms)
        if depth and rng.random() < 0.4:
            piece = f"({'|'.join(draw_pattern(rng, depth - 1) for _ in range(rng.randint(1, 2)))})"
        pieces.append(piece + rng.choice(["", "", "?", "*", "+", "{2}", "{1,3}", "{2,}"]))
    return "".join(pieces)
