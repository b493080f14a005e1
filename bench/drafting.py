"""The draft ops on the CPU, beside the same work in torch and transformers."""

from collections.abc import Callable
from functools import partial

import torch
from transformers.generation.candidate_generator import PromptLookupCandidateGenerator

import spec_kernels as sk
from machine import print_machine
from spec_kernels._arrays import Array
from steps import VOCABULARY, on_one_thread
from timing import interleave, print_table

CALLS = 20
CHILDREN = 10
DRAFT_VOCABULARY = 32000

Run = Callable[[], object]


def torch_top_k(logits: Array, d2t: Array = None) -> object:
    logprobs, columns = logits.log_softmax(-1).topk(CHILDREN)
    return logprobs, columns if d2t is None else columns + d2t[columns]


def list_contests() -> dict[str, tuple[Run, Run]]:
    """Returns our call and the peer's."""
    torch.manual_seed(0)
    row, frontier = 3 * torch.randn(1, VOCABULARY), 3 * torch.randn(CHILDREN, VOCABULARY)
    small = frontier[:, :DRAFT_VOCABULARY].contiguous()
    ids = torch.randperm(VOCABULARY)[:DRAFT_VOCABULARY].sort().values
    d2t = ids - torch.arange(DRAFT_VOCABULARY)
    noise = {"sampling": sk.Sampling(), "seeds": torch.tensor([0]), "positions": torch.tensor([0])}
    noise["slot"] = 0
    history, lengths = torch.randint(100, (1, 8192)), torch.tensor([8192])
    lookup = PromptLookupCandidateGenerator(
        num_output_tokens=4, max_matching_ngram_size=3, max_length=1 << 20
    )
    return {
        "One token": (
            partial(sk.draft, row, **noise),
            lambda: row.softmax(-1).multinomial(1),
        ),
        "4 siblings without replacement": (
            partial(sk.draft_siblings, row, 4, replacement=False, **noise),
            lambda: row.softmax(-1).multinomial(4),
        ),
        "The top 10 of 10 rows": (
            partial(sk.draft_top_k, frontier, CHILDREN),
            partial(torch_top_k, frontier),
        ),
        f"The same, mapped from {DRAFT_VOCABULARY:,} columns": (
            partial(sk.draft_top_k, small, CHILDREN, d2t=d2t, vocab_size=VOCABULARY),
            partial(torch_top_k, small, d2t),
        ),
        f"One token, mapped from {DRAFT_VOCABULARY:,} columns": (
            partial(sk.draft, small[:1], d2t=d2t, vocab_size=VOCABULARY, **noise),
            lambda: ids[small[:1].softmax(-1).multinomial(1)],
        ),
        "A 3-gram in 8192 tokens": (
            partial(sk.draft_ngram, history, lengths, depth=4, min_n=1, max_n=3),
            partial(lookup.get_candidates, history),
        ),
    }


def repeat(run: Run) -> None:
    for _ in range(CALLS):
        run()


def main() -> None:
    print_machine()
    rows = []
    for name, calls in list_contests().items():
        ours, theirs = (partial(repeat, call) for call in calls)
        runs = {"ours": ours, "theirs": theirs, "alone": partial(on_one_thread, theirs)}
        seconds = interleave(runs, 9)
        times = [seconds["ours"], min(seconds["theirs"], seconds["alone"])]
        rows.append(
            [name, *(f"{t / CALLS * 1e6:.0f}" for t in times), f"{times[1] / times[0]:.1f}x"]
        )
    header = ["drafts", "ours (µs)", "peer (µs)", "speed-up"]
    print_table(f"Drafting from f32 logits in the cache, V={VOCABULARY}", header, rows)


if __name__ == "__main__":
    main()
