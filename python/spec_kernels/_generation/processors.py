"""Sorts transformers' logits processors into those that `accept` fuses, and edits of a row."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from spec_kernels._arrays import Tensor
from spec_kernels._generation.prompts import Prompts, one_per_row
from spec_kernels._types.sampling import Sampling

# In the order in which `Sampling` applies them.
_FUSED = {
    "TemperatureLogitsWarper": "temperature",
    "TopKLogitsWarper": "top_k",
    "TopPLogitsWarper": "top_p",
    "MinPLogitsWarper": "min_p",
}
# These set logits to -inf or 0, which a repetition penalty leaves alone.
_BANS = {
    "EncoderNoRepeatNGramLogitsProcessor",
    "ForcedBOSTokenLogitsProcessor",
    "ForcedEOSTokenLogitsProcessor",
    "MinLengthLogitsProcessor",
    "MinNewTokensLengthLogitsProcessor",
    "NoBadWordsLogitsProcessor",
    "NoRepeatNGramLogitsProcessor",
    "SuppressTokensAtBeginLogitsProcessor",
    "SuppressTokensLogitsProcessor",
}
# These read nothing but a row and its tokens, so they may also run on drafts that will fail.
_STATELESS = {
    *_FUSED,
    "EpsilonLogitsWarper",
    "EtaLogitsWarper",
    "ExponentialDecayLengthPenalty",
    "InfNanRemoveLogitsProcessor",
    "LogitNormalization",
    "NoBadWordsLogitsProcessor",
    "NoRepeatNGramLogitsProcessor",
    "RepetitionPenaltyLogitsProcessor",
    "SequenceBiasLogitsProcessor",
    "TopHLogitsWarper",
    "TypicalLogitsWarper",
    "WatermarkLogitsProcessor",
    "WhisperTimeStampLogitsProcessor",
}
# These search the ids for tokens, and padding is no token of the text.
_SEARCHING = {
    "NoBadWordsLogitsProcessor",
    "NoRepeatNGramLogitsProcessor",
    "RepetitionPenaltyLogitsProcessor",
    "SequenceBiasLogitsProcessor",
}
# These count the ids, and padding is no token of the text.
_COUNTING = {"ForcedBOSTokenLogitsProcessor", "MinLengthLogitsProcessor"}
_PENALTY = "RepetitionPenaltyLogitsProcessor"


class Edit(NamedTuple):
    apply: Callable[[int, Tensor, Tensor], object]
    """Changes logits [1, V] in place, given their sequence and the ids [1, length] before them."""
    first: int = 0
    last: float = math.inf
    """It applies where the ids have a length from `first` to `last`."""
    reads_ids: bool = True
    may_keep_state: bool = False
    skips_padding: bool = False
    """Whether its ids are the sequence's own, so that the rest of the batch cannot matter."""
    takes_batch: bool = False
    """Whether it gets all sequences at once, [B, V] and [B, length], as from transformers."""


class _OnePerRow(NamedTuple):
    """Stands in a list of processors for one that is another for each sequence."""

    processors: list[Any]
    skips_padding: bool


def stock_name(value: object) -> str:
    """Returns the name of a class of transformers' own. A subclass may do anything."""
    kind = type(value)
    return kind.__name__ if kind.__module__.startswith("transformers.generation.") else ""


def _set_tokens(tokens: Tensor, vocabulary: int, device: Any, forces: bool) -> Callable[..., None]:
    import torch

    ids = torch.as_tensor(tokens).reshape(-1).long()
    ids = ids[(ids >= 0) & (ids < vocabulary)].to(device)

    def apply(_sequence: int, _ids: Tensor, logits: Tensor) -> None:
        if forces:
            logits.fill_(-math.inf)
        logits.index_fill_(1, ids, 0 if forces else -math.inf)

    return apply


def _read_fixed_tokens(own: Any) -> tuple[Tensor, int, float] | None:
    """Returns the tokens that a processor bans or forces, and the first and the last length."""
    match stock_name(own):
        case "MinLengthLogitsProcessor":
            return own.eos_token_id, 0, own.min_length - 1
        case "MinNewTokensLengthLogitsProcessor":
            return own.eos_token_id, 0, own.prompt_length_to_skip + own.min_new_tokens - 1
        case "SuppressTokensLogitsProcessor":
            return own.suppress_tokens, 0, math.inf
        case "SuppressTokensAtBeginLogitsProcessor":
            return own.begin_suppress_tokens, own.begin_index, own.begin_index
        case "ForcedBOSTokenLogitsProcessor":
            return own.bos_token_id, 1, 1
        case "ForcedEOSTokenLogitsProcessor":
            return own.eos_token_id, own.max_length - 1, own.max_length - 1
    return None


def _keep_row(processor: Any, row: int, prompts: Prompts) -> Any:
    """Returns one row of a processor that holds the source of each, without its padding."""
    import torch

    kind, own = type(processor), copy.copy(processor)
    padded, source = prompts.padded_sources[row][None], torch.tensor([prompts.own_sources[row]])
    # The caller may have made it with other ids than the model reads.
    if stock_name(processor) == "EncoderNoRepeatNGramLogitsProcessor":
        held = processor.generated_ngrams[row * processor.batch_size // len(prompts.tokens)]
        if [held] == kind(processor.ngram_size, padded).generated_ngrams:
            return kind(processor.ngram_size, source)
        own.generated_ngrams, own.batch_size = [held], 1
        return own
    every = processor.encoder_input_ids
    held = every[row * len(every) // len(prompts.tokens)][None]
    own.encoder_input_ids = source.to(held.device) if held.tolist() == padded.tolist() else held
    return own


def _make_edit(processor: Any, prompts: Prompts, vocabulary: int, device: Any) -> Edit:
    name = stock_name(processor)
    if fixed := _read_fixed_tokens(processor):
        tokens, first, last = fixed
        apply = _set_tokens(tokens, vocabulary, device, forces=name.startswith("Forced"))
        return Edit(apply, first, last, reads_ids=False, skips_padding=name in _COUNTING)
    if name in ("EncoderNoRepeatNGramLogitsProcessor", "EncoderRepetitionPenaltyLogitsProcessor"):
        rows = range(len(prompts.tokens))
        processor = _OnePerRow([_keep_row(processor, row, prompts) for row in rows], True)
    if isinstance(processor, _OnePerRow):
        each = processor.processors
        return Edit(
            lambda sequence, ids, row: row.copy_(each[sequence](ids, row)),
            skips_padding=processor.skips_padding,
        )
    if name == "PrefixConstrainedLogitsProcessor":

        def constrain(sequence: int, ids: Tensor, logits: Tensor) -> None:
            allow, prompt = processor._prefix_allowed_tokens_fn, sequence // processor._num_beams
            logits.copy_(type(processor)(lambda _, own: allow(prompt, own), 1)(ids, logits))

        return Edit(constrain, may_keep_state=True)

    def apply_as_given(_sequence: int, ids: Tensor, logits: Tensor) -> None:
        logits.copy_(processor(ids, logits))

    if name in _STATELESS:
        skips = name in _SEARCHING and not getattr(processor, "prompt_ignore_length", None)
        return Edit(apply_as_given, skips_padding=skips)

    # It may keep what it is given, so that must not change afterwards.
    def apply_to_copy(_sequence: int, ids: Tensor, logits: Tensor) -> None:
        logits.copy_(processor(ids, logits.clone()))

    return Edit(apply_to_copy, may_keep_state=True, takes_batch=True)


def _read_ignored_lengths(processor: Any, prompts: Prompts) -> Any:
    """transformers keeps a repetition penalty off the padding with a length for each row."""
    lengths = getattr(processor, "prompt_ignore_length", None)
    if stock_name(processor) != _PENALTY or not getattr(lengths, "ndim", 0):
        return processor
    lengths = one_per_row("prompt_ignore_length", lengths, len(prompts.tokens))
    paddings = (prompts.ids.shape[1] - len(own) for own in prompts.tokens)
    if all(length <= padding for length, padding in zip(lengths, paddings, strict=True)):
        return type(processor)(processor.penalty)
    return _OnePerRow([type(processor)(processor.penalty, length) for length in lengths], False)


def simplify(given: Iterable[Any], prompts: Prompts) -> list[Any]:
    """Takes out what transformers adds to the processors to allow for padding."""
    processors = [_read_ignored_lengths(own, prompts) for own in given]
    # `min_new_tokens` also comes as a least length, which counts the padding.
    repeated = {
        own.prompt_length_to_skip + own.min_new_tokens
        for own in processors
        if stock_name(own) == "MinNewTokensLengthLogitsProcessor"
    }
    return [
        own
        for own in processors
        if stock_name(own) != "MinLengthLogitsProcessor" or own.min_length not in repeated
    ]


def _take_filters(processors: list[Any]) -> dict[str, Any]:
    """Removes from the end of the list what `Sampling` does last."""
    options = {}
    if processors and stock_name(processors[-1]) == "LogitNormalization":
        processors.pop()
    for name, option in reversed(_FUSED.items()):
        if processors and stock_name(last := processors[-1]) == name:
            keeps_one = getattr(last, "min_tokens_to_keep", 1) == 1
            is_plain = getattr(last, "filter_value", -math.inf) == -math.inf
            if not (keeps_one and is_plain and getattr(last, option)):
                break
            options[option] = getattr(processors.pop(), option)
    return options


def fuse(given: Iterable[Any], samples: bool) -> tuple[Sampling, list[Any]]:
    """Returns the processors that a `Sampling` can stand for, and those to run before it."""
    processors = list(given)
    sampling = Sampling(**_take_filters(processors)) if samples else Sampling(temperature=0)
    others = [own for own in processors if stock_name(own) not in _BANS]
    last: Any = others[-1] if others else None
    if stock_name(last) == _PENALTY and not last.prompt_ignore_length:
        processors = [own for own in processors if own is not last]
        sampling = dataclasses.replace(sampling, repetition_penalty=last.penalty)
    return sampling, processors


def interleave(
    sampling: Sampling, given: Iterable[Any], config: Any, batch: int
) -> tuple[Sampling, list[Any]]:
    """Like `fuse`, for a caller's own `Sampling`, whose stages go where transformers has them."""
    from transformers import RepetitionPenaltyLogitsProcessor

    is_greedy = isinstance(sampling.temperature, float) and sampling.temperature == 0
    filters = sampling.active.keys() & {*_FUSED.values(), "top_a"}
    if config.watermarking_config is not None and filters and not is_greedy:
        raise ValueError(
            f"a watermark comes after {min(filters)}, so give that as a keyword, not in sampling"
        )
    # Sampling normalises last in any case.
    processors = list(given)[: -1 if config.renormalize_logits else None]
    before = (config.sequence_bias is not None) + (
        config.encoder_repetition_penalty not in (None, 1)
    )
    is_first = sampling.stages.index("repetition_penalty") < sampling.stages.index("temperature")
    commutes = all(stock_name(own) in _BANS for own in processors[before:])
    if commutes or not is_first or "repetition_penalty" not in sampling.active:
        return sampling, processors
    penalty = sampling.repetition_penalty
    is_shared = isinstance(penalty, float)
    rows = [penalty] * batch if is_shared else one_per_row("repetition_penalty", penalty, batch)
    processors.insert(before, _OnePerRow(list(map(RepetitionPenaltyLogitsProcessor, rows)), True))
    return dataclasses.replace(sampling, repetition_penalty=1.0), processors


def make_edits(
    processors: Iterable[Any], prompts: Prompts, vocabulary: int, device: Any
) -> list[Edit]:
    return [_make_edit(processor, prompts, vocabulary, device) for processor in processors]
