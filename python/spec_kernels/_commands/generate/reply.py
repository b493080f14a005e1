"""Answers one prompt from a checkpoint."""

import math
from argparse import Namespace
from typing import Any

from spec_kernels._commands.generate.comparison import compare
from spec_kernels._commands.generate.outcome import Outcome, settle_options, stream_answer
from spec_kernels._commands.text.checkpoint import load_codec, load_drafter, load_model
from spec_kernels._commands.text.display import Progress
from spec_kernels._generation import generate
from spec_kernels._models import position_limit


def _read_settings(options: Namespace) -> dict[str, Any]:
    settings = {name: vars(options)[name] for name in ("temperature", "top_k", "top_p")}
    if options.temperature == 0:
        settings = {"do_sample": False}
    elif any(value is not None for value in settings.values()):
        settings["do_sample"] = True
    settings |= {
        "repetition_penalty": options.repetition_penalty,
        "stop_strings": options.stop,
        "json_schema": options.json_schema,
        "seed": options.seed,
    }
    return {name: value for name, value in settings.items() if value is not None}


def reply(options: Namespace, progress: Progress) -> int:
    model = load_model(options)
    codec = load_codec(model)
    if not (prompt := codec.encode_prompt(options.prompt, options.system, options.raw)):
        raise ValueError(f"'{options.model}' has no tokenizer that can read the prompt")
    start = 1 if model.config.is_encoder_decoder else len(prompt)
    settle_options(options, position_limit(model) - start)
    # With no mask, a pad token in the text would be taken for padding.
    settings: dict[str, Any] = _read_settings(options) | {"attention_mask": [[1] * len(prompt)]}
    # Neither run of a comparison may find its prompt in the cache.
    settings |= {"tokenizer": codec.tokenizer, "cache_bytes": 0}

    def run(limit: float = math.inf, **drafting: Any) -> Outcome:
        count: Any = min(limit, options.max_new_tokens)
        drafting.setdefault("draft", None)
        found = generate(model, [prompt], max_new_tokens=count, **drafting, **settings)
        return Outcome(found.sequences[0].tolist(), int(found.finished[0]), found.stats)

    def answer() -> Outcome:
        drafting = {"draft": load_drafter(options, model), "depth": options.depth}
        return stream_answer(
            lambda stream: run(on_tokens=stream, **drafting), codec.tokenizer, options, progress
        )

    if not options.compare:
        answer()
        return 0
    return 0 if compare(answer, run) or not model.acceleration.is_bit_identical else 1
