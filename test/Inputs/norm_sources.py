"""Writes entry points for the norms and for `spec.rotary`.

An op's `apply` adds it to a function, and returns its result and that result's type. The names of
its parameters start with `prefix`.
"""

from dataclasses import dataclass

import sources


def split(type_):
    """Returns the sizes of a tensor type, and its element type."""
    *sizes, element = type_.removeprefix("tensor<").removesuffix(">").split("x")
    return sizes, element


def tensor(*parts):
    return f"tensor<{'x'.join(map(str, parts))}>"


@dataclass
class Norm:
    """`y`, `weight` and `bias` are element types. y has x's by default."""

    op: str = "rms_norm"
    y: str = ""
    weight: str = ""
    bias: str = ""
    clause: str = ""
    epsilon: float = 1e-5

    def apply(self, f, x, type_, prefix=""):
        sizes, element = split(type_)
        result = tensor(*sizes, self.y or element)
        parts = [f"spec.{self.op} {x} : {type_} -> {result} epsilon({self.epsilon:e})", self.clause]
        for name, own in {"weight": self.weight, "bias": self.bias}.items():
            if own:
                parts.append(f"{name}({f.typed(f'{prefix}norm_{name}', tensor(sizes[-1], own))})")
        return f.define(" ".join(parts)), result


@dataclass
class Rotary:
    pairs: int
    interleaved: bool = False
    scale: bool = False
    ids: str = "i32"

    def apply(self, f, x, type_, prefix=""):
        types = {
            "positions": tensor(*split(type_)[0][:-2], self.ids),
            "frequencies": tensor(self.pairs, "f32"),
        }
        operands = [x, *(f.argument(prefix + name, own) for name, own in types.items())]
        parts = [f"spec.rotary {', '.join(operands)} : {', '.join([type_, *types.values()])}"]
        if self.scale:
            parts.append(f"scale({f.argument(prefix + 'scale', 'f32')})")
        return f.define(" ".join([*parts, "interleaved" * self.interleaved])), type_


def feed(f, name, shape, ops, prefix=""):
    """Passes an input through `ops`. `shape` is such as "?x64xf32"."""
    value, type_ = f.argument(name, tensor(shape)), tensor(shape)
    for op in ops:
        value, type_ = op.apply(f, value, type_, prefix)
    return value, type_


def finish(f, name, value, type_):
    body = "\n".join(f.lines)
    arguments = ", ".join(f.arguments.values())
    return f"func.func @{name}({arguments}) -> {type_} {{\n{body}\nreturn {value} : {type_}\n}}\n"


def chain(name, shape, *ops):
    f = sources.Function()
    return finish(f, name, *feed(f, "x", shape, ops))


def norm_and_linear(name, x, norm, layer):
    """`x` is the element type of the norm's input, and `layer.x` that of its result."""
    f = sources.Function()
    value, _ = feed(f, "x", f"?x{layer.inputs}x{x}", [norm])
    y = f.define(layer.spell(f, "?").replace("%x,", f"{value},"))
    return finish(f, name, y, layer.result("?"))


def append(name, shape, cache, of_keys, of_values=()):
    """Appends to a contiguous cache. Rows are packed if `shape` has three sizes."""
    f = sources.Function()
    keys, type_ = feed(f, "keys", shape, of_keys)
    values, _ = feed(f, "values", shape, of_values, prefix="value_")
    sizes, _ = split(type_)
    stored = f"memref<?x?x{sizes[-2]}x{sizes[-1]}x{cache}>"
    parts = [
        f"spec.append_kv rows({keys}, {values} : {type_})",
        f"cache({f.argument('k_cache', stored)}, {f.typed('v_cache', stored)})",
        f"context_lens({f.typed('context_lens', sources.IDS)})",
    ]
    if len(sizes) == 3:
        offsets, drafts = f.argument("row_offsets", sources.IDS), f.argument("max_drafts", "i32")
        parts.append(f"packed({offsets}, {drafts} : {sources.IDS})")
    return finish(f, name, f.define(" ".join(parts)), sources.IDS)
