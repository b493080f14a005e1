"""The `spec-kernels chat` command."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from spec_kernels._commands.text.display import Progress, TextStream, choose_marks, showing_progress
from spec_kernels._commands.text.opening import open_engine
from spec_kernels._commands.text.options import (
    Commands,
    add_cache_option,
    add_model_options,
    add_text_options,
    override_sampling,
    reporting,
)
from spec_kernels._serving import Engine

if TYPE_CHECKING:
    from spec_kernels._commands.text.codec import Codec, Messages

_HELP = "Each line is a message. Ctrl-C cuts an answer short, /clear starts anew, and Ctrl-D ends."


def add_command(commands: Commands) -> None:
    parser = commands.add_parser("chat", help="talk with a model", description=_HELP)
    parser.set_defaults(run=reporting("chat", _run))
    add_model_options(parser)
    add_cache_option(parser)
    add_text_options(parser, "all that there is room for")


def _read_messages() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from (line.decode("utf-8-sig").strip() for line in sys.stdin.buffer)
        return
    # Importing it gives `input` its editing keys.
    with suppress(ImportError):
        import readline  # noqa: F401
    print(_HELP, file=sys.stderr)
    with suppress(EOFError):
        while True:
            yield input("\n> ").strip()


def _answer(
    engine: Engine, codec: "Codec", messages: "Messages", options: Namespace, progress: Progress
) -> str:
    prompt = codec.encode_chat(messages)
    stream = TextStream(codec.tokenizer, options.marks or choose_marks(), progress)
    sampling, most = override_sampling(engine.default_sampling, options), options.max_new_tokens
    most = most and max(1, min(most, engine.max_length - len(prompt)))
    request = engine.submit(prompt, max_new_tokens=most, sampling=sampling, seed=options.seed)
    shown = []
    try:
        for emitted in request:
            stream(emitted)
            shown += emitted.tokens
    except KeyboardInterrupt:
        request.cancel()
    stream.end()
    cached = request.result().cached_tokens
    print(
        f"[{len(shown)} tokens, after {len(prompt)} of which {cached} were cached]", file=sys.stderr
    )
    return str(codec.tokenizer.decode(shown, skip_special_tokens=True))


def _run(options: Namespace) -> int:
    with showing_progress() as progress:
        engine, codec = open_engine(options, max_batch=1)
        progress.end_line()
        if not codec.has_template:
            raise ValueError(f"'{options.model}' has no chat template; use spec-kernels generate")
        override_sampling(engine.default_sampling, options)
        opening = [{"role": "system", "content": options.system}] if options.system else []
        messages = opening
        with engine:
            for line in filter(None, _read_messages()):
                if line == "/clear":
                    messages = opening
                    continue
                asked = [*messages, {"role": "user", "content": line}]
                try:
                    text = _answer(engine, codec, asked, options, progress)
                    messages = [*asked, {"role": "assistant", "content": text}]
                except ValueError as error:
                    print(
                        f"That message was left out: {error}. /clear starts anew.", file=sys.stderr
                    )
    return 0
