"""The server's routes."""

import asyncio
import json
import logging
import time
from argparse import Namespace
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import StreamingResponse
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from spec_kernels._commands.serve.bodies import Body, ChatBody, CompletionBody, read_body
from spec_kernels._commands.serve.errors import Refusal
from spec_kernels._commands.serve.follower import Delta, Follower
from spec_kernels._commands.serve.guards import check_caller, read_json
from spec_kernels._commands.serve.metrics import Metrics
from spec_kernels._commands.serve.replies import ChatReplies, Replies
from spec_kernels._commands.text.codec import Codec
from spec_kernels._commands.text.options import override_sampling
from spec_kernels._commands.text.stops import StoppingText
from spec_kernels._serving import Engine

_Route = Callable[[Request], Awaitable[Response]]


def _respond(body: object, status: int = 200) -> Response:
    headers = {"Retry-After": "1"} if status == 429 else None
    return Response(json.dumps(body), status, headers, "application/json")


def _make_event(body: object) -> str:
    return f"data: {json.dumps(body)}\n\n"


def _hide(error: Exception) -> Refusal:
    """An error's text may quote a prompt, so the log gets only its kind."""
    if isinstance(error, Refusal):
        return error
    logging.getLogger("spec_kernels").error("A request failed with a %s.", type(error).__name__)
    return Refusal(f"the request failed: {error}", 500)


class Server:
    def __init__(self, engine: Engine, codec: Codec, options: Namespace) -> None:
        self._engine, self._codec, self._options = engine, codec, options
        self._name, self._started = options.name or options.model, int(time.time())
        self._metrics = Metrics(engine, self._name)
        self._num_held = 0
        self._watchers: set[asyncio.Task[None]] = set()

        self.app = app = FastAPI(openapi_url=None, exception_handlers={HTTPException: self._refuse})
        app.add_route("/health", self._report_health)
        app.add_route("/metrics", self._guard(self._report_metrics))
        app.add_route("/v1/models", self._guard(self._list_models))
        app.add_route("/v1/models/{name:path}", self._guard(self._describe_model))
        app.add_route("/v1/completions", self._guard(self._complete), ["POST"])
        app.add_route("/v1/chat/completions", self._guard(self._chat), ["POST"])

    def _guard(self, route: _Route) -> _Route:
        async def guarded(request: Request) -> Response:
            try:
                check_caller(request, self._options.api_key, self._options.host)
                return await route(request)
            except ClientDisconnect:
                return Response(status_code=400)
            except Exception as error:
                refusal = _hide(error)
                return _respond(refusal.describe(), refusal.status)

        return guarded

    async def _refuse(self, request: Request, error: Any) -> Response:
        refusal = Refusal(f"{request.method} {request.url.path} is not supported")
        return _respond(refusal.describe(), error.status_code)

    async def _report_health(self, request: Request) -> Response:
        is_up = self._engine._worker.engine is not None
        return _respond({"status": "ok" if is_up else "down"}, 200 if is_up else 503)

    async def _report_metrics(self, request: Request) -> Response:
        return Response(self._metrics.print(), media_type=CONTENT_TYPE_LATEST)

    def _find_model(self, name: str | None) -> dict[str, Any]:
        if name and name not in (self._name, Path(self._name).name):
            raise Refusal(f"this server has the model {self._name!r}, not {name!r}", 404, "model")
        card = {"id": self._name, "object": "model", "created": self._started, "owned_by": "local"}
        return card | {"max_model_len": self._engine.max_length}

    async def _list_models(self, request: Request) -> Response:
        return _respond({"object": "list", "data": [self._find_model(None)]})

    async def _describe_model(self, request: Request) -> Response:
        return _respond(self._find_model(request.path_params["name"]))

    async def _complete(self, request: Request) -> Response:
        return await self._answer(request, CompletionBody, Replies)

    async def _chat(self, request: Request) -> Response:
        return await self._answer(request, ChatBody, ChatReplies)

    def _submit(self, body: Body, loop: asyncio.AbstractEventLoop) -> Follower:
        """Runs on another thread, as a long prompt or a schema takes a while."""
        engine, top = self._engine, body.count_top_logprobs()
        try:
            prompt = body.encode(self._codec)
            before = prompt if isinstance(body, CompletionBody) else []
            return Follower(
                engine,
                loop,
                prompt,
                lambda: StoppingText(self._codec.tokenizer, body.stops, before),
                max_new_tokens=body.count_new_tokens(engine.max_length - len(prompt)),
                sampling=override_sampling(engine.default_sampling, body),
                seed=body.seed,
                stop_tokens=[] if body.ignore_eos else None,
                logprobs=top is not None,
                top_logprobs=top or 0,
                json_schema=body.find_schema(),
            )
        except (ImportError, TypeError, ValueError) as error:
            raise Refusal(str(error)) from None

    async def _watch(self, request: Request, answer: Follower) -> None:
        """Cancels a request whose client leaves, and frees its place once the engine has."""

        async def cancel_on_leaving() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            answer.request.cancel()

        listener = asyncio.ensure_future(cancel_on_leaving())
        await answer.has_ended.wait()
        listener.cancel()
        self._num_held -= 1

    async def _start(self, request: Request, body: Body) -> Follower:
        if self._num_held >= (most := self._options.max_batch + self._options.max_queue):
            raise Refusal(f"the server holds {most} requests already; try again", 429)
        self._num_held += 1
        try:
            answer = await asyncio.to_thread(self._submit, body, asyncio.get_running_loop())
        except BaseException:
            self._num_held -= 1
            raise
        self._watchers.add(watcher := asyncio.ensure_future(self._watch(request, answer)))
        watcher.add_done_callback(self._watchers.discard)
        return answer

    async def _follow(self, answer: Follower, arrival: float) -> AsyncIterator[Delta]:
        reason, is_first = None, True
        try:
            async for delta in answer.follow():
                if is_first:
                    self._metrics.first_token.observe(time.perf_counter() - arrival)
                reason, is_first = delta.finish_reason, False
                yield delta
        finally:
            self._metrics.count_end(reason or ("error" if answer.request.exception() else "abort"))

    async def _answer(self, request: Request, kind: type[Body], form: type[Replies]) -> Response:
        arrival = time.perf_counter()
        body = read_body(kind, await read_json(request, self._options.max_body_bytes))
        self._find_model(body.model)
        replies = form(self._name, self._codec.tokenizer, body.count_top_logprobs() is not None)
        answer = await self._start(request, body)
        deltas = self._follow(answer, arrival)

        async def stream() -> AsyncIterator[str]:
            try:
                async for delta in deltas:
                    if delta.text or delta.tokens or delta.finish_reason:
                        yield _make_event(replies.make(delta, is_whole=False))
                if body.stream_options.include_usage:
                    yield _make_event(replies.make(None, False, answer.describe_usage()))
            except Exception as error:
                yield _make_event(_hide(error).describe())
            yield "data: [DONE]\n\n"

        if body.stream:
            headers = {"Cache-Control": "no-cache"}
            return StreamingResponse(stream(), headers=headers, media_type="text/event-stream")
        parts = [delta async for delta in deltas]
        tokens = [token for part in parts for token in part.tokens]
        whole = Delta("".join(part.text for part in parts), tokens, parts[-1].finish_reason)
        # Spelling the alternatives of a long answer would hold up all other requests.
        made = await asyncio.to_thread(replies.make, whole, True, answer.describe_usage())
        return _respond(made)
