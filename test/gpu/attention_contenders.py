"""One layer's attention by our kernel, by torch's SDPA and by FlashInfer."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention.bias import causal_lower_right

import spec_kernels as sk

QUERY_HEADS, KV_HEADS, HEAD_SIZE, PAGE_SIZE = 32, 8, 128, 16
GROUP = QUERY_HEADS // KV_HEADS
SHAPES = {"1 row": [], "chain of 5": [0, 1, 2, 3], "tree of 16": [i // 3 for i in range(15)]}

Method = Callable[[], torch.Tensor]


class Layer:
    """One call's inputs. Every contender returns [B, rows, Hq, D]."""

    def __init__(self, batch: int, context: int, parents: list[int], memory: str) -> None:
        self.batch, self.rows, self.slots = batch, len(parents) + 1, context + len(parents) + 1
        self.is_chain = parents == list(range(len(parents)))
        self.ids = partial(torch.tensor, dtype=torch.int32, device=memory)
        pages = math.ceil(self.slots / PAGE_SIZE)
        normal = partial(torch.randn, dtype=torch.bfloat16, device=memory)
        self.q = normal(batch, self.rows, QUERY_HEADS, HEAD_SIZE)
        self.k, self.v = normal(2, batch * pages, PAGE_SIZE, KV_HEADS, HEAD_SIZE)
        self.table = torch.randperm(batch * pages, device=memory).int().view(batch, pages)
        self.lens = self.ids([context] * batch)
        self.parents = None if self.is_chain else self.ids([parents] * batch)

        sees = torch.eye(self.rows, dtype=torch.bool)
        for token, parent in enumerate(parents):
            sees[token + 1] |= sees[parent]
        self.mask = torch.nn.functional.pad(sees, (context, 0), value=True).to(memory)

    @property
    def cache_bytes(self) -> int:
        return 2 * self.batch * self.slots * self.k[0, 0].nbytes

    def ours(self) -> torch.Tensor:
        cache = self.k, self.v, self.table, self.lens
        return sk.tree_attention(self.q, *cache, parents=self.parents)

    def _bias(self, repeats: int) -> torch.Tensor | None:
        """Its rows are aligned, or SDPA would copy it."""
        if self.rows == 1:
            return None
        bias = self.q.new_zeros(repeats * self.rows, math.ceil(self.slots / 16) * 16)
        return bias[:, : self.slots].masked_fill_(~self.mask.repeat(repeats, 1), -math.inf)

    def sdpa_forms(self) -> list[Method]:
        """SDPA has no pages, so it gets a contiguous copy of the cache beforehand."""
        k, v = (
            cache[self.table].flatten(1, 2)[:, : self.slots].transpose(1, 2).contiguous()
            for cache in (self.k, self.v)
        )
        by_head = self.q.transpose(1, 2).contiguous()

        def attend(q: torch.Tensor, mask: torch.Tensor | None) -> torch.Tensor:
            output = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, mask, enable_gqa=q.shape[1] != KV_HEADS
            )
            return output.reshape(by_head.shape).transpose(1, 2)

        folded = by_head.view(self.batch, KV_HEADS, -1, HEAD_SIZE)
        forms = [
            partial(attend, folded, self._bias(GROUP)),
            partial(attend, by_head, self._bias(1)),
        ]
        if self.is_chain and self.rows > 1:
            forms.append(partial(attend, by_head, causal_lower_right(self.rows, self.slots)))
        return forms

    def flashinfer(self, backend: str) -> Method:
        """Plans beforehand, as an engine does once for all layers."""
        from flashinfer import BatchPrefillWithPagedKVCacheWrapper

        workspace = self.q.new_zeros(256 << 20, dtype=torch.uint8)
        wrapper = BatchPrefillWithPagedKVCacheWrapper(workspace, "NHD", backend=backend)
        requests = self.ids(range(self.batch + 1))
        wrapper.plan(
            requests * self.rows,
            requests * self.table.shape[1],
            self.table.flatten(),
            self.ids([(self.slots - 1) % PAGE_SIZE + 1] * self.batch),
            QUERY_HEADS,
            KV_HEADS,
            HEAD_SIZE,
            PAGE_SIZE,
            custom_mask=None if self.is_chain else self.mask.flatten().repeat(self.batch),
            causal=self.is_chain and self.rows > 1,
            q_data_type=torch.bfloat16,
        )
        return lambda: wrapper.run(self.q.flatten(0, 1), (self.k, self.v)).view(self.q.shape)


def assert_agree(ours: torch.Tensor, theirs: torch.Tensor) -> None:
    torch.testing.assert_close(ours, theirs, rtol=0.03, atol=0.01)
