"""`sk.Engine`."""

import itertools
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from spec_kernels import _native
from spec_kernels._arguments.tree import Tree
from spec_kernels._generation.depths import list_ranges, read_shape
from spec_kernels._generation.grammar import Matcher, read_grammar
from spec_kernels._generation.prompts import read_seeds, split_sampling
from spec_kernels._generation.results import Listener
from spec_kernels._generation.running import read_cache_bytes
from spec_kernels._generation.statistics import Statistics, add_totals
from spec_kernels._serving.backend import Backend
from spec_kernels._serving.exported import ExportedBackend
from spec_kernels._serving.request import Request
from spec_kernels._serving.ticket import Ticket
from spec_kernels._serving.worker import Worker
from spec_kernels._support.extras import require_models
from spec_kernels._support.limits import MAX_INT32, check_integer
from spec_kernels._types.sampling import Sampling, check_sampling

_OWN = object()


@dataclass
class EngineStatistics(Statistics):
    """The totals since the engine's cache was made, and its load at its latest step."""

    preemptions: int = 0
    """How often a request has gone back to wait, as the cache was full."""
    running: int = 0
    waiting: int = 0
    cache_usage: float = 0.0
    """The share of the cache that running requests hold."""


def _read_ids(name: str, ids: Any, vocabulary: int) -> list[int]:
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(ids, str | bytes) or not isinstance(ids, Iterable):
        raise TypeError(f"{name} must be a list of token ids, not a {type(ids).__name__}")
    return [check_integer(f"each of {name}", token, 0, vocabulary - 1) for token in ids]


class Engine:
    """Generates for requests that join and leave at any step, on a thread of its own.

    If the model's pass is compiled, a request's tokens and logprobs are those that it gets alone,
    whatever the load, the cache's contents or the depth. Close the engine, or use it in a `with`.

    Args:
        model: A transformers decoder, or a folder from `spec-kernels export`. A change to a model
            takes effect, and empties the cache, when a request finds the engine idle.
        draft: As for `generate`, so by default "ngram". An export has its own, or takes None.
        depth, tree: As for `generate`.
        max_batch: The most requests in a step. Others wait.
        cache_bytes: The memory for keys, values and recurrent states. By default it is enough for
            32,768 tokens or for the model's longest text, but at most 4 GiB.
        order: That of `Sampling`, for all requests.
        device: For an export, "cpu", "cuda", "cuda:N" or "sim". By default a GPU if it has code
            for one, and there is one.
    """

    _watches_model = True

    def __init__(
        self,
        model: Any,
        draft: Any = _OWN,
        *,
        depth: Any = "auto",
        tree: Tree | None = None,
        max_batch: int = 32,
        cache_bytes: int | None = None,
        order: str | Sequence[str] = "transformers",
        device: object = None,
    ) -> None:
        options = {
            "max_batch": check_integer("max_batch", max_batch, 1, MAX_INT32),
            "cache_bytes": read_cache_bytes(cache_bytes),
        }
        shape = read_shape(depth, tree, draft is not None)
        self._stages = Sampling(order=order).stages
        self._backend: Backend
        if isinstance(model, str | os.PathLike):
            if draft not in (_OWN, None) or self._stages != Sampling().stages:
                raise ValueError(
                    "an export has its own drafter, and transformers' order of options"
                )
            self._backend = ExportedBackend(model, device, shape)
        else:
            require_models("sk.Engine")
            from spec_kernels._serving.loaded import LoadedBackend

            if device is not None:
                raise ValueError("device is for an export; a model runs where it is")
            draft = "ngram" if draft is _OWN else draft
            self._backend = LoadedBackend(model, draft, shape, depth == "auto", self._stages)
        self._ids = itertools.count()
        self._worker = Worker(
            self._backend, self._watches_model, depths=list_ranges(depth), **options
        )
        self._close = weakref.finalize(self, self._worker.close)

    @property
    def max_length(self) -> int:
        """The most tokens that a prompt and its answer can have together."""
        return self._worker.max_length

    @property
    def default_sampling(self) -> Sampling:
        """What the model's generation config says."""
        return self._backend.defaults.sampling

    @property
    def stats(self) -> EngineStatistics:
        if not (engine := self._worker.engine):
            raise RuntimeError("the engine is closed")
        counted = engine.statistics()
        load = {
            name: counted[name] for name in ("preemptions", "running", "waiting", "cache_usage")
        }
        add_totals(stats := EngineStatistics(**load), counted)
        return stats

    def _read_sampling(self, sampling: Sampling | None) -> tuple[float, ...]:
        if sampling is None:
            sampling = self.default_sampling
        else:
            check_sampling(sampling)
            orders = sampling.stages, self._stages
            own, ours = ([stage for stage in order if stage in sampling.active] for order in orders)
            if own != ours:
                raise ValueError("an engine has one order of options; give it to sk.Engine(order=)")
        return split_sampling(sampling, 1)[0]

    def submit(
        self,
        prompt_ids: Iterable[int],
        *,
        max_new_tokens: int | None = None,
        sampling: Sampling | None = None,
        seed: int | None = None,
        stop_tokens: Iterable[int] | None = None,
        logprobs: bool = False,
        top_logprobs: int = 0,
        json_schema: Any = None,
        grammar: Any = None,
        tokenizer: Any = None,
        on_tokens: Listener | None = None,
        on_end: Callable[[Request], object] | None = None,
    ) -> Request:
        """Queues a request from any thread. One that could never run raises at once.

        Args:
            max_new_tokens: By default as many as `max_length` leaves room for.
            sampling, stop_tokens: By default those of the model's generation config.
            seed: By default a fresh one.
            logprobs: Whether to report the model's own for each token.
            top_logprobs: How many of the likeliest tokens to report at each position, up to 20.
            json_schema, grammar, tokenizer: As for `generate`.
            on_tokens, on_end: Get each `Emitted`, and then the request once it has ended. They run
                on the engine's thread, so they must not wait for it.
        """
        backend, vocabulary = self._backend, self._backend.vocabulary
        prompt = _read_ids("prompt_ids", prompt_ids, vocabulary)
        if max_new_tokens is None:
            max_new_tokens = max(1, self.max_length - len(prompt))
        count = min(check_integer("max_new_tokens", max_new_tokens, 0), MAX_INT32)
        top = check_integer("top_logprobs", top_logprobs, 0, _native.MAX_TOP_LOGPROBS)
        if logprobs not in (False, True):
            raise ValueError(f"logprobs must be False or True, not {logprobs!r}")
        ends = backend.defaults.stop_tokens
        ends = ends if stop_tokens is None else _read_ids("stop_tokens", stop_tokens, vocabulary)
        fields, (own_seed,) = self._read_sampling(sampling), read_seeds(seed, 1)
        compiled = read_grammar(
            json_schema, grammar, lambda: tokenizer or backend.find_tokenizer(), vocabulary, ends
        )
        if compiled:
            ends = [*ends, *compiled.tokenizer_info.stop_token_ids]

        request = Request(next(self._ids), self._cancel, bool(logprobs), top)
        matcher = compiled and Matcher(compiled, backend.shape)
        ticket = Ticket(request, prompt, matcher, on_tokens, on_end)
        masks = ticket.fill_masks if matcher else None
        arguments = prompt, count, fields, own_seed, ends, bool(logprobs), top, masks
        self._worker.submit(ticket, lambda engine: engine.submit(request.id, *arguments))
        return request

    def _cancel(self, id: int) -> None:
        """A request holds this method, so its engine lives as long as it is waited for."""
        self._worker.cancel(id)

    def close(self) -> None:
        """Cancels all requests, and frees the cache."""
        self._close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
