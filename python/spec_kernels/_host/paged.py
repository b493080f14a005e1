"""A decoder for accelerated models, on a paged cache. It never waits for a GPU."""

import copy
import itertools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from spec_kernels._arrays import Array
from spec_kernels._commit import commit_kv
from spec_kernels._host.families import Family, attention_options, can_fuse
from spec_kernels._host.models import (
    cache_keyword,
    decoder_config,
    position_limit,
    text_model,
    vocabulary_size,
)
from spec_kernels._host.paged_pass import Heads, LayerCache, PagedPass, Slots
from spec_kernels._host.protocol import Level, Rows
from spec_kernels._host.recurrent import DeltaPass, DeltaPrefill, RecurrentCache
from spec_kernels._host.rotary import RotaryTables
from spec_kernels._tree import Tree

_PAGE_SIZE = 64
# A prompt goes through the layers in chunks. Attention takes each as a batch of short chains.
_CHUNK_ROWS, _CHAIN_ROWS = 512, 32
_KEPT_PASSES = 64


class PagedDecoder:
    """Calls the model's layers itself, which spares it the masks that the model would make.

    In place of tokens it also takes their embeddings, which have one more dimension.
    """

    verifies_trees = True

    def __init__(
        self, model: Any, family: Family, lengths: Sequence[int], max_drafts: int, hidden: bool
    ) -> None:
        self._device, self._family, self._keeps_hidden = model.device, family, hidden
        capacities = [length + max_drafts + 1 for length in lengths]
        self._last_token = vocabulary_size(model) - 1
        self._last_position = int(min(max(capacities, default=1), position_limit(model))) - 1
        is_rotary = not family.learned_positions
        self._rotary = RotaryTables(model, family, self._last_position + 1) if is_rotary else None
        queries = decoder_config(model).num_attention_heads
        self._heads = Heads(
            queries, family.gates_attention, self._rotary.size if self._rotary else 0
        )
        self._allocate_cache(model, family, capacities)
        nets = family.delta_nets_of(model)
        self._states = (
            RecurrentCache(nets, len(lengths), max_drafts + 1, self._keys) if nets else None
        )
        self._take_layers(model)

    def _take_layers(self, model: Any) -> None:
        family, base = self._family, text_model(model)
        self._embed = getattr(base, family.embedding)
        self._learned: Any = family.learned_positions and getattr(base, family.learned_positions)
        self._layers = family.layers_of(model)
        self._norm = getattr(base, family.final_norm)
        self._project = model.lm_head
        self._cap = getattr(model.config, "final_logit_softcapping", None)
        is_plain = self._cap is None and can_fuse(model, "lm_head")
        self.head = model.lm_head.projection.packed if is_plain else None
        self.head_bias = model.lm_head.projection.bias if is_plain else None
        self._passes: dict[tuple[object, ...], PagedPass] = {}

    def on_same_cache(self, model: Any) -> "PagedDecoder":
        """`model` must have this one's shapes and types."""
        twin = copy.copy(self)
        twin._take_layers(model)
        return twin

    def _allocate_cache(self, model: Any, family: Family, capacities: list[int]) -> None:
        counts = [-(-capacity // _PAGE_SIZE) for capacity in capacities]
        self._capacities = capacities
        firsts = [0, *itertools.accumulate(counts)]
        columns = range(max(counts, default=1))
        table = [
            [first + page if page < count else -1 for page in columns]
            for first, count in zip(firsts, counts, strict=False)
        ]
        self._page_table = torch.tensor(table, dtype=torch.int32, device=self._device)

        attentions = family.attentions_of(model)
        kv_heads = getattr(decoder_config(model), "num_key_value_heads", self._heads.queries)
        # A head's keys lie together on a page, which a CPU streams faster.
        shape = (2, len(attentions), firsts[-1], kv_heads, _PAGE_SIZE, attentions[0].head_dim)
        stored = torch.empty(shape, dtype=model.dtype, device=self._device)
        self._keys, self._values = stored.transpose(3, 4)
        self._caches = [
            LayerCache(keys, values, attention_options(model, family, attention))
            for keys, values, attention in zip(self._keys, self._values, attentions, strict=True)
        ]

    def _make_ids(self, *shape: int) -> Array:
        return torch.empty(shape, dtype=torch.int32, device=self._device)

    def _find_pass(
        self, key: tuple[object, ...], rows: tuple[int, ...], make_slots: Callable[[], Slots]
    ) -> PagedPass:
        """A graph that has captured a pass needs its buffers, so on a GPU all are kept."""
        step = self._passes.pop(key, None)
        self._passes[key] = step or PagedPass(self._caches, self._heads, rows, make_slots())
        if len(self._passes) > _KEPT_PASSES and self._device.type == "cpu":
            del self._passes[next(iter(self._passes))]
        return self._passes[key]

    def _look_up(self, tokens: Array) -> Array:
        return self._embed(tokens.clamp(0, self._last_token))

    def _forward(self, step: PagedPass, tokens: Array, positions: Array) -> Array:
        positions, cache = positions.clamp(0, self._last_position), {cache_keyword(): step}
        hidden = tokens[None] if tokens.is_floating_point() else self._look_up(tokens[None])
        if self._rotary:
            for layer, rotation in zip(self._layers, self._rotary.look_up(positions), strict=True):
                hidden = layer(hidden, **cache, position_embeddings=rotation)
        else:
            hidden = hidden + self._learned(positions)
            for layer in self._layers:
                hidden = layer(hidden, **cache)
        return self._norm(hidden)[0]

    def _prefill_chunk(self, sequence: int, start: int, tokens: Array) -> Array:
        count = len(tokens)
        chains = -(-count // _CHAIN_ROWS)

        def make_slots() -> Slots:
            offsets = torch.arange(chains + 1, dtype=torch.int32, device=self._device)
            offsets = (offsets * _CHAIN_ROWS).clamp(max=count)
            table, lengths = self._make_ids(self._page_table.shape[1]), self._make_ids(chains)
            return Slots(table.expand(chains, -1), lengths, lengths, offsets, _CHAIN_ROWS - 1)

        step = self._find_pass(("prefill", count), (count,), make_slots)
        step.slots.page_table[0] = self._page_table[sequence]
        torch.add(step.slots.row_offsets[:-1], start, out=step.slots.context_lens)
        if self._states:
            step.delta = DeltaPrefill(self._states.layers, count, sequence)
        positions = torch.arange(start, start + count, device=self._device)
        return self._forward(step, tokens, positions)

    def prefill(self, sequence: int, tokens: Array) -> Array:
        if len(tokens) > self._capacities[sequence]:
            raise ValueError(f"the cache of sequence {sequence} cannot hold {len(tokens)} tokens")
        if self._states:
            self._states.restart(sequence, len(tokens))
        kept = [self._keys.new_empty(0, self._embed.embedding_dim)]
        for start in range(0, len(tokens), _CHUNK_ROWS):
            hidden = self._prefill_chunk(sequence, start, tokens[start : start + _CHUNK_ROWS])
            if self._keeps_hidden:
                kept.append(hidden)
        # A workspace grows with the rows, and these will not come again.
        self._passes = {key: p for key, p in self._passes.items() if key[0] != "prefill"}
        return torch.cat(kept) if self._keeps_hidden else None

    def _place_parents(self, parents: Any, batch: int, packed_rows: int | None) -> Any:
        """Returns a `Tree` or None as it is, and others as a [B, N] or [T] tensor."""
        if parents is None or isinstance(parents, Tree):
            return parents
        parents = torch.as_tensor(parents, device=self._device)
        is_shared = parents.ndim == 1 and len(parents) != packed_rows
        return parents.expand(batch, -1) if is_shared else parents

    def _run(self, step: PagedPass, parents: Any, tokens: Array, positions: Array) -> Array:
        if isinstance(parents, torch.Tensor):
            step.slots.parents.copy_(parents)
        if self._states:
            self._states.aim(step.delta, step.slots.context_lens)
        return self._forward(step, tokens, positions)

    def _make_parents(self, parents: Any) -> Any:
        return self._make_ids(*parents.shape) if isinstance(parents, torch.Tensor) else parents

    def _add_delta(self, step: PagedPass, rows: tuple[int, ...], **options: Any) -> None:
        if self._states and not hasattr(step, "delta"):
            slots = step.slots
            options |= {"row_offsets": slots.row_offsets, "max_drafts": slots.max_drafts}
            options |= {"parents": slots.parents, "pending": torch.empty_like(slots.context_lens)}
            step.delta = DeltaPass(self._states.layers, rows, **options)

    def run(self, rows: Rows) -> Array:
        if self._states and rows.are_contexts_final:
            self._states.settle(rows.context_lens)
        batch, count = len(self._capacities), len(rows.tokens)
        parents = self._place_parents(rows.parents, batch, count)

        def make_slots() -> Slots:
            lengths, offsets = self._make_ids(batch), self._make_ids(batch + 1)
            links = self._make_parents(parents)
            return Slots(self._page_table, lengths, lengths, offsets, rows.max_drafts, links)

        key = ("rows", count, rows.max_drafts, getattr(parents, "shape", parents))
        step = self._find_pass(key, (count,), make_slots)
        step.slots.context_lens.copy_(rows.context_lens)
        step.slots.row_offsets.copy_(rows.row_offsets)
        self._add_delta(step, (count,))
        return self._run(step, parents, rows.tokens, rows.positions)

    def run_level(self, level: Level) -> Array:
        batch, width = level.positions.shape
        parents = self._place_parents(level.parents, batch, None)
        drafts = len(parents.parents) if isinstance(parents, Tree) else parents.shape[1]

        def make_slots() -> Slots:
            table = self._make_ids(batch, self._page_table.shape[1])
            contexts, first_slots = self._make_ids(batch), self._make_ids(batch)
            return Slots(table, contexts, first_slots, parents=self._make_parents(parents))

        key = ("level", batch, width, getattr(parents, "shape", parents))
        step = self._find_pass(key, (batch, width), make_slots)
        torch.index_select(self._page_table, 0, level.sequences, out=step.slots.page_table)
        step.slots.context_lens.copy_(level.context_lens)
        step.slots.first_slots.copy_(level.context_lens + (drafts + 1 - width))
        if self._states:
            self._add_delta(step, (batch, width), state_ids=self._make_ids(batch))
            step.delta.options["state_ids"].copy_(level.sequences)
        return self._run(step, parents, level.tokens.flatten(0, 1), level.positions.flatten())

    def logits(self, outputs: Array) -> Array:
        logits = self._project(outputs)
        return logits if self._cap is None else logits.div_(self._cap).tanh_().mul_(self._cap)

    def hidden_states(self, outputs: Array) -> Array:
        return outputs

    def commit(self, rows: Rows, path: Array, counts: Array) -> None:
        if rows.parents is not None:
            cache = (self._keys, self._values, self._page_table, rows.context_lens)
            commit_kv(*cache, path, counts=counts)
        if self._states:
            self._states.commit(rows.context_lens, path, counts)

    def forgetting(self) -> AbstractContextManager[None]:
        return self._states.forgetting() if self._states else nullcontext()
