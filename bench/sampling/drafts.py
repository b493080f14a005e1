"""The draft ops on the CPU, beside the same work in torch and transformers."""

from argparse import Namespace
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor
from transformers.generation.candidate_generator import PromptLookupCandidateGenerator

import spec_kernels as sk
from bench.machine import on_one_thread
from bench.sampling.steps import VOCABULARY
from bench.tables import Row, Table, micros, ratio
from bench.timing import Run, interleave, repeat

CALLS = 20
CHILDREN = 10
DRAFT_VOCABULARY = 32000


def torch_top_k(logits: Tensor, d2t: Tensor | None = None) -> object:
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


def compare(name: str, our_call: Run, their_call: Run, rounds: int) -> Row:
    runs = {"ours": repeat(our_call, CALLS), "theirs": repeat(their_call, CALLS)}
    seconds = interleave({**runs, "alone": on_one_thread(runs["theirs"])}, rounds)
    ours, theirs = seconds["ours"], min(seconds["theirs"], seconds["alone"])
    return {
        "Drafts": name,
        "Ours (µs)": micros(ours / CALLS),
        "Peer (µs)": micros(theirs / CALLS),
        "Speed-up": ratio(theirs / ours),
    }


def measure(options: Namespace) -> Iterator[Table]:
    rows = [compare(name, *calls, options.rounds or 9) for name, calls in list_contests().items()]
    caption = (
        f"Drafting from {VOCABULARY:,} f32 logits that are in the cache. The peers are torch's "
        "`multinomial` and `topk`, and transformers' prompt lookup."
    )
    yield Table("sampling-drafts", caption, rows)
