"""Counts a call's launches and bytes: in the simulator, in Triton's interpreter and in torch."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import spec_kernels as sk
from harness.peers import interpreter

FIELDS = ("launches", "bytes_read", "bytes_written")

_NO_LAUNCH = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view"}
_IGNORES_FIRST = {"copy_", "fill_", "zero_", "exponential_", "uniform_", "random_"}
_IGNORES_FIRST |= {"zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full"}
_GATHERS = {"index", "index_select", "gather"}


def _bytes(values: Iterable[Any]) -> int:
    """A broadcast element counts once."""
    return sum(
        tensor.element_size()
        * math.prod(
            n if s else min(n, 1) for n, s in zip(tensor.shape, tensor.stride(), strict=True)
        )
        for tensor in tree_leaves(list(values))
        if isinstance(tensor, torch.Tensor)
    )


class _TorchOps(TorchDispatchMode):  # type: ignore[misc]
    """Charges each op the least that a GPU could need: one launch, which reads each input once and
    writes each output once."""

    def __init__(self) -> None:
        super().__init__()
        self.counts = Counter[str]()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **(kwargs or {}))
        name, written = op.overloadpacket.__name__, _bytes([result])
        if written and not op.is_view and name not in _NO_LAUNCH:
            read = _bytes(args[1:] if name in _IGNORES_FIRST | _GATHERS else args)
            read += written if name in _GATHERS else 0
            self.counts.update(launches=1, bytes_read=read, bytes_written=written)
        return result


def measure(call: Callable[[], Any]) -> tuple[Any, Counter[str]]:
    """Returns the call's result, and its `FIELDS`."""

    def kernels() -> Counter[str]:
        simulated = sk.simulator_counts()
        return interpreter.COUNTS + Counter({name: simulated[name] for name in FIELDS})

    before = kernels()
    with _TorchOps() as ops:
        result = call()
    return result, kernels() - before + ops.counts
