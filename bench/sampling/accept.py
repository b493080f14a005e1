"""One acceptance step on the CPU, beside transformers and the machine's read bandwidth."""

from argparse import Namespace
from collections.abc import Iterator

import torch

from bench.sampling.steps import DEPTH, DRAFTERS, VOCABULARY, compare_with_peer, make_step
from bench.tables import Row, Table


def measure(options: Namespace) -> Iterator[Table]:
    count, rows = options.steps or 64, []
    for name, dtype in [("f32", torch.float32), ("bf16", torch.bfloat16)]:
        for drafter in DRAFTERS:
            sources = {"memory": [make_step(seed, drafter, dtype) for seed in range(count)]}
            if drafter == "perfect":
                sources["cache"] = sources["memory"][:1] * count
            for source, steps in sources.items():
                labels: Row = {"Logits": name, "Drafter": drafter, "Read from": source}
                rows.append(labels | compare_with_peer(steps, options.rounds or 9))
    caption = (
        f"One acceptance step of {DEPTH} drafts over {VOCABULARY:,} tokens at batch 1, called from "
        "Python on torch tensors. The limit is a loop that only reads the same buffers."
    )
    yield Table("sampling-accept", caption, rows)
