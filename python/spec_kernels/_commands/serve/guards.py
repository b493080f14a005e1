"""Says who may call, and how much they may send."""

import asyncio
import hmac
import ipaddress
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request

from spec_kernels._commands.serve.errors import Refusal
from spec_kernels._support.files import parse_json

_BODY_SECONDS = 60


def _is_loopback(url: str, own_host: str) -> bool:
    try:
        name = urlsplit(url).hostname or ""
        return name in ("localhost", own_host.lower()) or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def check_caller(request: Request, key: str | None, own_host: str) -> None:
    """With no key, a web page must not reach the server through its visitor's browser."""
    headers = request.headers
    if key:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(
            given.encode("latin-1"), key.encode(errors="surrogateescape")
        )
        if scheme.lower() != "bearer" or not is_right:
            raise Refusal("the API key is missing or wrong", 401)
        return
    places = f"//{headers.get('host', 'localhost')}", headers.get("origin", "//localhost")
    if not all(_is_loopback(place, own_host) for place in places):
        raise Refusal("a server with no API key takes no other Host or Origin than its own", 403)


async def read_json(request: Request, most_bytes: int) -> Any:
    too_large = Refusal(f"the body has more than {most_bytes} bytes", 413)

    async def read_body() -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > most_bytes:
                raise too_large
        return bytes(body)

    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large
    try:
        return parse_json(await asyncio.wait_for(read_body(), _BODY_SECONDS))
    except asyncio.TimeoutError:
        raise Refusal(f"the body did not arrive within {_BODY_SECONDS} s", 408) from None
    except ValueError as error:
        raise Refusal(f"the body is not JSON: {error}") from None
