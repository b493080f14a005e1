"""A decoder whose pass is one compiled program, on a paged cache. It never waits for a GPU."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.hooks import RemovableHandle

from spec_kernels._arrays import HostArray
from spec_kernels._models.bound_passes import BoundPasses
from spec_kernels._models.fallback import explain_uncompiled
from spec_kernels._models.paged_cache import PagedCache
from spec_kernels._models.program import PROMPT_CHAIN, Program
from spec_kernels._models.protocol import Level, Rows
from spec_kernels._models.recurrent import RecurrentCache
from spec_kernels._ops.linear import linear
from spec_kernels._support.limits import MAX_DRAFTS

_CHUNK_ROWS = 512
"""A prompt goes through the layers in chunks."""


class CompiledDecoder:
    """`rope_length` is that of a text whose rotary frequencies all sequences get."""

    verifies_trees = True

    def __init__(
        self,
        model: Any,
        lengths: Sequence[int],
        max_drafts: int,
        hidden: bool = False,
        rope_length: int = 1,
    ) -> None:
        self._like = torch.empty(0, dtype=model.dtype, device=model.device)
        self._max_lengths, self._keeps_hidden = list(lengths), hidden
        self._rope_length = rope_length
        program = Program(model, rope_length)
        self._cache = PagedCache(program.manifest, self._like, lengths, max_drafts)
        self._states = RecurrentCache.allocate(
            program.manifest, self._like, len(lengths), max_drafts + 1
        )
        self._take(model, program)

    def _take(self, model: Any, program: Program) -> None:
        self._model, self._program, self._hooks_made = model, program, RemovableHandle.next_id
        self._passes = BoundPasses(program, self._cache, self._states)
        self.head = program.weights["head"] if program.manifest.head_is_linear else None

    def on_same_cache(self, model: Any) -> "CompiledDecoder":
        """`model` must have this one's shapes and types."""
        twin = copy.copy(self)
        twin._take(model, Program(model, self._rope_length))
        return twin

    def reserve(self, lengths: HostArray) -> None:
        self._cache.reserve(lengths)

    def find_room(self, lengths: HostArray) -> HostArray:
        return np.full_like(lengths, MAX_DRAFTS)

    def prepare(self, layout: str, drafts: int) -> None:
        self._program.load("layers", layout, drafts)

    def _check_no_new_hook(self) -> None:
        """A callback may add one between passes. torch counts all hooks that are made."""
        if self._hooks_made != RemovableHandle.next_id:
            self._hooks_made = RemovableHandle.next_id
            if reason := explain_uncompiled(self._model):
                raise RuntimeError(f"the model was changed during generation: {reason}")

    def _count(self, start: int, stop: int, step: int = 1) -> torch.Tensor:
        return torch.arange(start, stop, step, dtype=torch.int32, device=self._like.device)

    def _read_prompt(self, sequence: int, rows: dict[str, torch.Tensor]) -> torch.Tensor:
        """`rows` has the tokens, and whatever else a pass takes for each."""
        if (length := len(rows["tokens"])) > self._max_lengths[sequence]:
            raise ValueError(f"the cache of sequence {sequence} cannot hold {length} tokens")
        self.reserve(length * (np.arange(len(self._max_lengths)) == sequence))
        # A state must be committed before the next chain can follow it.
        states = self._states and self._states.restart(sequence, PROMPT_CHAIN)
        size = PROMPT_CHAIN if states else _CHUNK_ROWS
        passes, kept = BoundPasses(self._program, self._cache, states), []
        for start in range(0, length, size):
            stop = min(start + size, length)
            contexts = self._count(start, stop, PROMPT_CHAIN)
            offsets = self._count(0, stop - start + PROMPT_CHAIN, PROMPT_CHAIN)
            step = {name: values[start:stop] for name, values in rows.items()} | {
                "positions": self._count(start, stop),
                "context_lens": contexts,
                "row_offsets": offsets.clamp(max=stop - start),
                "page_table": self._cache.page_table[sequence].expand(len(contexts), -1),
            }
            step |= {"pending": states.count_pending(contexts)} if states else {}
            hidden = passes.run("chains", PROMPT_CHAIN - 1, step)
            if states:
                states.settle(step["positions"][-1:] + 1)
            if self._keeps_hidden:
                kept.append(hidden.clone())
        if not self._keeps_hidden:
            return None
        return torch.cat([self._like.view(0, self._program.weights["head"].shape[1]), *kept])

    def prefill(self, sequence: int, tokens: torch.Tensor) -> torch.Tensor:
        return self._read_prompt(sequence, {"tokens": tokens})

    def start(self, prompts: list[list[int]]) -> list[torch.Tensor]:
        self.reserve(np.array([len(prompt) for prompt in prompts]))
        heads = (self._like.new_tensor(own[:-1], dtype=torch.int32) for own in prompts)
        return [self.prefill(sequence, tokens) for sequence, tokens in enumerate(heads)]

    def _run(self, layout: str, drafts: int, step: dict[str, Any]) -> torch.Tensor:
        self._check_no_new_hook()
        given = {name: tensor for name, tensor in step.items() if tensor is not None}
        return self._passes.run(layout, drafts, given).clone()

    def run(self, rows: Rows) -> torch.Tensor:
        contexts = rows.context_lens
        step = {
            "tokens": rows.tokens,
            "positions": rows.positions,
            "context_lens": contexts,
            "row_offsets": rows.row_offsets,
            "hidden": rows.hidden,
        }
        if self._states:
            if rows.are_contexts_final:
                self._states.settle(contexts)
            step["pending"] = self._states.count_pending(contexts)
        if rows.parents is None:
            return self._run("chains", rows.max_drafts, step)
        step["parents"] = rows.parents.expand(len(contexts), -1)
        return self._run("trees", rows.max_drafts, step)

    def run_level(self, level: Level) -> torch.Tensor:
        (batch, width), drafts = level.positions.shape, level.parents.shape[-1]
        step = {
            "tokens": level.tokens.flatten(),
            "positions": level.positions,
            "context_lens": level.context_lens,
            "first_slots": level.context_lens + (drafts + 1 - width),
            "page_table": self._cache.page_table.index_select(0, level.sequences),
            "parents": level.parents.expand(batch, -1),
            "hidden": None if level.hidden is None else level.hidden.flatten(0, 1),
        }
        if self._states:
            pending = self._states.count_pending(level.context_lens, level.sequences)
            step |= {"pending": pending, "state_ids": level.sequences}
        return self._run("levels", drafts, step)

    def logits(self, outputs: torch.Tensor) -> torch.Tensor:
        return linear(outputs, self.head) if self.head else self._program.apply_head(outputs)

    def hidden_states(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs

    def commit(self, rows: Rows, path: torch.Tensor, counts: torch.Tensor) -> None:
        if rows.parents is not None:
            self._cache.commit(rows.context_lens, path, counts)
        if self._states:
            self._states.commit(rows.context_lens, path, counts)
