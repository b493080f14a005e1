"""Starts the servers on the loopback address, and asks them as a client does."""

import contextlib
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import openai
import torch
from prometheus_client.parser import text_string_to_metric_families

from bench.serving.model import COMMAND, DRAFT_GGUF, TARGET_GGUF, find_export

_CONTEXT = 16384


@dataclass(frozen=True)
class Reply:
    text: str
    first_seconds: float
    tokens: int
    prompt_tokens: int
    cached_tokens: int


class Server:
    def __init__(self, port: int) -> None:
        self._address = f"http://127.0.0.1:{port}"
        self._client = openai.OpenAI(base_url=f"{self._address}/v1", api_key="none", max_retries=0)

    def _get(self, route: str) -> str:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            self._address + route
        ) as response:
            return str(response.read().decode())

    def is_ready(self) -> bool:
        with contextlib.suppress(OSError):
            self._get("/health")
            return True
        return False

    def read_counter(self, name: str) -> float:
        families = text_string_to_metric_families(self._get("/metrics"))
        return float(next(s.value for own in families for s in own.samples if s.name == name))

    def ask(self, turns: Sequence[str], tokens: int) -> Reply:
        """The turns are the user's and the assistant's by turns."""
        roles = "user", "assistant"
        messages: Any = [{"role": roles[i % 2], "content": own} for i, own in enumerate(turns)]
        start, first, text = time.perf_counter(), 0.0, ""
        for chunk in self._client.chat.completions.create(
            model="model",
            messages=messages,
            max_tokens=tokens,
            temperature=0,
            stream=True,
            stream_options={"include_usage": True},
        ):
            if piece := chunk.choices and chunk.choices[0].delta.content:
                first, text = first or time.perf_counter() - start, text + piece
            usage: Any = chunk.usage
        cached = usage.prompt_tokens_details.cached_tokens
        return Reply(text, first, usage.completion_tokens, usage.prompt_tokens, cached)


@contextlib.contextmanager
def _serving(*command: object) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = list(map(str, [*command, "--host", "127.0.0.1", "--port", port]))
    quiet = subprocess.DEVNULL
    with subprocess.Popen(arguments, stdout=quiet, stderr=quiet) as process:
        try:
            server = Server(port)
            while not server.is_ready():
                if process.poll() is not None:
                    raise subprocess.CalledProcessError(process.returncode, arguments)
                time.sleep(0.1)
            server.ask(["Count to twenty."], 16)
            yield server
        finally:
            process.terminate()


def serve_ours(drafts: bool) -> contextlib.AbstractContextManager[Server]:
    drafting = [] if drafts else ["--draft=none"]
    return _serving(*COMMAND, "serve", find_export(), "--name=model", *drafting)


def serve_llama_cpp(
    folder: Path, slots: int, drafts: bool
) -> contextlib.AbstractContextManager[Server]:
    sizes = "-np", slots, "-c", _CONTEXT, "-t", torch.get_num_threads()
    drafting = ["-md", folder / DRAFT_GGUF, "--spec-type", "draft-simple"] if drafts else []
    return _serving(folder / "bin/llama-server", "-m", folder / TARGET_GGUF, *sizes, *drafting)
