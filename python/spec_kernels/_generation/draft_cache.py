"""A draft model's cache, which catches up with a sequence only when that is to be drafted."""

import functools
from collections.abc import Callable

import numpy as np

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._generation.buffers import Buffers, Packing
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.statistics import Meter
from spec_kernels._models import Decoder, Rows, make_decoder, pass_cost, position_limit

# The most rows that a sequence has in a pass. Each compiles an attention kernel.
_WIDTHS = (1, 2, 8, 32)
_FEW, _MOST = _WIDTHS[-2:]


class DraftCache:
    """`shared` is a decoder on the target's own cache, which is never behind, or None."""

    first_token = 0
    """Where the draft model starts to read a sequence."""

    def __init__(self, job: Job, batch: Batch, meter: Meter, shared: Decoder | None) -> None:
        self._job, self._texts, self._meter, self._shared = job, batch.texts, meter, shared
        self._limit = int(min(position_limit(job.draft), 1 << 30))
        self.cost = pass_cost(job.draft)
        self._cached = np.full(batch.size, self.first_token, np.int32)

    @functools.cached_property
    def decoder(self) -> Decoder:
        job = self._job
        ends = [min(len(own) + job.max_new_tokens, self._limit) for own in job.prompts.tokens]
        return self._shared or make_decoder(
            job.draft,
            len(ends),
            ends,
            # A recurrent state lags by a backlog and then a tree.
            max_drafts=_MOST - 1 + len(job.shape.parents),
            longest_prompt=min(max(map(len, job.prompts.tokens)), self._limit),
            encoder_inputs=job.draft_inputs,
            is_draft=True,
        )

    def backlog(self) -> HostArray:
        """Returns how many tokens of each sequence it has yet to see. The root is one."""
        if self._shared:
            self._cached = self._texts.lengths - 1
        return self._texts.lengths - self._cached

    def find_room(self) -> HostArray:
        """Returns the depths at which its positions end."""
        lengths = self._texts.lengths
        room: HostArray = np.maximum(self._limit + 1 - lengths, 0) * (lengths > self.first_token)
        return room

    def keep(self, sequence: int, drafts: int) -> None:
        self._cached[sequence] += drafts

    def count_pass(self, positions: HostArray, contexts: HostArray) -> None:
        seen = int(positions.sum()) + len(positions)
        self._meter.count_pass(self.cost, len(positions), seen, int(contexts.sum()))

    def _take(self, counts: HostArray, put: Callable[[HostArray], Tensor]) -> tuple[Rows, Packing]:
        packing = Packing(counts)
        positions = self._cached[packing.sequences] + packing.rows
        tokens = self._texts.tokens[packing.sequences, positions]
        most = counts.max()
        width = next(width for width in _WIDTHS if width >= most)
        rows = Rows(
            put(tokens),
            put(positions),
            put(packing.offsets),
            put(self._cached),
            width - 1,
            are_contexts_final=not self._shared,
        )
        self.count_pass(positions, self._cached[counts > 0])
        self._cached += counts
        return rows, packing

    def catch_up(self, is_drafting: HostArray, buffers: Buffers) -> tuple[Rows, Packing]:
        """Runs a long backlog now, and returns the pass that ends with the roots."""
        self.decoder.reserve(self._texts.lengths * is_drafting)
        backlog = self.backlog() * is_drafting
        if backlog.max() > _FEW:
            is_new = self._cached == self.first_token
            for sequence in np.flatnonzero((backlog > _FEW) & is_new).tolist():
                tokens = buffers.put(self._texts.row(sequence)[:-1])
                buffers.send()
                self.decoder.prefill(sequence, tokens)
                self.count_pass(np.arange(len(tokens)), np.zeros(1))
                self._cached[sequence], backlog[sequence] = len(tokens), 1
            while backlog.max() > _MOST:
                rows, packing = self._take((backlog - 1).clip(0, _MOST), buffers.put)
                buffers.send()
                self.decoder.run(rows)
                backlog -= packing.counts
        return self._take(backlog, buffers.put)
