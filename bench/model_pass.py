"""One pass of a Llama-shaped model with random weights, on our CPU kernels.

Norms, rotary embeddings and residuals are a host's, and are left out. Without them activations
would drift, so every layer starts from the same hidden states.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import torch
from torch import Tensor

import spec_kernels as sk
from spec_kernels._arrays.pages import allocate_words

PAGE_SIZE = 16
_GREEDY = sk.Sampling(temperature=0)
# Outputs repeat with this period, which makes a billion weights quick to draw.
_PERIOD = 509


@dataclass(frozen=True)
class Sizes:
    """Named as in a `config.json`. The defaults are Llama 3.2 1B's."""

    num_hidden_layers: int = 16
    hidden_size: int = 2048
    intermediate_size: int = 8192
    num_attention_heads: int = 32
    num_key_value_heads: int = 8
    head_dim: int = 64
    vocab_size: int = 128256

    def to_config(self) -> dict[str, object]:
        return {"model_type": "llama", "tie_word_embeddings": True, **asdict(self)}


class _Layer(NamedTuple):
    qkv: sk.PackedWeight
    out: sk.PackedWeight
    gate: sk.PackedWeight
    up: sk.PackedWeight
    down: sk.PackedWeight


def _draw_weight(outputs: int, inputs: int, format: str) -> sk.PackedWeight:
    rows = (torch.randn(_PERIOD, inputs) / math.sqrt(inputs)).bfloat16()
    return sk.pack(rows[torch.arange(outputs) % _PERIOD], format)


def _draw_layer(sizes: Sizes, format: str) -> _Layer:
    hidden, wide = sizes.hidden_size, sizes.intermediate_size
    queries = sizes.num_attention_heads * sizes.head_dim
    return _Layer(
        qkv=_draw_weight(queries + 2 * sizes.num_key_value_heads * sizes.head_dim, hidden, format),
        out=_draw_weight(hidden, queries, format),
        gate=_draw_weight(wide, hidden, format),
        up=_draw_weight(wide, hidden, format),
        down=_draw_weight(hidden, wide, format),
    )


def _draw_cache(sizes: Sizes, pages: int) -> Tensor:
    page = torch.randn(PAGE_SIZE, sizes.num_key_value_heads, sizes.head_dim).bfloat16()
    words = allocate_words((pages, *page.shape[:-1], sizes.head_dim // 2))
    return torch.from_numpy(words).view(torch.bfloat16).copy_(page)


class ModelPass:
    """Holds weights in `format`, and a paged bf16 cache for up to `max_batch` requests."""

    def __init__(
        self,
        sizes: Sizes,
        format: str = "bf16",
        *,
        max_batch: int,
        max_context: int,
        max_depth: int = 8,
    ) -> None:
        self.sizes = sizes
        self._max_batch, self._max_context, self._max_depth = max_batch, max_context, max_depth
        # Each copy has memory of its own, so that no layer finds its weights in a cache.
        layer = _draw_layer(sizes, format)
        self._layers = [copy.deepcopy(layer) for _ in range(sizes.num_hidden_layers)]
        self._head = _draw_weight(sizes.vocab_size, sizes.hidden_size, format)

        pages = max_batch * math.ceil((max_context + max_depth + 1) / PAGE_SIZE)
        self._caches = [
            (_draw_cache(sizes, pages), _draw_cache(sizes, pages)) for _ in self._layers
        ]
        self._page_table = torch.randperm(pages).int().view(max_batch, -1)
        self._hidden = torch.randn(max_batch * (max_depth + 1), sizes.hidden_size).bfloat16()

    def __call__(self, depths: Sequence[int], context: int) -> sk.Acceptance:
        """Verifies a chain of `depths[b]` drafts for each request b, on packed rows.

        The drafts are arbitrary, so only the time means anything. A first call at a greater depth
        may compile.
        """
        batch, depth = len(depths), int(max(depths))
        if batch > self._max_batch or depth > self._max_depth or context > self._max_context:
            raise ValueError(
                f"batch {batch}, depth {depth} and context {context} must be at most "
                f"{self._max_batch}, {self._max_depth} and {self._max_context}"
            )
        offsets = torch.zeros(batch + 1, dtype=torch.int32)
        offsets[1:] = (torch.as_tensor(depths) + 1).cumsum(0)
        lens = torch.full((batch,), context, dtype=torch.int32)
        rows, table = int(offsets[-1]), self._page_table[:batch]
        heads = [self.sizes.num_attention_heads, *2 * [self.sizes.num_key_value_heads]]

        x = hidden = self._hidden[:rows]
        for layer, (keys, values) in zip(self._layers, self._caches, strict=True):
            q, k, v = sk.linear(hidden, layer.qkv).view(rows, sum(heads), -1).split(heads, 1)
            slots = (keys, values, table, lens)
            sk.append_kv(k, v, *slots, row_offsets=offsets, max_drafts=depth)
            x = sk.tree_attention(q, *slots, row_offsets=offsets, max_drafts=depth)
            x = sk.linear(x.view(rows, -1), layer.out)
            x = sk.linear(x, layer.gate, activation="silu", up=layer.up)
            x = sk.linear(x, layer.down)
        return sk.accept(
            x,
            torch.zeros(rows, dtype=torch.int32),
            head=self._head,
            sampling=_GREEDY,
            seeds=lens,
            positions=lens,
            row_offsets=offsets,
            max_drafts=depth,
        )
