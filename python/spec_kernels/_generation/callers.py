"""Looks at the `generate` methods that are running, or that a model has in place of the usual."""

import functools
import inspect
from collections.abc import Iterator
from types import FrameType
from typing import Any


def _find_frames(function: Any) -> Iterator[FrameType]:
    code, frame = getattr(inspect.unwrap(function), "__code__", None), inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code is code:
            yield frame


def read_withheld(name: str, input_ids: Any) -> Any:
    """Returns an argument of transformers' `generate`, which passes some to no custom loop."""
    from transformers import GenerationMixin

    for frame in _find_frames(GenerationMixin.generate):
        if frame.f_locals.get("input_ids") is input_ids:
            return frame.f_locals[name]
    return None


def check_usual_generate(model: Any) -> None:
    """Raises if `model.generate` does more than transformers' own, which we would leave out."""
    from transformers import GenerationMixin
    from transformers.models.whisper.generation_whisper import WhisperGenerationMixin

    method = vars(model).get("generate", type(model).generate)
    # A partial function with no keywords is no more than the one that it holds.
    is_bare = not getattr(method, "keywords", None)
    method = getattr(method, "func", method) if isinstance(method, functools.partial) else method
    usual = GenerationMixin.generate, WhisperGenerationMixin.generate
    is_usual = is_bare and getattr(method, "__func__", method) in usual
    if not (is_usual or any(_find_frames(method))):
        raise ValueError(
            f"a {type(model).__name__} has its own generate method, which sk.generate would skip; "
            "call model.generate(custom_generate=sk.custom_generate)"
        )
