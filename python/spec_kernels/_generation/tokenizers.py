"""Finds a model's tokenizer, and checks that a draft model shares it."""

import functools
from dataclasses import replace
from typing import Any

from spec_kernels._models import vocabulary_size
from spec_kernels._models.origin import Origin, find_origins

# Models that share a tokenizer round its size up differently, but by less than this.
_MAX_PADDING = 1024
# A tuned model renames some of its special tokens.
_MAX_RENAMED = 0.05


@functools.lru_cache(maxsize=4)
def _load(origins: tuple[Origin, ...], vocabulary: int) -> Any:
    """A failure raises, so that it is not cached."""
    from transformers import AutoTokenizer

    problem: object = "it was not loaded from a checkpoint"
    for origin in origins:
        try:
            tokenizer = AutoTokenizer.from_pretrained(
                origin.name, trust_remote_code=False, **origin.hub_options
            )
        except (ImportError, OSError, TypeError, ValueError) as error:
            problem = error
            continue
        # A folder with no tokenizer's files yields an empty one.
        if 2 * len(tokenizer) > vocabulary:
            return tokenizer
        problem = f"'{origin.name}' has none that fits its vocabulary"
    raise LookupError(problem)


def find_tokenizer(model: Any, given: Any, option: str) -> Any:
    """Returns `given`, or else the tokenizer that is stored beside the model."""
    if given is not None:
        return given
    try:
        return _load(find_origins(model), vocabulary_size(model))
    except LookupError as error:
        raise ValueError(
            f"{option} needs the model's tokenizer, and none is stored beside it: {error}"
        ) from None


@functools.cache
def _find_difference(*models: tuple[tuple[Origin, ...], int]) -> str | None:
    """The check is not worth a download."""
    try:
        tokenizers = [
            _load(tuple(replace(origin, local_files_only=True) for origin in origins), vocabulary)
            for origins, vocabulary in models
        ]
    except LookupError:
        return None
    ids = list(range(min(map(len, tokenizers))))
    pairs = zip(ids, *(own.convert_ids_to_tokens(ids) for own in tokenizers), strict=True)
    different = [pair for pair in pairs if pair[1] != pair[2]]
    if len(different) <= _MAX_RENAMED * len(ids):
        return None
    return "id {} is {!r} to the draft model and {!r} to the model".format(*different[0])


def check_shared_tokenizer(draft: Any, model: Any) -> None:
    sizes, difference = (vocabulary_size(draft), vocabulary_size(model)), None
    origins = find_origins(draft), find_origins(model)
    if abs(sizes[0] - sizes[1]) >= _MAX_PADDING:
        difference = "the draft model has a vocabulary of {} and the model one of {}".format(*sizes)
    elif all(origins) and origins[0] != origins[1]:
        difference = _find_difference(*zip(origins, sizes, strict=True))
    if difference:
        raise ValueError(f"{difference}; they must share a tokenizer")
