"""A tree of 64 drafts on the CPU, beside a chain that accepts as many."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import spec_kernels as sk
from bench.sampling.steps import DEPTH, DRAFTERS, VOCABULARY
from bench.tables import Row, Table, micros, number, ratio
from bench.timing import interleave

# Sixteen nodes have four children each, and the deepest are four levels down.
CHILDREN = 4
PARENTS = [row for row in (*range(14), 21, 22) for _ in range(CHILDREN)]
CHAIN = list(range(DEPTH))
SETTINGS = {"temperature": sk.Sampling(), "top-p 0.9": sk.Sampling(top_p=0.9)}

Call = Callable[[], sk.Acceptance]


def draw_drafts(draft: Tensor, parents: list[int], rule: str, noise: dict[str, Any]) -> Tensor:
    siblings = []
    for row in dict.fromkeys(parents):
        count, logits = parents.count(row), draft[:, row]
        if rule == "match":
            siblings.append(sk.draft_top_k(logits, count, sampling=noise["sampling"]).tokens)
        else:
            slot = parents.index(row)
            siblings.append(sk.draft_siblings(logits, count, replacement=False, slot=slot, **noise))
    return torch.cat(siblings, dim=1)


def group_by_length(
    target: Tensor, draft: Tensor, shape: Any, rule: str, sampling: sk.Sampling, seeds: int
) -> dict[int, list[Call]]:
    """Returns one step for each seed, by how many tokens it emits."""
    parents = list(getattr(shape, "parents", shape))
    target, draft = target[:, : len(parents) + 1], draft[:, : len(parents)]
    law = {} if rule == "match" else {"draft_logits": draft, "drawn": "without_replacement"}
    calls: dict[int, list[Call]] = defaultdict(list)
    for seed in range(seeds):
        noise = {
            "sampling": sampling,
            "seeds": torch.tensor([seed]),
            "positions": torch.tensor([0]),
        }
        tokens = draw_drafts(draft, parents, rule, noise)
        given = shape if isinstance(shape, sk.Tree) else torch.tensor([parents])
        links = None if parents == CHAIN else given
        call = partial(sk.accept, target, tokens, parents=links, rule=rule, **law, **noise)
        calls[int(call().counts[0])].append(call)
    return calls


def run_all(calls: list[Call]) -> None:
    for call in calls:
        call()


def compare(target: Tensor, draft: Tensor, rule: str, setting: str, options: Namespace) -> Row:
    group = partial(group_by_length, target, draft, rule=rule, sampling=SETTINGS[setting])
    chains = group(CHAIN, seeds=4 * options.seeds)
    trees = {
        "given": group(PARENTS, seeds=options.seeds),
        "static": group(sk.Tree(PARENTS), seeds=options.seeds),
    }
    lengths = [length for length, calls in trees["given"].items() for _ in calls]
    if missing := set(lengths) - set(chains):
        raise RuntimeError(f"no chain emitted {missing} tokens; raise --seeds")
    runs = {"chain": [chains[n][i % len(chains[n])] for i, n in enumerate(lengths)]}
    runs |= {kind: [c for calls in tree.values() for c in calls] for kind, tree in trees.items()}
    seconds = interleave(
        {name: partial(run_all, own) for name, own in runs.items()}, options.rounds or 9
    )
    return {
        "Rule": rule,
        "Sampling": setting,
        "Tokens a step": number(sum(lengths) / len(lengths), 1),
        "Chain (µs)": micros(seconds["chain"] / len(lengths)),
        "Relative time, a tree for each request": ratio(seconds["given"] / seconds["chain"]),
        "Relative time, a static tree": ratio(seconds["static"] / seconds["chain"]),
    }


def measure(options: Namespace) -> Iterator[Table]:
    # At a deviation of 6 the likeliest tokens hold enough mass for the match rule to go deep.
    torch.manual_seed(0)
    target = 6 * torch.randn(1, len(PARENTS) + 1, VOCABULARY)
    draft = target + 2 * DRAFTERS["good"] * torch.randn_like(target)
    rows = [
        compare(target, draft, rule, setting, options)
        for rule in ["match", "rejection", "traversal"]
        for setting in SETTINGS
    ]
    caption = (
        f"Accepting a tree of {len(PARENTS)} drafts, beside a chain that emits as many tokens, "
        f"over {VOCABULARY:,} f32 logits at batch 1."
    )
    yield Table("sampling-trees", caption, rows)
