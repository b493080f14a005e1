"""The launches and bytes of our drop-ins and of the engines' own code, side by side."""

import math
from argparse import Namespace
from collections.abc import Iterator

from bench.tables import Row, Table, ratio
from harness.counts.engines import DROP_INS, WHOLE_STEPS, Case, mean_counts

# Each figure is a mean over at least this many requests.
REQUESTS = 16


def show_size(size: float) -> str:
    unit, scale = ("MB", 1e6) if size >= 1e5 else ("kB", 1e3) if size >= 1e3 else ("B", 1)
    return f"{size / scale:.3g} {unit}"


def compare(case: Case, batch: int, vocabulary: int) -> Row:
    peer, ours = mean_counts(case, batch, vocabulary, calls=math.ceil(REQUESTS / batch))
    return {
        "Peer": case.name,
        "Batch": batch,
        "Its launches": f"{peer[0]:g}",
        "Our launches": f"{ours[0]:g}",
        "It reads": show_size(peer[1]),
        "We read": show_size(ours[1]),
        "It writes": show_size(peer[2]),
        "We write": show_size(ours[2]),
        "Our bytes over its": ratio(sum(ours[1:]) / sum(peer[1:])),
    }


def measure(options: Namespace) -> Iterator[Table]:
    for name, title, cases in [
        ("engines-drop-ins", "Each engine's function beside our drop-in for it", DROP_INS),
        ("engines-steps", "Each engine's whole step from bf16 logits beside ours", WHOLE_STEPS),
    ]:
        rows = [compare(case, n, options.vocabulary) for case in cases for n in options.batches]
        yield Table(name, f"{title}, over {options.vocabulary:,} tokens.", rows)
