"""Tabulates the runs of one target."""

import math
import statistics
from collections.abc import Callable, Iterator, Mapping

from bench.generation.contenders import Prompt, Run
from bench.tables import Row, Table, number, percent, ratio

PLAIN = "ours, plain"

# By contender and by workload.
Runs = dict[str, dict[str, list[Run]]]


def _median(runs: list[Run], read: Callable[[Run], float]) -> float:
    return statistics.median(map(read, runs))


def _describe_rates(runs: Runs) -> Iterator[Row]:
    rates = {
        name: {
            workload: _median(own, lambda r: r.count / r.seconds)
            for workload, own in by_workload.items()
        }
        for name, by_workload in runs.items()
    }
    means = {name: statistics.geometric_mean(own.values()) for name, own in rates.items()}
    stock = next((means[name] for name in runs if name.startswith("transformers, plain")), math.nan)
    for name, own in runs.items():
        same = sum(own[workload][0].tokens == runs[PLAIN][workload][0].tokens for workload in own)
        yield {
            "Contender": name,
            **{workload.capitalize(): number(rate, 1) for workload, rate in rates[name].items()},
            "Geometric mean": number(means[name], 1),
            "Speed-up over plain transformers": ratio(means[name] / stock),
            "Texts equal to our plain ones": "" if name.startswith("llama") else same,
        }


def _describe_steps(name: str, workload: str, runs: Runs) -> Row:
    def read(run: Run) -> float:
        return run.stats.tokens_per_second if run.stats else 0

    own, plain = runs[name][workload], runs[PLAIN][workload]
    assert own[0].stats
    return {
        "Contender": name,
        "Prompt": workload,
        "Speed-up over plain": ratio(_median(own, read) / _median(plain, read)),
        "Tokens a step": number(own[0].stats.tokens_per_step, 1),
        "Time outside our kernels": percent(_median(own, lambda run: run.host_share)),
    }


def _describe_text(workload: str, prompt: list[int], tokens: list[int]) -> Row:
    given, grams = (
        list(zip(*(own[i:] for i in range(4)), strict=False)) for own in (prompt, tokens)
    )
    copied = sum(gram in given for gram in grams)
    repeated = len(grams) - copied - len(set(grams) - set(given))
    return {
        "Prompt": workload,
        "Tokens in": len(prompt),
        "Tokens out": len(tokens),
        "4-grams copied from the prompt": percent(copied / max(len(grams), 1)),
        "4-grams repeated": percent(repeated / max(len(grams), 1)),
    }


def tabulate(name: str, target: str, runs: Runs, prompts: Mapping[str, Prompt]) -> Iterator[Table]:
    caption = f"Tokens a second of greedy decoding with {target}, the prompt's time included."
    yield Table(name, caption, list(_describe_rates(runs)))

    ours = [contender for contender in runs if contender.startswith("ours")]
    rows = [_describe_steps(own, workload, runs) for own in ours for workload in prompts]
    yield Table(f"{name}-steps", f"Our steps with {target}, once it has read the prompt.", rows)

    rows = [
        _describe_text(own, prompt.ids[0].tolist(), list(runs[PLAIN][own][0].tokens or ()))
        for own, prompt in prompts.items()
    ]
    caption = f"The texts of {target}. Copying and repeating flatter n-gram drafts."
    yield Table(f"{name}-texts", caption, rows)
