"""Ways to run a pass of the stack. Each has weights and caches of its own."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional

import spec_kernels as sk
from bench.programs.stack import EPSILON, HEAD_SIZE, HEADS, HIDDEN, KV_HEADS, Chain, Layer

PAGE_SIZE = 16

Pass: TypeAlias = Callable[[], Tensor]
Contender: TypeAlias = Callable[[Chain], Pass]


def _pack(layer: Layer[Tensor]) -> Layer[sk.PackedWeight]:
    def page(cache: Tensor) -> Tensor:
        return cache.clone().view(-1, PAGE_SIZE, KV_HEADS, HEAD_SIZE)

    pack = partial(sk.pack, format="bf16")
    attention = layer.attention_norm, pack(layer.qkv), pack(layer.out)
    mlp = layer.mlp_norm, pack(layer.gate), pack(layer.up), pack(layer.down)
    return Layer(*attention, *mlp, page(layer.keys), page(layer.values))


def _make_page_table(layer: Layer[sk.PackedWeight]) -> Tensor:
    return torch.arange(len(layer.keys), dtype=torch.int32)[None]


def as_program(library: sk.Library, layers: Sequence[Layer[Tensor]], is_bound: bool) -> Contender:
    """A call that is bound has its arguments read and checked once, and not in each pass."""
    packed = list(map(_pack, layers))
    table = _make_page_table(packed[0])
    columns = ([getattr(layer, field.name) for layer in packed] for field in fields(Layer))
    lists = [[x.data if isinstance(x, sk.PackedWeight) else x for x in own] for own in columns]

    def prepare(chain: Chain) -> Pass:
        inputs = chain.x, chain.positions, chain.frequencies, chain.lengths, table, *lists
        call = library.stack.bind(*inputs) if is_bound else partial(library.stack, *inputs)
        return lambda: call()[0]

    return prepare


def op_by_op(layers: Sequence[Layer[Tensor]]) -> Contender:
    packed = list(map(_pack, layers))
    table = _make_page_table(packed[0])
    normalize = partial(sk.rms_norm, epsilon=EPSILON, round_first=True)

    def run(chain: Chain) -> Tensor:
        x, turn = chain.x, (chain.positions, chain.frequencies)
        for layer in packed:
            qkv = sk.linear(normalize(x, layer.attention_norm), layer.qkv)
            q, k, v = qkv.view(1, chain.rows, -1, HEAD_SIZE).split(HEADS, 2)
            slots = layer.keys, layer.values, table, chain.lengths
            sk.append_kv(sk.rotary(k, *turn), v, *slots)
            x = x + sk.linear(sk.tree_attention(sk.rotary(q, *turn), *slots).flatten(2), layer.out)
            wide = sk.linear(
                normalize(x, layer.mlp_norm), layer.gate, activation="silu", up=layer.up
            )
            x = x + sk.linear(wide, layer.down)
        return x

    return lambda chain: partial(run, chain)


def _run_eager(layers: Sequence[Layer[Tensor]], chain: Chain, x: Tensor, mask: Tensor) -> Tensor:
    angles = chain.positions[..., None] * chain.frequencies
    cos, sin = (f(angles).repeat(1, 1, 2).to(x.dtype) for f in (torch.cos, torch.sin))
    start, end = chain.context, chain.context + chain.rows

    def rotate(heads: Tensor) -> Tensor:
        first, second = heads.chunk(2, -1)
        return heads * cos + torch.cat([-second, first], -1) * sin

    for layer in layers:
        normal = functional.rms_norm(x, (HIDDEN,), layer.attention_norm, EPSILON)
        qkv = functional.linear(normal, layer.qkv).view(1, chain.rows, -1, HEAD_SIZE)
        q, k, v = qkv.transpose(1, 2).split(HEADS, 1)
        layer.keys[:, :, start:end], layer.values[:, :, start:end] = rotate(k), v
        cache = layer.keys[:, :, :end], layer.values[:, :, :end]
        heads = functional.scaled_dot_product_attention(rotate(q), *cache, mask, enable_gqa=True)
        x = x + functional.linear(heads.transpose(1, 2).flatten(2), layer.out)
        normal = functional.rms_norm(x, (HIDDEN,), layer.mlp_norm, EPSILON)
        gate = functional.silu(functional.linear(normal, layer.gate))
        x = x + functional.linear(gate * functional.linear(normal, layer.up), layer.down)
    return x


def in_torch(layers: Sequence[Layer[Tensor]], dtype: torch.dtype) -> Contender:
    """Its caches are contiguous and head by head, and its mask is made beforehand."""

    def convert(tensor: Tensor) -> Tensor:
        laid_out = tensor.transpose(0, 1)[None] if tensor.ndim == 3 else tensor
        return laid_out.to(dtype, copy=True, memory_format=torch.contiguous_format)

    converted = [Layer(*map(convert, vars(layer).values())) for layer in layers]

    def prepare(chain: Chain) -> Pass:
        sees = torch.ones(chain.rows, chain.context + chain.rows, dtype=torch.bool)
        mask = sees.tril(chain.context) if chain.rows > 1 else None
        return partial(_run_eager, converted, chain, chain.x.to(dtype), mask)

    return prepare
