"""Requests whose start the server has seen before."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator

from bench.generation.prompts import PROMPTS
from bench.serving.servers import Reply, Server, serve_llama_cpp, serve_ours
from bench.tables import Row, Table, number

_DOCUMENT = "\n\n".join(f"Part {part}. {PROMPTS['summary']}" for part in range(13))


def _ask_all(server: Server, tokens: int) -> dict[str, Reply]:
    turns: list[str] = []
    for prompt in PROMPTS.values():
        turns += prompt, server.ask([*turns, prompt], tokens).text
    return {
        "Turn 5 of a chat": server.ask([*turns, "Which of your answers was best?"], 1),
        "A question on a document": server.ask([f"{_DOCUMENT}\n\nWhat will it cost?"], 1),
        "A second question": server.ask([f"{_DOCUMENT}\n\nWho opposed the plan, and why?"], 1),
    }


def measure(options: Namespace) -> Iterator[Table]:
    with contextlib.ExitStack() as stack:
        ours, theirs = _ask_all(stack.enter_context(serve_ours(drafts=True)), options.tokens), {}
        if options.llama_cpp:
            peer = stack.enter_context(serve_llama_cpp(options.llama_cpp, 1, drafts=False))
            theirs = _ask_all(peer, options.tokens)
    rows: list[Row] = [
        {
            "Request": name,
            "Prompt's tokens": own.prompt_tokens,
            "Computed": own.prompt_tokens - own.cached_tokens,
            "First token (s)": number(own.first_seconds, 2),
            "llama.cpp's (s)": number(theirs[name].first_seconds, 2) if theirs else "",
        }
        for name, own in ours.items()
    ]
    yield Table("serving-prefixes", "The same servers have one client.", rows)
