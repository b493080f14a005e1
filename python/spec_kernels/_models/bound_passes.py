"""Keeps the calls of a compiled pass, each bound to the buffers of one shape of rows."""

from typing import Any, NamedTuple

import torch

from spec_kernels._jit.library import BoundCall
from spec_kernels._models.paged_cache import PagedCache
from spec_kernels._models.program import Program
from spec_kernels._models.recurrent import RecurrentCache

# Calls are kept until they have so many rows in all.
_KEPT_ROWS = 1024


class _Pass(NamedTuple):
    call: BoundCall
    buffers: list[torch.Tensor]
    rows: int


class BoundPasses:
    def __init__(self, program: Program, cache: PagedCache, states: RecurrentCache | None) -> None:
        self._program, self._cache, self._states = program, cache, states
        self._page_table = cache.page_table
        self._recent: dict[object, _Pass] = {}
        self._captured: list[_Pass] = []

    def _bind(self, layout: str, drafts: int, step: dict[str, torch.Tensor]) -> _Pass:
        buffers = {name: tensor.new_empty(tensor.shape) for name, tensor in step.items()}
        given: dict[str, Any] = {"page_table": self._page_table} | self._cache.arguments
        given |= self._states.arguments if self._states else {}
        call = self._program.bind(layout, drafts, given | buffers)
        return _Pass(call, list(buffers.values()), len(step["tokens"]))

    def run(self, layout: str, drafts: int, step: dict[str, torch.Tensor]) -> torch.Tensor:
        """Returns the hidden states, until the next pass. `step` has what changes with each."""
        recent = self._recent
        if self._page_table is not self._cache.page_table:
            self._page_table = self._cache.page_table
            recent.clear()
        key = layout, drafts, *(tensor.shape for tensor in step.values())
        if (found := recent.pop(key, None)) is None:
            found = self._bind(layout, drafts, step)
            while recent and found.rows + sum(own.rows for own in recent.values()) > _KEPT_ROWS:
                del recent[next(iter(recent))]
        recent[key] = found
        # A graph goes on using the buffers.
        is_captured = self._page_table.is_cuda and torch.cuda.is_current_stream_capturing()
        if is_captured and not any(own is found for own in self._captured):
            self._captured.append(found)
        torch._foreach_copy_(found.buffers, list(step.values()))
        return found.call()[0]
