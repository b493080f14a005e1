"""What `draft` and `accept` read and write on a GPU, counted in the simulator."""

import functools
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

import spec_kernels as sk
from harness.simulator import SECTOR_BYTES, Array, RowMeter, allocate, count_totals, get_sector_use

QWEN_VOCABULARY, GPT2_VOCABULARY = 151936, 50257
DEPTH = 4


@dataclass(frozen=True)
class Counts:
    """One call. The arrays are [B, rows]: the target's rows, then the draft's."""

    totals: dict[str, int]
    row_bytes: int
    bytes_read: Array
    sectors_read: Array
    on_path: Array

    @property
    def reads(self) -> float:
        """Bytes read from the logits, over their size."""
        return float(self.bytes_read.mean() / self.row_bytes)

    @property
    def path_reads(self) -> float:
        return float(self.bytes_read[self.on_path].mean() / self.row_bytes)

    @property
    def off_path_bytes(self) -> int:
        return int(self.bytes_read[~self.on_path].sum())

    @property
    def sector_use(self) -> float:
        return float(self.bytes_read.sum() / (SECTOR_BYTES * self.sectors_read.sum()))

    @property
    def overall_sector_use(self) -> float:
        return get_sector_use(self.totals)


@dataclass(frozen=True)
class Case:
    """Logits are uniform from 0 to `spread`."""

    vocabulary: int = QWEN_VOCABULARY
    top_p: float = 1.0
    spread: float = 8.0


PLAIN, TOP_P = Case(), Case(top_p=0.9)


def _random_logits(case: Case, *rows: int) -> Array:
    shape = (*rows, case.vocabulary)
    logits = allocate(shape, ml_dtypes.bfloat16)
    random = np.random.default_rng(shape)
    for request in logits:
        request[...] = case.spread * random.random(request.shape, np.float32)
    return logits


def _count(
    op: Any, case: Case, logits: dict[str, Array], on_path: Array, **others: Array
) -> tuple[Any, Counts]:
    requests = np.arange(len(on_path))
    sampling = sk.Sampling(np.full(len(on_path), 0.8, np.float32), top_p=case.top_p)
    meters = [RowMeter(name, rows) for name, rows in logits.items()]
    with count_totals() as totals:
        result = op(
            **logits, **others, sampling=sampling, seeds=requests, positions=requests, device="sim"
        )
    read, sectors = map(np.column_stack, zip(*(meter.read() for meter in meters), strict=True))
    row_bytes = 2 * next(iter(logits.values())).shape[-1]
    return result, Counts(totals, row_bytes, read, sectors, on_path)


@functools.cache
def count_draft(batch: int, case: Case = PLAIN) -> Counts:
    logits = {"logits": _random_logits(case, batch)}
    return _count(functools.partial(sk.draft, slot=0), case, logits, np.ones((batch, 1), bool))[1]


@functools.cache
def count_accept(accepted: tuple[int, ...], case: Case = PLAIN) -> Counts:
    """Counts a batch in which request b accepts `accepted[b]` drafts."""
    lengths = np.array(accepted)[:, None]
    target = _random_logits(case, len(accepted), DEPTH + 1)
    draft = _random_logits(case, len(accepted), DEPTH)
    # Every draft is token 0, which the target finds either likelier or all but impossible.
    draft[:, :, 0] = 8
    target[:, :, 0] = np.where(np.arange(DEPTH + 1) < lengths, 10, -30)
    on_path = np.hstack([np.arange(DEPTH + 1) <= lengths, np.arange(DEPTH) <= lengths])

    logits = {"target_logits": target, "draft_logits": draft}
    tokens = np.zeros((len(accepted), DEPTH), np.int32)
    result, counts = _count(sk.accept, case, logits, on_path, draft_tokens=tokens)
    if tuple(result.counts - 1) != accepted:
        raise RuntimeError(f"meant to accept {accepted} drafts, but took {result.counts - 1}")
    return counts


def count_worst_single(case: Case = PLAIN) -> Counts:
    """Batch 1, with whichever outcome reads most."""
    outcomes = (count_accept((accepted,), case) for accepted in range(DEPTH + 1))
    return max(outcomes, key=lambda counts: counts.reads)


def count_mixed_batch(case: Case = PLAIN) -> Counts:
    """Batch 64, whose requests accept 0 to 4 drafts in turn."""
    return count_accept(tuple(b % (DEPTH + 1) for b in range(64)), case)
