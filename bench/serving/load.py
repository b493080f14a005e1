"""Clients that each send their next request as soon as they have an answer."""

import contextlib
import itertools
import math
import statistics
import time
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from bench.generation.prompts import PROMPTS
from bench.serving.plot import plot
from bench.serving.servers import Server, serve_llama_cpp, serve_ours
from bench.tables import Row, Table, number, ratio

_REQUESTS_A_CLIENT = 2
_PEERS = {"peer": True, "plain peer": False}


def _run_load(server: Server, prompts: list[str], clients: int, tokens: int) -> dict[str, float]:
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        replies = list(pool.map(partial(server.ask, tokens=tokens), ([own] for own in prompts)))
    return {
        "rate": sum(reply.tokens for reply in replies) / (time.perf_counter() - start),
        "first": statistics.mean(reply.first_seconds for reply in replies),
    }


def _count_drafts(server: Server) -> tuple[float, float]:
    """Returns the drafts, and the steps. A step makes one token beyond the accepted drafts."""
    drafted, accepted, made = (
        server.read_counter(f"vllm:{name}_tokens_total")
        for name in ("spec_decode_num_draft", "spec_decode_num_accepted", "generation")
    )
    return drafted, made - accepted


def _measure_load(
    ours: dict[str, Server], clients: int, prompts: Iterator[str], options: Namespace
) -> dict[str, float]:
    samples, before = defaultdict(list), _count_drafts(ours["ours"])
    with contextlib.ExitStack() as stack:
        # llama.cpp is fastest with a slot for each client, and no more.
        servers = ours | {
            name: stack.enter_context(serve_llama_cpp(options.llama_cpp, clients, drafts))
            for name, drafts in (_PEERS if options.llama_cpp else {}).items()
        }
        # Few clients have few requests, so they get more rounds.
        for _ in range((options.rounds or 1) * math.ceil(4 / clients)):
            own = list(itertools.islice(prompts, _REQUESTS_A_CLIENT * clients))
            for name, server in servers.items():
                for key, value in _run_load(server, own, clients, options.tokens).items():
                    samples[f"{name} {key}"].append(value)
    drafted, steps = (b - a for a, b in zip(before, _count_drafts(ours["ours"]), strict=True))
    means = {
        key: (statistics.harmonic_mean if key.endswith("rate") else statistics.mean)(values)
        for key, values in samples.items()
    }
    return defaultdict(lambda: math.nan, means, depth=drafted / steps)


def _make_row(clients: int, found: dict[str, float]) -> Row:
    rate, first = found["ours rate"], found["ours first"]
    their_rate = max(found[f"{name} rate"] for name in _PEERS)
    their_first = min(found[f"{name} first"] for name in _PEERS)
    return {
        "Clients": clients,
        "Tokens/s": number(rate, 1),
        "Mean depth": number(found["depth"], 2),
        "Over our plain": ratio(rate / found["plain rate"]),
        "Over llama.cpp": ratio(rate / their_rate),
        "First token (s)": number(first, 2),
        "llama.cpp's (s)": number(their_first, 2),
    }


def measure(options: Namespace) -> Iterator[Table]:
    # A number comes first, so that requests share nothing but the chat template's start.
    prompts = (f"{i}. {own}" for i, own in enumerate(itertools.cycle(PROMPTS.values())))
    with serve_ours(drafts=True) as drafting, serve_ours(drafts=False) as plain:
        ours = {"ours": drafting, "plain": plain}
        loads = {own: _measure_load(ours, own, prompts, options) for own in options.clients}
    if options.plot:
        plot(loads, options.plot)
    caption = (
        f"SmolLM2-1.7B-Instruct in bf16 answers with up to {options.tokens} tokens, drafted by its "
        "135M sibling in 8 bits. The prompts' time is included."
    )
    note = "Each figure of `llama-server` is the better of those with and without that drafter."
    yield Table("serving-load", caption, list(itertools.starmap(_make_row, loads.items())), note)
