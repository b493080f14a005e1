"""Tells whether a model still computes what it did, so that its cache still holds."""

import weakref

import torch

from spec_kernels._models.program import Program
from spec_kernels._packed import PackedWeight

_LARGE_BYTES = 1 << 22


def _summarise(weight: torch.Tensor) -> list[torch.Tensor]:
    """Returns the bytes of a weight, or of a large table's sums along each dimension."""
    data = weight.contiguous().view(torch.uint8)
    is_table = data.ndim == 2 and not (data.shape[1] | data.storage_offset()) % 8
    if not (is_table and data.nbytes > _LARGE_BYTES):
        return [data.view(-1)]
    # Integers show the least change, and floats the changes of sign that wrap round in them.
    return [own.view(torch.uint8) for own in (data.view(torch.int64).sum(1), weight.sum(0))]


class Fingerprint:
    """Packed weights cannot change. Others can, and through `.data` they leave no trace of it."""

    def __init__(self, program: Program) -> None:
        self._facts: list[object] = [program.manifest.source, program.framework.device]
        self._packed: list[weakref.ref[PackedWeight]] = []
        summaries = []
        for argument in program.manifest.having("linear", "experts", "router", "values"):
            value = program.weights[argument.name]
            for own in value if argument.is_list else [value]:
                if argument.role in ("linear", "experts"):
                    self._packed.append(weakref.ref(own))
                elif isinstance(own, float):
                    self._facts.append(own)
                else:
                    summaries += _summarise(own.data)
        self._values = torch.cat(summaries)

    def matches(self, other: "Fingerprint") -> bool:
        is_alike = self._facts == other._facts and self._packed == other._packed
        return is_alike and bool(self._values.equal(other._values))
