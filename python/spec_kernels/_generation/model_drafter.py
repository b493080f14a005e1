"""Drafts chains and trees with a language model."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.buffers import Buffers, Packing, offsets_of
from spec_kernels._generation.draft_cache import DraftCache
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.sampler import Sampler, last_layer, list_row_counts
from spec_kernels._generation.sources import Advance, Proposal, Source
from spec_kernels._models import Level, Rows, verifies_trees, vocabulary_size
from spec_kernels._ops.draft import draft, draft_siblings, draft_top_k


@dataclass(eq=False)
class Pass:
    """One pass of the draft model, over the A sequences that draft a level."""

    rows: Rows
    """After the first pass, its tokens are still to be drawn."""
    sequences: Tensor
    """[A]"""
    offsets: Tensor
    """[B+1], for one row a sequence."""
    spread: Tensor
    """[B]: each sequence's place among the A. Those that sit out borrow a place."""
    last_rows: Tensor
    """[A], or None if each sequence has one row."""


class ModelSource(Source):
    def __init__(
        self, job: Job, batch: Batch, sampler: Sampler, buffers: Buffers, cache: DraftCache
    ) -> None:
        import torch

        self._batch, self._sampler, self._buffers = batch, sampler, buffers
        self._draft, self._shape, self._drafting = job.draft, job.shape, job.drafting
        self.cache = cache
        self._levels = [job.shape.parents_at(depth) for depth in range(job.shape.depth)]
        self._depths = np.zeros(batch.size, np.int32)
        self.vocabulary: dict[str, Any] = {}
        """What `accept` must be told too, if it reads this model's logits."""
        if vocabulary_size(job.draft) != vocabulary_size(job.model):
            self.vocabulary["vocab_size"] = vocabulary_size(job.model)
        self._is_shorter = vocabulary_size(job.draft) < vocabulary_size(job.model)
        self._options = sampler.options | self.vocabulary

        # Leaves never pass through the draft model, so its tree has the other rows alone.
        inner = [row for level in self._levels for row in level]
        links = [inner.index(job.shape.parents[row - 1]) for row in inner[1:]]
        self._inner = torch.tensor(links, dtype=torch.int32, device=job.model.device)

    def limit(self, depths: HostArray) -> HostArray:
        return np.minimum(depths, self.cache.find_room())

    def make_blank_logits(self, rows: int) -> Tensor:
        import torch

        draft = self._draft
        return torch.zeros(rows, vocabulary_size(draft), dtype=draft.dtype, device=draft.device)

    def rehearse(self) -> None:
        """A drafter that runs its own forward method compiles when it first drafts."""
        if not verifies_trees(self._draft) or not (decoder := self.cache.decoder).verifies_trees:
            return
        decoder.prepare("chains", 0)
        for depth in range(1, self._shape.depth) if self._shape.tree else ():
            decoder.prepare("levels", self._count_inner(depth))
        like, size = self.make_blank_logits(0), self._draft.get_input_embeddings().embedding_dim
        history = self._sampler.history
        offsets = self._inner.new_zeros(self._batch.size + 1)
        for count in list_row_counts(like, self._batch.size * max(map(len, self._levels))):
            outputs = like.new_zeros(count, size)
            if self._drafting == "coupled" and not self._shape.tree:
                self._draw_coupled(offsets.new_zeros(count), offsets, 0, outputs, history)
            else:
                decoder.logits(outputs)
        if self._drafting != "coupled" or self._shape.tree:
            for row in (row for level in self._levels for row in level):
                self._draw_children(row, self.make_blank_logits(self._batch.size), history)

    def _count_inner(self, depth: int) -> int:
        """Returns how many drafts down to a depth have children."""
        return sum(map(len, self._levels[1 : depth + 1]))

    def plan(self, depths: HostArray) -> Callable[[], Proposal]:
        self._depths = depths
        first = self.cache.catch_up(depths > 0, self._buffers)
        passes = [self._describe(depths > 0, *first)]
        passes += [self._plan_level(depths, depth) for depth in range(1, depths.max())]
        return functools.partial(self._propose, passes)

    def _describe(self, is_drafting: HostArray, rows: Rows, packing: Packing | None) -> Pass:
        put, offsets = self._buffers.put, offsets_of(is_drafting)
        last_rows = None
        if packing is not None and len(packing.rows) > offsets[-1]:
            last_rows = put(packing.offsets[1:][is_drafting] - 1)
        spread = put(np.minimum(offsets[:-1], offsets[-1] - 1))
        return Pass(rows, put(is_drafting.nonzero()[0]), put(offsets), spread, last_rows)

    def _plan_level(self, depths: HostArray, depth: int) -> Pass:
        put, is_drafting, width = self._buffers.put, depths > depth, len(self._levels[depth])
        before_root = self._batch.texts.lengths - 1
        positions = before_root[is_drafting] + depth
        self.cache.count_pass(positions.repeat(width), positions)
        if self._shape.tree:
            grid = put(positions[:, None].repeat(width, 1))
            rows = Rows(None, grid, None, put(before_root[is_drafting]), 0)
        else:
            contexts = put(np.where(is_drafting, before_root + depth, 0))
            rows = Rows(None, put(positions), put(offsets_of(is_drafting)), contexts, 0)
        return self._describe(is_drafting, rows, None)

    def _find_hidden(self, step: Pass, depth: int, before: Pass, outputs: Tensor) -> Tensor:
        """Returns a level's `hidden`, given the outputs of the pass before. A model needs none."""

    def _run(self, step: Pass, depth: int, tokens: list[Tensor], hidden: Tensor) -> Tensor:
        """Returns the outputs for the rows of a depth that have children."""
        import torch

        decoder, rows, parents = self.cache.decoder, step.rows, self._levels[depth]
        if not depth:
            outputs = decoder.run(rows)
            return outputs if step.last_rows is None else outputs.index_select(0, step.last_rows)
        if not self._shape.tree:
            own = tokens[-1].index_select(0, step.sequences)
            return decoder.run(replace(rows, tokens=own, hidden=hidden))
        own = torch.stack([tokens[row - 1] for row in parents], 1).index_select(0, step.sequences)
        so_far = self._inner[: self._count_inner(depth)]
        level = Level(step.sequences, own, rows.positions, rows.context_lens, so_far, hidden)
        return decoder.run_level(level)

    def _find_history(self, row: int, tokens: list[Tensor]) -> Tensor:
        import torch

        if not self._sampler.has_penalties:
            return None
        path = [tokens[own - 1][:, None] for own in self._shape.path_to(row)]
        return torch.cat([self._sampler.history, *path], 1)

    def _draw_coupled(
        self, roots: Tensor, offsets: Tensor, depth: int, outputs: Tensor, history: Tensor
    ) -> Tensor:
        """Draws with the noise that the target will use at this position, so they often agree."""
        logits, head = last_layer(self.cache.decoder, outputs)
        options = head | ({} if self._is_shorter else self.vocabulary)
        if depth:
            options["positions"] = self._sampler.positions + depth
        # A root's token is not read.
        found = self._sampler.accept(logits, roots, offsets, 0, history=history, **options)
        return found.tokens

    def _draw_children(self, row: int, logits: Tensor, history: Tensor) -> Tensor:
        """Returns [B, K] for the most children that any row has, so that one kernel serves."""
        count, options = max(self._shape.children), self._options | {"history": history}
        if self._drafting != "sampled":
            return draft_top_k(logits, count, **_without(options, "seeds")).tokens
        options |= {"positions": self._sampler.positions, "slot": self._shape.parents.index(row)}
        if not self._shape.tree:
            return draft(logits, **options)[:, None]
        return draft_siblings(logits, self._shape.children[row], False, **options)

    def _propose(self, passes: list[Pass]) -> Proposal:
        import torch

        tokens: list[Tensor] = []
        laws: dict[int, Tensor] = {}
        outputs: Tensor | None = None
        for depth, step in enumerate(passes):
            hidden = self._find_hidden(step, depth, passes[depth - 1], outputs) if depth else None
            outputs, parents = self._run(step, depth, tokens, hidden), self._levels[depth]
            if self._drafting == "coupled" and not self._shape.tree:
                history = self._find_history(depth, tokens)
                drawn = self._draw_coupled(step.sequences, step.offsets, depth, outputs, history)
                tokens.append(drawn[:, 0])
                continue
            logits = self.cache.decoder.logits(outputs).unflatten(0, (-1, len(parents)))
            if len(logits) < self._batch.size:
                logits = logits.index_select(0, step.spread)
            for row, own in zip(parents, logits.unbind(1), strict=True):
                children = self._draw_children(row, own, self._find_history(row, tokens))
                tokens += children.unbind(1)[: self._shape.children[row]]
                laws[row] = own
        if self._drafting != "sampled":
            return Proposal(torch.stack(tokens, 1))
        # The law of a leaf is not read.
        every_row = [laws.get(row, laws[0]) for row in range(len(tokens) + 1)]
        return Proposal(torch.stack(tokens, 1), torch.stack(every_row, 1))

    def advance(self, advances: list[Advance], hidden: Tensor) -> None:
        if not self._shape.tree:
            for sequence, tokens, _ in advances:
                # The chain's last draft never passed through the model.
                if (depth := self._depths[sequence]) > 0:
                    self.cache.keep(sequence, max(0, min(len(tokens), depth) - 1))
        self._depths = np.zeros_like(self._depths)


def _without(options: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key != name}
