"""A request, as its caller sees it."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from spec_kernels._generation.results import Emitted
from spec_kernels._types.codes import Finish


@dataclass(frozen=True)
class Answer:
    tokens: list[int]
    """The new ones."""
    cached_tokens: int
    """So many tokens of the prompt were found in the cache, and not computed."""
    finished: Finish
    """0 if the request was cancelled."""
    logprobs: list[float] | None
    top_logprobs: list[list[tuple[int, float]]] | None


class Request:
    """Iterating over it gives each `Emitted` as it comes. Any thread may use it."""

    def __init__(self, id: int, cancel: Callable[[int], None], logprobs: bool, top: int) -> None:
        self.id = id
        self._cancel, self._has_logprobs, self._top = cancel, logprobs, top
        self._changed = threading.Condition()
        self._emitted: list[Emitted] = []
        self.cached_tokens = 0
        self._is_done = False
        self._error: BaseException | None = None

    def cancel(self) -> None:
        """Ends it at the engine's next step, with the tokens that it has."""
        if not self._is_done:
            self._cancel(self.id)

    def done(self) -> bool:
        return self._is_done

    def exception(self) -> BaseException | None:
        """Returns what has made it fail, without waiting."""
        return self._error

    def __iter__(self) -> Iterator[Emitted]:
        seen = 0
        while True:
            with self._changed:
                while seen == len(self._emitted) and not self._is_done:
                    self._changed.wait()
                new, seen = self._emitted[seen:], len(self._emitted)
            if not new:
                break
            yield from new
        if self._error:
            raise self._error

    def result(self, timeout: float | None = None) -> Answer:
        """Waits for its end. Raises what made it fail, or TimeoutError after so many seconds."""
        with self._changed:
            if not self._changed.wait_for(self.done, timeout):
                raise TimeoutError(f"request {self.id} has not ended within {timeout} s")
        steps = list(self)
        logprobs = [value for step in steps for value in step.logprobs or ()]
        likeliest = [row for step in steps for row in step.top_logprobs or ()]
        return Answer(
            [token for step in steps for token in step.tokens],
            self.cached_tokens,
            steps[-1].finished if steps else Finish(0),
            logprobs if self._has_logprobs else None,
            likeliest if self._top else None,
        )

    def _add(self, emitted: Emitted, cached_tokens: int) -> None:
        with self._changed:
            self._emitted.append(emitted)
            self.cached_tokens = cached_tokens
            self._changed.notify_all()

    def _end(self, error: BaseException | None) -> None:
        with self._changed:
            self._is_done, self._error = True, error
            self._changed.notify_all()
