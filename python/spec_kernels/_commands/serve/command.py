"""Reads the command line, and listens."""

import ipaddress
import logging
import os
import socket
from argparse import Namespace

from spec_kernels._commands.text.display import showing_progress
from spec_kernels._commands.text.opening import open_engine
from spec_kernels._commands.text.options import (
    Commands,
    add_cache_option,
    add_model_options,
    count,
    reporting,
)
from spec_kernels._support.extras import require_extra

_KEY_VARIABLE = "SPEC_KERNELS_API_KEY"
# Beyond the requests that the engine holds, so many connections may be idle or still sending.
_SPARE_CONNECTIONS = 256


def add_command(commands: Commands) -> None:
    parser = commands.add_parser(
        "serve",
        help="serve a model over OpenAI's API",
        description="Serves /v1/chat/completions, /v1/completions, /v1/models, /health, /metrics.",
    )
    parser.set_defaults(run=reporting("serve", _run))
    add_model_options(parser)
    add_cache_option(parser)
    add = parser.add_argument
    add(
        "--host",
        default="127.0.0.1",
        help="any but a loopback one needs a key (default: 127.0.0.1)",
    )
    add("--port", type=count, default=8000, help="0 takes a free one (default: 8000)")
    add("--api-key", metavar="KEY", help=f"default: ${_KEY_VARIABLE}, which other users cannot see")
    add("--name", help="what clients call the model (default: MODEL)")
    add("--max-batch", type=count, default=32, metavar="N", help="requests in a step (default: 32)")
    add("--max-queue", type=count, default=256, metavar="N", help="more that wait (default: 256)")
    add("--max-body-bytes", type=count, default=1 << 22, metavar="N", help="default: 4 MiB")


def _bind(options: Namespace) -> socket.socket:
    """A mistake shows before the model has loaded."""
    if options.port > 65535:
        raise ValueError(f"--port must be at most 65535, not {options.port}")
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            options.host, options.port, type=socket.SOCK_STREAM
        )[0]
        if not (options.api_key or ipaddress.ip_address(address[0]).is_loopback):
            raise ValueError(
                f"other machines can reach {options.host}, so give --api-key or {_KEY_VARIABLE}"
            )
        # asyncio turns Nagle's delay off only for a socket that names its protocol.
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise OSError(f"cannot listen on {options.host}:{options.port}: {error.strerror}") from None
    return listener


def _run(options: Namespace) -> int:
    options.api_key = options.api_key or os.environ.get(_KEY_VARIABLE)
    require_extra("the server", "serve", ["fastapi", "uvicorn", "prometheus_client"])
    with _bind(options) as listener, showing_progress():
        from spec_kernels._commands.serve.app import Server
        from spec_kernels._commands.serve.listening import Listener

        engine, codec = open_engine(options, options.max_batch)
        connections = options.max_batch + options.max_queue + _SPARE_CONNECTIONS
        server = Listener(Server(engine, codec, options).app, connections, engine.close)
        listener.listen(server.config.backlog)
        host, port = listener.getsockname()[:2]
        place = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        log = logging.getLogger("spec_kernels")
        log.info("The model's sampling options: %s", engine.default_sampling.active or "none")
        log.info("Serving at %s/v1", place)
        with engine:
            server.run([listener])
    return 0
