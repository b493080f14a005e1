"""The `spec` source of a stack of decoder layers."""

import subprocess
from pathlib import Path
from textwrap import indent

from bench.programs.stack import (
    EPSILON,
    HEAD_SIZE,
    HEADS,
    HIDDEN,
    INTERMEDIATE,
    KV_HEADS,
    QUERY_HEADS,
)
from spec_kernels._jit.cache import COMPILER

_QKV = sum(HEADS) * HEAD_SIZE

_TYPES = f"""
!x = tensor<?x?x{HIDDEN}xbf16>
!wide = tensor<?x?x{INTERMEDIATE}xbf16>
!qkv = tensor<?x?x{_QKV}xbf16>
!heads = tensor<?x?x{sum(HEADS)}x{HEAD_SIZE}xbf16>
!q = tensor<?x?x{QUERY_HEADS}x{HEAD_SIZE}xbf16>
!kv = tensor<?x?x{KV_HEADS}x{HEAD_SIZE}xbf16>
!cache = memref<?x?x{KV_HEADS}x{HEAD_SIZE}xbf16>
!norm = tensor<{HIDDEN}xbf16>
!to_qkv = !spec.packed<{_QKV}x{HIDDEN}xbf16>
!from_heads = !spec.packed<{HIDDEN}x{QUERY_HEADS * HEAD_SIZE}xbf16>
!to_wide = !spec.packed<{INTERMEDIATE}x{HIDDEN}xbf16>
!from_wide = !spec.packed<{HIDDEN}x{INTERMEDIATE}xbf16>
!ids = tensor<?x?xi32>
!frequencies = tensor<{HEAD_SIZE // 2}xf32>
!lengths = tensor<?xi32>
"""

# The arguments after x, with their types: those that all layers share, and each layer's own.
_SHARED = {
    "positions": "!ids",
    "frequencies": "!frequencies",
    "lengths": "!lengths",
    "pages": "!ids",
}
_OWN = {
    "attention_norm": "!norm",
    "qkv": "!to_qkv",
    "out": "!from_heads",
    "mlp_norm": "!norm",
    "gate": "!to_wide",
    "up": "!to_wide",
    "down": "!from_wide",
    "keys": "!cache",
    "values": "!cache",
}

_LAYER = f"""
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%batch = tensor.dim %x, %c0 : !x
%rows = tensor.dim %x, %c1 : !x

%normal = spec.rms_norm %x : !x -> !x epsilon({EPSILON:e})
    weight(%attention_norm : !norm) round_first
%projected = spec.linear %normal, %qkv : !x, !to_qkv -> !qkv
%heads = tensor.expand_shape %projected [[0], [1], [2, 3]]
    output_shape [%batch, %rows, {sum(HEADS)}, {HEAD_SIZE}] : !qkv into !heads
%q = tensor.extract_slice %heads[0, 0, 0, 0]
    [%batch, %rows, {QUERY_HEADS}, {HEAD_SIZE}] [1, 1, 1, 1] : !heads to !q
%k = tensor.extract_slice %heads[0, 0, {QUERY_HEADS}, 0]
    [%batch, %rows, {KV_HEADS}, {HEAD_SIZE}] [1, 1, 1, 1] : !heads to !kv
%v = tensor.extract_slice %heads[0, 0, {QUERY_HEADS + KV_HEADS}, 0]
    [%batch, %rows, {KV_HEADS}, {HEAD_SIZE}] [1, 1, 1, 1] : !heads to !kv
%turned_q = spec.rotary %q, %positions, %frequencies : !q, !ids, !frequencies
%turned_k = spec.rotary %k, %positions, %frequencies : !kv, !ids, !frequencies
%appended = spec.append_kv rows(%turned_k, %v : !kv) cache(%keys, %values : !cache)
    context_lens(%lengths : !lengths) page_table(%pages : !ids)
%attended, %lse, %status = spec.tree_attention query(%turned_q : !q)
    cache(%keys, %values : !cache) context_lens(%lengths : !lengths) page_table(%pages : !ids)
%joined = tensor.collapse_shape %attended [[0], [1], [2, 3]] : !q into !x
%attention = spec.linear %joined, %out : !x, !from_heads -> !x
%middle = arith.addf %x, %attention : !x

%middle_normal = spec.rms_norm %middle : !x -> !x epsilon({EPSILON:e})
    weight(%mlp_norm : !norm) round_first
%wide = spec.linear %middle_normal, %gate : !x, !to_wide -> !wide activation(silu) up(%up)
%mlp = spec.linear %wide, %down : !wide, !from_wide -> !x
%y = arith.addf %middle, %mlp : !x
return %y : !x
"""


def _write_function(head: str, arguments: dict[str, str], body: str) -> str:
    listed = ", ".join(f"%{name}: {type}" for name, type in {"x": "!x", **arguments}.items())
    return f"func.func {head}({listed}) -> !x {{\n{indent(body.strip(), '  ')}\n}}\n"


def _list_types(layers: int) -> dict[str, str]:
    return {name: f"!spec.list<{layers} x {type}>" for name, type in _OWN.items()}


def _write_module(layers: int, body: str) -> str:
    layer = _write_function("private @layer", _SHARED | _OWN, _LAYER)
    stack = _write_function("@stack", _SHARED | _list_types(layers), body)
    return f"{_TYPES}module attributes {{spec.version = 1}} {{\n{layer}{stack}}}\n"


def _write_call(layers: int, index: str, x: str, y: str) -> str:
    """Runs the layer that the value `index` numbers, from the value `x` to the value `y`."""
    lines = [
        f"%{name}_{index} = spec.element %{name}[%{index}] : {type}"
        for name, type in _list_types(layers).items()
    ]
    values = ", ".join(f"%{name}" for name in [x, *_SHARED, *(f"{own}_{index}" for own in _OWN)])
    types = ", ".join(["!x", *_SHARED.values(), *_OWN.values()])
    return "\n".join([*lines, f"%{y} = func.call @layer({values}) : ({types}) -> !x"])


def write_loop(layers: int) -> str:
    body = f"""
%first = arith.constant 0 : index
%step = arith.constant 1 : index
%end = arith.constant {layers} : index
%y = scf.for %i = %first to %end step %step iter_args(%before = %x) -> !x {{
{indent(_write_call(layers, "i", "before", "after"), "  ")}
  scf.yield %after : !x
}}
return %y : !x"""
    return _write_module(layers, body)


def write_calls(layers: int) -> str:
    lines = []
    for i in range(layers):
        lines.append(f"%i{i} = arith.constant {i} : index")
        lines.append(_write_call(layers, f"i{i}", f"x{i}" if i else "x", f"x{i + 1}"))
    return _write_module(layers, "\n".join([*lines, f"return %x{layers} : !x"]))


def compile_source(source: str, *arguments: str | Path) -> str:
    """Returns what the compiler prints."""
    return subprocess.check_output([COMPILER, "-", *arguments], input=source, text=True)
