"""Carries a step's numbers between the host and the model's device."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spec_kernels._arrays import HostArray, Tensor

_ALIGNMENT = 4  # In words: a GPU reads 16 bytes at once.
_FIRST_WORDS = 1 << 16


class _Chunk:
    def __init__(self, words: int, device: Any) -> None:
        import torch

        self.staged = torch.empty(words, dtype=torch.int32, pin_memory=device.type == "cuda")
        self.words = self.staged.numpy()
        self.on_device = self.staged.to(device)
        self.sent = self.used = 0


class Buffers:
    """Stages int32 arrays, and sends them in one copy that the host does not wait for.

    The same shapes, put in the same order, get the same addresses at every step. So a CUDA graph
    that was captured on one step's tensors reads the numbers of the next.
    """

    def __init__(self, device: Any) -> None:
        self._device = device
        self._chunks = [_Chunk(_FIRST_WORDS, device)]
        self._views: dict[tuple[object, ...], Tensor] = {}

    def _find_room(self, words: int) -> _Chunk:
        for chunk in self._chunks:
            if chunk.used + words <= len(chunk.words):
                return chunk
        self._chunks.append(_Chunk(2 * max(words, len(self._chunks[-1].words)), self._device))
        return self._chunks[-1]

    def put(self, values: HostArray) -> Tensor:
        """Returns the tensor that will hold a NumPy array after `send`."""
        chunk = self._find_room(values.size)
        start, end = chunk.used, chunk.used + values.size
        chunk.words[start:end] = values.ravel()
        chunk.used = end + -end % _ALIGNMENT
        key = (chunk, start, values.shape)
        if (view := self._views.get(key)) is None:
            if len(self._views) >= _FIRST_WORDS:
                self._views.clear()
            view = self._views[key] = chunk.on_device[start:end].view(values.shape)
        return view

    def send(self) -> None:
        for chunk in self._chunks:
            if chunk.on_device is not chunk.staged and chunk.sent < chunk.used:
                fresh = slice(chunk.sent, chunk.used)
                chunk.on_device[fresh].copy_(chunk.staged[fresh], non_blocking=True)
            chunk.sent = chunk.used

    def recycle(self) -> None:
        """Call only once the host has waited for the device."""
        for chunk in self._chunks:
            chunk.sent = chunk.used = 0


def read_back(tensors: Sequence[Tensor]) -> list[HostArray]:
    """Waits once for the device, and returns [B] or [B, n] tensors of 4-byte elements."""
    import torch

    integers = [own if own.dtype == torch.int32 else own.view(torch.int32) for own in tensors]
    words = torch.column_stack(integers).cpu().numpy()
    arrays, start = [], 0
    for tensor in tensors:
        width = tensor.shape[1] if tensor.ndim == 2 else 1
        array = words[:, start : (start := start + width)].reshape(tensor.shape)
        arrays.append(array if tensor.dtype == torch.int32 else array.view(np.float32))
    return arrays


def offsets_of(counts: HostArray) -> HostArray:
    offsets = np.zeros(len(counts) + 1, np.int32)
    counts.cumsum(out=offsets[1:])
    return offsets


class Packing:
    """Where the rows of sequences lie, when each has `counts[b]` and they follow one another."""

    def __init__(self, counts: HostArray) -> None:
        self.counts = counts
        self.offsets = offsets_of(counts)
        self.sequences = np.arange(len(counts)).repeat(counts)
        """[T]: whose each row is."""
        self.rows = np.arange(len(self.sequences)) - self.offsets[self.sequences]
        """[T]: which of its sequence's rows it is."""
