"""What draft and accept exchange between gloo processes, beside gathering the logits."""

import os
from argparse import Namespace
from collections.abc import Iterator
from functools import partial

from bench.tables import Row, Table, ratio
from bench.timing import interleave
from harness.counts import sharding
from harness.counts.sharding import Report, Step

STEPS = [
    Step("greedy", "bfloat16", {"temperature": 0}, has_draft_law=False),
    Step("temperature", "bfloat16", {}),
    Step("top-p 0.9", "bfloat16", {"top_p": 0.9}),
    Step("top-p 0.9", "float32", {"top_p": 0.9}),
    Step("top-k 50, top-p 0.9", "bfloat16", {"top_k": 50, "top_p": 0.9}),
]


def describe(ranks: int, step: Step, report: Report) -> Row:
    seconds = report.seconds
    return {
        "Ranks": ranks,
        "Sampling": step.name,
        "Logits": step.dtype,
        "Rounds of a draft": report.draft_rounds,
        "Rounds of accept": report.accept_rounds,
        "Bytes sent": report.bytes_sent,
        "Logits' bytes over ours": ratio(report.logit_bytes / report.bytes_sent),
        "Requests that differ": report.differing_requests,
        "Speed-up": ratio(seconds["gathered"] / seconds["sharded"]) if seconds else "",
    }


def measure(options: Namespace) -> Iterator[Table]:
    rows = []
    for ranks in options.ranks:
        # More processes than cores would only time the operating system's scheduler.
        is_timed = ranks <= len(os.sched_getaffinity(0))
        timer = partial(interleave, rounds=options.rounds or 15) if is_timed else None
        reports = sharding.measure(ranks, STEPS, options.batch, options.steps, timer)
        rows += [describe(ranks, *pair) for pair in zip(STEPS, reports, strict=True)]
    caption = (
        f"What one rank sends for one request's step of {sharding.DEPTH} drafts over "
        f"{sharding.VOCABULARY:,} tokens, beside gathering the logits. Each rank is a process with "
        f"one thread. The tokens of {options.batch * options.steps} requests are compared with "
        "those of an unsharded step."
    )
    yield Table("sharding", caption, rows)
