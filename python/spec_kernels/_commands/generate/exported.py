"""Answers one prompt from an export, without torch."""

import dataclasses
import math
import time
from argparse import Namespace
from typing import Any

from spec_kernels._commands.generate.comparison import compare
from spec_kernels._commands.generate.outcome import Outcome, settle_options, stream_answer
from spec_kernels._commands.text.display import Progress, TextStream
from spec_kernels._commands.text.opening import open_export, open_exports_codec
from spec_kernels._commands.text.options import override_sampling
from spec_kernels._commands.text.stops import StoppingText
from spec_kernels._generation import Emitted
from spec_kernels._types.codes import Finish


def _cut_at_stop(emitted: Emitted, text: StoppingText) -> Emitted:
    for count, token in enumerate(emitted.tokens, 1):
        text.add(token)
        if text.has_stopped:
            return dataclasses.replace(emitted, tokens=emitted.tokens[:count], finished=Finish.STOP)
    return emitted


def reply_from_export(options: Namespace, progress: Progress) -> int:
    codec = open_exports_codec(options)
    prompt = codec.encode_prompt(options.prompt, options.system, options.raw)

    def run(stream: TextStream | None = None, limit: float = math.inf) -> Outcome:
        drafting: dict[str, Any] = {} if stream else {"draft": None}
        start, tokens = time.perf_counter(), []
        text = StoppingText(codec.tokenizer, options.stop or ())
        with open_export(options, max_batch=1, **drafting) as engine:
            setup = time.perf_counter() - start
            settle_options(options, engine.max_length - len(prompt))
            request = engine.submit(
                prompt,
                max_new_tokens=int(min(limit, options.max_new_tokens)),
                sampling=override_sampling(engine.default_sampling, options),
                seed=options.seed,
                json_schema=options.json_schema,
            )
            for emitted in (_cut_at_stop(own, text) if options.stop else own for own in request):
                tokens += emitted.tokens
                if stream:
                    stream(emitted)
                if emitted.finished:
                    break
            (stats := engine.stats).seconds["setup"] = setup
        return Outcome(tokens, emitted.finished, stats)

    def answer() -> Outcome:
        return stream_answer(run, codec.tokenizer, options, progress)

    if not options.compare:
        answer()
        return 0
    return 0 if compare(answer, run) else 1
