"""Runs the routes under uvicorn."""

import asyncio
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

_SECONDS_TO_FINISH = 5


class Listener(uvicorn.Server):
    """When it is told to stop, `end_requests` ends those that do not finish in time."""

    def __init__(self, app: Any, connections: int, end_requests: Callable[[], None]) -> None:
        config = uvicorn.Config(
            app,
            log_level="warning",
            # A path or a query may hold anything.
            access_log=False,
            limit_concurrency=connections,
            timeout_graceful_shutdown=3 * _SECONDS_TO_FINISH,
        )
        super().__init__(config)
        self._end_requests = end_requests

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_SECONDS_TO_FINISH, self._end_requests)
        await super().shutdown(sockets)
