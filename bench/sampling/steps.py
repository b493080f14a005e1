"""The acceptance steps that the CPU benchmarks time, and what they are measured against."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TopKLogitsWarper, TopPLogitsWarper
from transformers.generation.utils import _speculative_sampling

import spec_kernels as sk
from bench.machine import make_read_probe, on_one_thread
from bench.tables import Row, giga, micros, number, percent, ratio
from bench.timing import interleave

VOCABULARY = 151936
DEPTH = 4
UNFILTERED = sk.Sampling()

# The deviation of the noise that turns the target's logits into the drafter's, at a deviation of 3.
DRAFTERS = {"perfect": 0.0, "good": 0.5, "poor": 2.0}


@dataclass
class Step:
    target: Tensor
    draft: Tensor
    tokens: Tensor
    sampling: sk.Sampling
    seeds: Tensor
    positions: Tensor
    options: dict[str, Any] = field(default_factory=dict)

    def ours(self) -> sk.Acceptance:
        return sk.accept(
            self.target,
            self.tokens,
            draft_logits=self.draft,
            sampling=self.sampling,
            seeds=self.seeds,
            positions=self.positions,
            **self.options,
        )

    def theirs(self) -> object:
        target, draft = self.target[0], self.draft[0]
        warpers = [TopKLogitsWarper(self.sampling.top_k)] if self.sampling.top_k else []
        if self.sampling.top_p != 1:
            warpers.append(TopPLogitsWarper(self.sampling.top_p))
        # All rows at once, which is quicker than the row at a time of `generate`.
        for warper in warpers:
            target, draft = warper(None, target), warper(None, draft)
        return _speculative_sampling(self.tokens, draft[None], DEPTH, target[None], False)


def draft_step(seed: int, target: Tensor, draft: Tensor, sampling: sk.Sampling) -> Step:
    seeds, positions = torch.tensor([seed]), torch.tensor([0])
    tokens = [
        sk.draft(draft[:, i], sampling=sampling, seeds=seeds, positions=positions, slot=i)
        for i in range(DEPTH)
    ]
    return Step(target, draft, torch.stack(tokens, 1).long(), sampling, seeds, positions)


def make_step(
    seed: int,
    drafter: str,
    dtype: object = torch.float32,
    sampling: sk.Sampling = UNFILTERED,
    deviation: float = 3.0,
) -> Step:
    torch.manual_seed(seed)
    target = deviation * torch.randn(1, DEPTH + 1, VOCABULARY)
    noise = DRAFTERS[drafter] * deviation / 3 * torch.randn(1, DEPTH, VOCABULARY)
    return draft_step(seed, target.to(dtype), (target[:, :DEPTH] + noise).to(dtype), sampling)


def over(steps: Sequence[Step], run: Callable[[Step], object]) -> Callable[[], object]:
    return lambda: [run(step) for step in steps]


def mean_count(steps: Sequence[Step]) -> float:
    return float(np.mean([int(step.ours().counts[0]) for step in steps]))


def compare_with_peer(steps: Sequence[Step], rounds: int) -> Row:
    buffers = [logits for step in steps for logits in (step.target, step.draft)]
    seconds = interleave(
        {
            "ours": over(steps, Step.ours),
            "theirs": over(steps, Step.theirs),
            "theirs on one thread": on_one_thread(over(steps, Step.theirs)),
            "probe": make_read_probe(buffers),
        },
        rounds,
    )
    ours = seconds["ours"] / len(steps)
    theirs = min(seconds["theirs"], seconds["theirs on one thread"]) / len(steps)
    counts = np.array([int(step.ours().counts[0]) for step in steps])
    # A judged draft takes a target and a draft row, and the bonus token a target row.
    rows = np.minimum(2 * counts, 2 * DEPTH + 1).mean()
    rate = rows * steps[0].target[0, 0].nbytes / ours
    limit = sum(buffer.nbytes for buffer in buffers) / seconds["probe"]
    return {
        "Tokens a step": number(counts.mean(), 1),
        "Ours (µs)": micros(ours),
        "transformers (µs)": micros(theirs),
        "Speed-up": ratio(theirs / ours),
        "Ours (GB/s)": giga(rate),
        "Limit (GB/s)": giga(limit),
        "Share of the limit": percent(rate / limit),
    }
