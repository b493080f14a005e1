"""A request, as the engine's thread sees it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from spec_kernels import _native
from spec_kernels._generation.grammar import Matcher
from spec_kernels._generation.results import Listener, make_emitted
from spec_kernels._serving.request import Request

_Result = TypeVar("_Result")


@dataclass(eq=False)
class Ticket:
    request: Request
    prompt: list[int]
    matcher: Matcher | None
    on_tokens: Listener | None
    on_end: Callable[[Request], object] | None
    target: Any = None
    draft: Any = None
    """Each runs a model or a `Drafter` of the host's for this request, once that has begun."""
    error: BaseException | None = None

    def guard(self, function: Callable[..., _Result], *arguments: Any) -> _Result | None:
        """Runs code that belongs to this request. If that raises, the request fails alone."""
        if self.error is None:
            try:
                return function(*arguments)
            except BaseException as error:
                self.error = error
                self.request.cancel()
        return None

    def fill_masks(self, drafts: list[int], masks: Any) -> None:
        assert self.matcher
        self.guard(self.matcher.fill_masks, drafts, masks)

    def deliver(self, emission: _native.Emission) -> None:
        """Tokens that follow a failure mean nothing."""
        request = self.request
        if self.error is None and (emission.tokens or emission.finished or emission.status):
            logprobs = emission.logprobs if request._has_logprobs else None
            emitted = make_emitted(emission, logprobs, request._top)
            request._add(emitted, emission.cached_tokens)
            if self.matcher:
                self.guard(self.matcher.advance, emitted.tokens)
            if self.on_tokens:
                self.guard(self.on_tokens, emitted)
            if emitted.status and self.error is None:
                cause = f"the model's logits cannot be sampled: {emitted.status.name}"
                self.error = RuntimeError(cause)

    def end(self, error: BaseException | None = None) -> None:
        self.request._end(self.error or error)
        if self.on_end:
            try:
                self.on_end(self.request)
            except BaseException:
                # The request has its outcome already.
                logging.getLogger("spec_kernels").exception("A request's on_end has failed.")
