"""Calls the draft ops and `accept` with the options that they must share."""

import copy
from typing import Any

import numpy as np

from spec_kernels._arguments.processors import has_penalties
from spec_kernels._arrays import Tensor
from spec_kernels._generation.buffers import Buffers
from spec_kernels._generation.job import Batch, Job
from spec_kernels._generation.prompts import one_per_row
from spec_kernels._jit.variants import choose_blocks
from spec_kernels._models import Decoder
from spec_kernels._ops.accept import accept
from spec_kernels._types.results import Acceptance
from spec_kernels._types.sampling import Sampling, map_arrays


def place_sampling(sampling: Sampling, batch: int, device: Any) -> Sampling:
    import torch

    def move(name: str, values: Tensor) -> Tensor:
        return torch.tensor(one_per_row(name, values, batch), device=device)

    # A copy keeps the record of what these drafts saw off the caller's object.
    return copy.copy(map_arrays(sampling, move))


def last_layer(decoder: Decoder, outputs: Tensor) -> tuple[Tensor, dict[str, Any]]:
    """Returns an op's first argument and its head. With a head, greedy logits are not written."""
    if decoder.head is None:
        return decoder.logits(outputs), {}
    return outputs, {"head": decoder.head}


def list_row_counts(like: Tensor, most: int) -> set[int]:
    """Returns numbers of rows that between them use each kernel of a head for up to `most`."""
    return {int(choose_blocks(rows)) for rows in range(1, most + 1)} if like.is_cuda else {0}


class Sampler:
    def __init__(self, job: Job, batch: Batch) -> None:
        import torch

        device, self._batch = job.model.device, batch
        self.options: dict[str, Any] = {
            "sampling": job.sampling,
            "seeds": torch.tensor(job.seeds, device=device),
        }
        self.has_penalties = has_penalties(job.sampling)
        if self.has_penalties:
            self.options["prompt_lens"] = torch.tensor(batch.prompt_lens, device=device)
        # An id of -1 stops nothing, and lets one kernel serve models with and without an end.
        ends = np.tile(np.array(job.stopping.tokens or [-1], np.int32), (batch.size, 1))
        self._stop_tokens = torch.tensor(ends, device=device)
        self.positions: Tensor = None
        self.history: Tensor | None = None
        self._room: Tensor = None

    def stage(self, buffers: Buffers) -> None:
        """Readies a step's numbers."""
        texts = self._batch.texts
        self.positions = buffers.put(texts.lengths)
        self._room = buffers.put(self._batch.room)
        if self.has_penalties:
            self.history = buffers.put(texts.tokens)

    def accept(
        self,
        logits: Tensor,
        tokens: Tensor,
        row_offsets: Tensor,
        max_drafts: int,
        most: int | None = None,
        **more: Any,
    ) -> Acceptance:
        """A sequence gets at `most` so many tokens, and then reports `Finish.LENGTH` too."""
        step: dict[str, Any] = {"positions": self.positions, "history": self.history}
        return accept(
            logits,
            tokens,
            row_offsets=row_offsets,
            max_drafts=max_drafts,
            stop_tokens=self._stop_tokens,
            max_new=self._room if most is None else self._room.clamp(max=most),
            **self.options | step | more,
        )
