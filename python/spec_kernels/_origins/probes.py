"""Keeps a few of the logits that a draft was drawn from, to compare with what `accept` is given."""

from array import array
from typing import Any, NamedTuple

import numpy as np

from spec_kernels._arrays import Array, HostArray, Operand, is_torch_tensor
from spec_kernels._arrays.sharding import Shard
from spec_kernels._origins.laws import Law, read_on_host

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


def view_rows(given: Any) -> Operand | None:
    """Returns what `Framework.adopt` did in a form for `read_row`, or None if it is elsewhere."""
    if isinstance(given, np.ndarray | tuple):
        return given
    if is_torch_tensor(given):
        return given if given.is_cpu else None
    return None if given is None or type(given) is Shard else read_on_host(given)


def read_row(rows: Operand, index: tuple[int, ...]) -> Any:
    return read_on_host((rows[0][index],)) if isinstance(rows, tuple) else rows[index]


def sample_row(row: Array, token: int, columns: int, is_mapped: bool) -> bytes:
    spread = row[: columns : -(-columns // _SPREAD)].tolist()
    return array("f", spread if is_mapped else [row[token].item(), *spread]).tobytes()


def take_probes(logits: Any, positions: bytes, tokens: HostArray, law: Law) -> list[Probe | None]:
    """Returns one for each column of `tokens` [B, K]."""
    if (rows := view_rows(logits)) is None or not len(tokens):
        return [None] * tokens.shape[1]
    request = memoryview(positions).cast("q")[0] % len(tokens)
    row = read_row(rows, (request,))
    shape = memoryview(law["vocab_size"]).cast("I")[0], "d2t" in law
    return [
        None if token < 0 else Probe(request, token, *shape, sample_row(row, token, *shape))
        for token in tokens[request].tolist()
    ]
