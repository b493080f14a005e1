"""Keeps a few of the logits that a draft was drawn from, to compare with what `accept` is given."""

import struct
import sys
from array import array
from typing import Any, NamedTuple, cast

import numpy as np
from numpy import ndarray

from spec_kernels._arrays import Array, HostArray, Operand, is_torch_tensor
from spec_kernels._arrays.devices import DLPACK_CPU
from spec_kernels._arrays.sharding import Shard
from spec_kernels._origins.laws import Law, read_on_host

_FLOAT32 = np.dtype(np.float32)
_pack_float = struct.Struct("f").pack
_unpack_word, _unpack_position = struct.Struct("I").unpack, struct.Struct("q").unpack_from

_SPREAD = 16
"""About how many columns are kept, beside the drawn token's."""


class Probe(NamedTuple):
    """Of one request. The positions choose it, so each has its turn."""

    request: int
    token: int
    columns: int
    is_mapped: bool
    """Whether `d2t` hides the token's column."""
    sample: bytes
    """As float32."""


class _Lent:
    """Lends a tensor to NumPy. `Tensor.numpy` would forbid its owner ever to resize it."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **_: object) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU, 0


def view_rows(given: Any) -> Operand | None:
    """Returns what `Framework.adopt` did in a form for `read_row`, or None if it is elsewhere."""
    if isinstance(given, (ndarray, tuple)):
        return given
    if not is_torch_tensor(given):
        return None if given is None or type(given) is Shard else read_on_host(given)
    if not given.is_cpu:
        return None
    torch, tensor = sys.modules["torch"], cast(Array, given)
    if tensor.dtype is torch.bfloat16:
        return tensor
    # NumPy indexes in a fifth of torch's time, but has no bf16.
    view: HostArray = np.from_dlpack(_Lent(torch.to_dlpack(tensor)))
    return view


def read_row(rows: Operand, index: tuple[int, ...]) -> Any:
    return read_on_host((rows[0][index],)) if isinstance(rows, tuple) else rows[index]


def sample_row(row: Array, token: int, columns: int, is_mapped: bool) -> bytes:
    spread = row[: columns : -(-columns // _SPREAD)]
    if row.dtype is _FLOAT32:
        sample: bytes = spread.tobytes()
        return sample if is_mapped else _pack_float(row[token]) + sample
    values = spread.tolist()
    return array("f", values if is_mapped else [row[token].item(), *values]).tobytes()


def take_probe(rows: Operand | None, positions: Any, tokens: HostArray, law: Law) -> Probe | None:
    """`tokens` [B] were drawn from `rows`, at `positions`, which are the bytes of int64."""
    if rows is None or not len(tokens):
        return None
    request = _unpack_position(positions)[0] % len(tokens)
    if (token := tokens.item(request)) < 0:
        return None
    (columns,), is_mapped = _unpack_word(law["vocab_size"]), "d2t" in law
    sample = sample_row(read_row(rows, (request,)), token, columns, is_mapped)
    return Probe(request, token, columns, is_mapped, sample)
