"""What generation gives its caller, as it goes and at the end."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from spec_kernels._arrays import Tensor
from spec_kernels._generation.statistics import Statistics
from spec_kernels._native import Emission
from spec_kernels._types.codes import Finish, Status


@dataclass(eq=False)
class Generation:
    sequences: Tensor
    """[B, length] as transformers returns them: the prompt, the new tokens, then padding."""
    stats: Statistics
    counts: Tensor = None
    """[B]: how many tokens are new."""
    finished: Tensor = None
    """[B]: the `Finish` of each sequence, or 0 for one that failed."""
    status: Tensor = None
    """[B]: 0, or the `Status` of a sequence that failed. It keeps the tokens of earlier steps."""
    logprobs: Tensor | None = None
    """[B, new tokens] float32, padded with 0. None unless asked for."""


@dataclass(frozen=True)
class Emitted:
    """What one step added to one sequence."""

    sequence: int
    """Its index in the batch, or the `id` of an engine's request."""
    tokens: list[int]
    accepted: int
    """So many of `tokens`, from the first on, are accepted drafts."""
    logprobs: list[float] | None
    finished: Finish
    status: Status
    top_logprobs: list[list[tuple[int, float]]] | None = None
    """For each token, the likeliest ids at its position with their logprobs, if asked for."""


def make_emitted(emission: Emission, logprobs: list[float] | None, top: int = 0) -> Emitted:
    likeliest = None
    if top:
        pairs = list(zip(emission.top_tokens, emission.top_logprobs, strict=True))
        rows = (pairs[start : start + top] for start in range(0, len(pairs), top))
        likeliest = [[pair for pair in row if pair[0] >= 0] for row in rows]
    ending = Finish(emission.finished), Status(emission.status)
    return Emitted(emission.id, emission.tokens, emission.accepted, logprobs, *ending, likeliest)


Listener = Callable[[Emitted], object]


@contextmanager
def ending(**given: Any) -> Iterator[list[Any]]:
    """Yields the streamers, and ends them whatever happens, or a reader would wait for ever."""
    streamers = {keyword: own for keyword, own in given.items() if own is not None}
    with ExitStack() as stack:
        for keyword, streamer in streamers.items():
            if not (hasattr(streamer, "put") and hasattr(streamer, "end")):
                raise TypeError(f"{keyword} needs the methods put and end; see also on_tokens")
            stack.callback(streamer.end)
        yield list(streamers.values())


def make_stream_tap(streamers: list[Any]) -> Callable[[Tensor, object], bool]:
    """Returns a stopping criterion that stops nothing, and streams each position of the batch."""

    def stream(ids: Tensor, _scores: object) -> bool:
        for streamer in streamers:
            streamer.put(ids[:, -1].cpu())
        return False

    return stream
