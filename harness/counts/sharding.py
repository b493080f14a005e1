"""Counts what draft and accept exchange between gloo processes, beside gathering the logits."""

import functools
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as distributed

import spec_kernels as sk

VOCABULARY, DEPTH = 151_936, 4

Timer = Callable[[Mapping[str, Callable[[], object]]], dict[str, float]]
"""Returns the seconds that each run takes."""


@dataclass(frozen=True)
class Step:
    name: str
    dtype: str
    options: dict[str, Any]
    has_draft_law: bool = True


@dataclass
class Report:
    """The bytes and rounds are one rank's, for one request and step."""

    bytes_sent: int
    logit_bytes: int
    draft_rounds: int
    accept_rounds: int
    tokens: int
    differing_requests: int
    seconds: dict[str, float]


def make_logits(step: Step, batch: int, number: int) -> tuple[Any, Any]:
    generator = torch.Generator().manual_seed(number)
    target = 3 * torch.randn(batch, DEPTH + 1, VOCABULARY, generator=generator)
    draft = target[:, :DEPTH] + 0.5 * torch.randn(batch, DEPTH, VOCABULARY, generator=generator)
    return target.to(getattr(torch, step.dtype)), draft.to(getattr(torch, step.dtype))


class Contest:
    """One step's inputs on one rank."""

    def __init__(self, step: Step, vocabulary: sk.ShardedVocabulary, batch: int, number: int):
        self.step, self.vocabulary = step, vocabulary
        self.whole = make_logits(step, batch, number)
        own = slice(vocabulary.offset, vocabulary.offset + vocabulary.widths[vocabulary.rank])
        target, draft = (rows[..., own].contiguous() for rows in self.whole)
        self.parts = target, draft
        options: dict[str, Any] = {"temperature": 0.8, **step.options}
        self.noise: dict[str, Any] = {
            "sampling": sk.Sampling(**options),
            "seeds": torch.arange(batch),
            "positions": torch.full((batch,), number),
        }
        self.draft_rounds = 0

    def run(self, target: Any, draft: Any, view: Any = lambda rows: rows) -> Any:
        """Returns the drafts and the emitted tokens, side by side."""
        before = self.vocabulary.rounds
        seen = [view(draft[:, i]) for i in range(DEPTH)]
        drafts = torch.stack([sk.draft(seen[i], slot=i, **self.noise) for i in range(DEPTH)], 1)
        self.draft_rounds = (self.vocabulary.rounds - before) // DEPTH
        law = None
        if self.step.has_draft_law:
            is_sharded = view == self.vocabulary.shard
            law = view(draft) if is_sharded else torch.stack(seen, 1)
        result = sk.accept(view(target), drafts, draft_logits=law, **self.noise)
        return torch.cat([drafts, result.tokens], 1)

    def gather(self, part: Any) -> Any:
        pieces = [torch.empty(part.shape, dtype=part.dtype) for _ in self.vocabulary.widths]
        distributed.all_gather(pieces, part.contiguous())
        return torch.cat(pieces, -1)


def measure_step(step: Step, batch: int, steps: int, timer: Timer | None) -> Report:
    vocabulary = sk.ShardedVocabulary.from_group(VOCABULARY // distributed.get_world_size())
    tokens = differing = 0
    for number in range(steps):
        contest = Contest(step, vocabulary, batch, number)
        expected = contest.run(*contest.whole)
        found = contest.run(*contest.parts, vocabulary.shard)
        tokens += int((found[:, DEPTH:] >= 0).sum())
        differing += int((found != expected).any(1).sum())
    totals = torch.tensor([differing])
    distributed.all_reduce(totals)
    report = Report(
        vocabulary.bytes_sent // (batch * steps),
        sum(part[0].nbytes for part in contest.parts),
        contest.draft_rounds,
        vocabulary.rounds // steps - DEPTH * contest.draft_rounds,
        tokens,
        int(totals),
        {},
    )
    if timer:
        views = {"sharded": vocabulary.shard, "gathered": contest.gather}
        runs = {n: functools.partial(contest.run, *contest.parts, v) for n, v in views.items()}
        report.seconds = timer(runs)
    return report


def run_rank(rank: int, ranks: int, folder: str, steps: Sequence[Step], *settings: Any) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    distributed.init_process_group(
        "gloo", f"file://{folder}/store", timedelta(minutes=10), world_size=ranks, rank=rank
    )
    reports = [measure_step(step, *settings) for step in steps]
    if rank == 0:
        torch.save([vars(report) for report in reports], Path(folder, "reports"))
    distributed.destroy_process_group()


def measure(
    ranks: int, kinds: Sequence[Step], batch: int, steps: int, timer: Timer | None = None
) -> list[Report]:
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(run_rank, (ranks, folder, kinds, batch, steps, timer), ranks)
        return [Report(**fields) for fields in torch.load(Path(folder, "reports"))]
