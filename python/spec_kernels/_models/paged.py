"""A decoder for accelerated models, on a paged cache. It never waits for a GPU."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.hooks import RemovableHandle

from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays import HostArray
from spec_kernels._models.fallback import explain_unpaged
from spec_kernels._models.families import Family
from spec_kernels._models.models import cache_keyword, position_limit, text_model, vocabulary_size
from spec_kernels._models.modules import CHECKED, FusedMlp, is_packed
from spec_kernels._models.paged_cache import PagedCache
from spec_kernels._models.paged_pass import Heads, PagedPass, Slots
from spec_kernels._models.protocol import Level, Rows
from spec_kernels._models.recurrent import DeltaPass, DeltaPrefill, RecurrentCache
from spec_kernels._models.rotary import RotaryTables
from spec_kernels._ops.commit import commit_kv
from spec_kernels._support.limits import MAX_DRAFTS

# A prompt goes through the layers in chunks. Attention takes each as a batch of short chains.
_CHUNK_ROWS, _CHAIN_ROWS = 512, 32


class PagedDecoder:
    """Calls the model's layers itself, which spares it the masks that the model would make.

    In place of tokens it also takes their embeddings, which have one more dimension.
    """

    verifies_trees = True

    def __init__(
        self, model: Any, family: Family, lengths: Sequence[int], max_drafts: int, hidden: bool
    ) -> None:
        self._device, self._family, self._keeps_hidden = model.device, family, hidden
        self._max_lengths, self._limit = list(lengths), position_limit(model)
        self._last_token = vocabulary_size(model) - 1
        self._rotary = None if family.learned_positions else RotaryTables(model, family)
        rotated = self._rotary.size if self._rotary else 0
        heads = Heads(family.count_heads(model)[0], family.gates_attention, rotated)
        self._cache = PagedCache(model, family, heads, lengths, max_drafts)
        self.reserve(np.zeros(len(lengths), np.int32))
        nets = family.delta_nets_of(model)
        self._states = (
            RecurrentCache(nets, len(lengths), max_drafts + 1, self._cache.keys) if nets else None
        )
        self._take_layers(model)

    def _take_layers(self, model: Any) -> None:
        family, base = self._family, text_model(model)
        self._embed = getattr(base, family.embedding)
        self._learned: Any = family.learned_positions and getattr(base, family.learned_positions)
        self._model, self._layers = model, family.layers_of(model)
        mlps = (mlp for mlp in family.mlps_of(model) if isinstance(mlp, FusedMlp))
        self._mlps = {mlp for mlp in mlps if mlp.applies()}
        self._hooks_made = RemovableHandle.next_id
        self._norm = getattr(base, family.final_norm)
        self._project = model.lm_head
        self._cap = model.config.final_logit_softcapping if family.caps_logits else None
        is_plain = self._cap is None and is_packed(model.lm_head) and not model.lm_head.skipped
        self.head = model.lm_head.projection.packed if is_plain else None
        self.head_bias = model.lm_head.bias if is_plain else None

    def on_same_cache(self, model: Any) -> "PagedDecoder":
        """`model` must have this one's shapes and types."""
        twin = copy.copy(self)
        twin._take_layers(model)
        return twin

    def reserve(self, lengths: HostArray) -> None:
        self._cache.reserve(lengths)
        if self._rotary:
            self._rotary.reserve(self._cache.capacity)

    def find_room(self, lengths: HostArray) -> HostArray:
        return np.full_like(lengths, MAX_DRAFTS)

    def _make_ids(self, *shape: int) -> torch.Tensor:
        return torch.empty(shape, dtype=torch.int32, device=self._device)

    def _look_up(self, tokens: torch.Tensor) -> torch.Tensor:
        return self._embed(tokens.clamp(0, self._last_token))

    def _check_no_new_hook(self) -> None:
        """A callback may add one between passes. torch counts all hooks that are made."""
        if self._hooks_made != RemovableHandle.next_id:
            self._hooks_made = RemovableHandle.next_id
            if reason := explain_unpaged(self._model):
                raise RuntimeError(f"the model was changed during generation: {reason}")

    def _forward(
        self, step: PagedPass, tokens: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        self._check_no_new_hook()
        token = CHECKED.set(self._mlps)
        try:
            return self._run_layers(step, tokens, positions)
        finally:
            CHECKED.reset(token)

    def _run_layers(
        self, step: PagedPass, tokens: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
        positions = positions.clamp(0, int(min(self._cache.capacity, self._limit)) - 1)
        cache = {cache_keyword(): step}
        hidden = tokens[None] if tokens.is_floating_point() else self._look_up(tokens[None])
        if self._rotary:
            for layer, rotation in zip(self._layers, self._rotary.look_up(positions), strict=True):
                hidden = layer(hidden, **cache, position_embeddings=rotation)
        else:
            hidden = hidden + self._learned(positions)
            for layer in self._layers:
                hidden = layer(hidden, **cache)
        return self._norm(hidden)[0]

    def _make_chunk_pass(self, sequence: int, count: int) -> PagedPass:
        chains = -(-count // _CHAIN_ROWS)
        offsets = torch.arange(chains + 1, dtype=torch.int32, device=self._device)
        offsets = (offsets * _CHAIN_ROWS).clamp(max=count)
        table, lengths = self._cache.page_table[sequence].expand(chains, -1), self._make_ids(chains)
        slots = Slots(table, lengths, lengths, offsets, _CHAIN_ROWS - 1)
        step = self._cache.make_pass((count,), slots)
        if self._states:
            step.delta = DeltaPrefill(self._states.layers, count, sequence)
        return step

    def prefill(self, sequence: int, tokens: torch.Tensor) -> torch.Tensor:
        if len(tokens) > self._max_lengths[sequence]:
            raise ValueError(f"the cache of sequence {sequence} cannot hold {len(tokens)} tokens")
        self.reserve(len(tokens) * (np.arange(len(self._max_lengths)) == sequence))
        if self._states:
            self._states.restart(sequence, len(tokens))
        kept, step = [self._cache.keys.new_empty(0, self._embed.embedding_dim)], None
        for start in range(0, len(tokens), _CHUNK_ROWS):
            chunk = tokens[start : start + _CHUNK_ROWS]
            if step is None or step.rows != len(chunk):
                step = self._make_chunk_pass(sequence, len(chunk))
            torch.add(step.slots.row_offsets[:-1], start, out=step.slots.context_lens)
            positions = torch.arange(start, start + len(chunk), device=self._device)
            hidden = self._forward(step, chunk, positions)
            if self._keeps_hidden:
                kept.append(hidden)
        return torch.cat(kept) if self._keeps_hidden else None

    def start(self, prompts: list[list[int]]) -> list[torch.Tensor]:
        self.reserve(np.array([len(prompt) for prompt in prompts]))
        heads = (torch.tensor(own[:-1], dtype=torch.int32, device=self._device) for own in prompts)
        return [self.prefill(sequence, tokens) for sequence, tokens in enumerate(heads)]

    def _place_parents(self, parents: Any, batch: int, packed_rows: int | None) -> Any:
        """Returns a `Tree` or None as it is, and others as a [B, N] or [T] tensor."""
        if parents is None or isinstance(parents, Tree):
            return parents
        parents = torch.as_tensor(parents, device=self._device)
        is_shared = parents.ndim == 1 and len(parents) != packed_rows
        return parents.expand(batch, -1) if is_shared else parents

    def _run(
        self, step: PagedPass, parents: Any, tokens: torch.Tensor, positions: torch.Tensor
    ) -> torch.Tensor:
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

    def run(self, rows: Rows) -> torch.Tensor:
        if self._states and rows.are_contexts_final:
            self._states.settle(rows.context_lens)
        batch, count = len(self._max_lengths), len(rows.tokens)
        parents = self._place_parents(rows.parents, batch, count)

        def make_slots() -> Slots:
            lengths, offsets = self._make_ids(batch), self._make_ids(batch + 1)
            links = self._make_parents(parents)
            return Slots(self._cache.page_table, lengths, lengths, offsets, rows.max_drafts, links)

        key = ("rows", count, rows.max_drafts, getattr(parents, "shape", parents))
        step = self._cache.find_pass(key, (count,), make_slots)
        step.slots.context_lens.copy_(rows.context_lens)
        step.slots.row_offsets.copy_(rows.row_offsets)
        self._add_delta(step, (count,))
        return self._run(step, parents, rows.tokens, rows.positions)

    def run_level(self, level: Level) -> torch.Tensor:
        batch, width = level.positions.shape
        parents = self._place_parents(level.parents, batch, None)
        drafts = len(parents.parents) if isinstance(parents, Tree) else parents.shape[1]

        def make_slots() -> Slots:
            table = self._make_ids(batch, self._cache.page_table.shape[1])
            contexts, first_slots = self._make_ids(batch), self._make_ids(batch)
            return Slots(table, contexts, first_slots, parents=self._make_parents(parents))

        key = ("level", batch, width, getattr(parents, "shape", parents))
        step = self._cache.find_pass(key, (batch, width), make_slots)
        torch.index_select(self._cache.page_table, 0, level.sequences, out=step.slots.page_table)
        step.slots.context_lens.copy_(level.context_lens)
        step.slots.first_slots.copy_(level.context_lens + (drafts + 1 - width))
        if self._states:
            self._add_delta(step, (batch, width), state_ids=self._make_ids(batch))
            step.delta.options["state_ids"].copy_(level.sequences)
        return self._run(step, parents, level.tokens.flatten(0, 1), level.positions.flatten())

    def logits(self, outputs: torch.Tensor) -> torch.Tensor:
        logits = self._project(outputs)
        return logits if self._cap is None else logits.div_(self._cap).tanh_().mul_(self._cap)

    def hidden_states(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs

    def commit(self, rows: Rows, path: torch.Tensor, counts: torch.Tensor) -> None:
        if rows.parents is not None:
            cache = (
                self._cache.keys,
                self._cache.values,
                self._cache.page_table,
                rows.context_lens,
            )
            commit_kv(*cache, path, counts=counts)
        if self._states:
            self._states.commit(rows.context_lens, path, counts)
