"""Follows one of the engine's requests on the event loop."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from spec_kernels._commands.serve.errors import Refusal
from spec_kernels._commands.text.stops import StoppingText
from spec_kernels._generation import Emitted
from spec_kernels._serving import Engine
from spec_kernels._types.codes import Finish


@dataclass
class Token:
    id: int
    logprob: float
    likeliest: list[tuple[int, float]]
    offset: int
    """Where it starts in the answer's text."""


@dataclass
class Delta:
    """What some steps have added to an answer."""

    text: str = ""
    tokens: list[Token] = field(default_factory=list)
    finish_reason: str | None = None


class Follower:
    """Make it on any thread. `options` are those of `Engine.submit`."""

    def __init__(
        self,
        engine: Engine,
        loop: asyncio.AbstractEventLoop,
        prompt: list[int],
        make_text: Callable[[], StoppingText],
        **options: Any,
    ) -> None:
        self._prompt_length = len(prompt)
        self._num_tokens = self._num_characters = 0
        self._emitted: asyncio.Queue[Emitted | None] = asyncio.Queue()
        self.has_ended = asyncio.Event()

        def pass_on(emitted: Emitted | None) -> None:
            # The loop closes first when the server stops.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._receive, emitted)

        self.request = engine.submit(
            prompt, on_tokens=pass_on, on_end=lambda _: pass_on(None), **options
        )
        # It may decode the prompt, whose ids the engine has now checked.
        self._text = make_text()

    def _receive(self, emitted: Emitted | None) -> None:
        self._emitted.put_nowait(emitted)
        if emitted is None:
            self.has_ended.set()

    def _read(self, emitted: Emitted) -> Delta:
        delta = Delta()
        for index, token in enumerate(emitted.tokens):
            if emitted.logprobs is not None:
                likeliest = emitted.top_logprobs[index] if emitted.top_logprobs else []
                offset = self._num_characters + len(delta.text)
                delta.tokens.append(Token(token, emitted.logprobs[index], likeliest, offset))
            delta.text += self._text.add(token)
            self._num_tokens += 1
            if self._text.has_stopped:
                break
        if emitted.finished:
            delta.text += self._text.finish()
        if self._text.has_stopped or emitted.finished:
            is_stopped = self._text.has_stopped or emitted.finished == Finish.STOP
            delta.finish_reason = "stop" if is_stopped else "length"
        self._num_characters += len(delta.text)
        return delta

    async def follow(self) -> AsyncIterator[Delta]:
        """Ends with a finish reason, or raises."""
        delta = Delta()
        try:
            while emitted := await self._emitted.get():
                yield (delta := self._read(emitted))
                if delta.finish_reason:
                    break
        finally:
            self.request.cancel()
        await self.has_ended.wait()
        # The engine may have run on past a stop string, and what befell it there does not count.
        if not self._text.has_stopped and (error := self.request.exception()):
            raise error
        if not delta.finish_reason:
            # Otherwise only a client that has left cancels a request.
            raise Refusal("the server is stopping", 503)

    def describe_usage(self) -> dict[str, Any]:
        return {
            "prompt_tokens": self._prompt_length,
            "completion_tokens": self._num_tokens,
            "total_tokens": self._prompt_length + self._num_tokens,
            "prompt_tokens_details": {"cached_tokens": self.request.cached_tokens},
        }
