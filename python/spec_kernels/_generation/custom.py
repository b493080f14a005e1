"""The decoding loop, in the form that transformers' `generate` calls."""

from collections.abc import Callable
from typing import Any

from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays import Tensor
from spec_kernels._generation.callers import read_withheld
from spec_kernels._generation.config import (
    CACHES,
    drop_modalities,
    refuse_states,
    refuse_unsupported,
)
from spec_kernels._generation.drafts import read_draft
from spec_kernels._generation.encoders import read_source
from spec_kernels._generation.prompts import Prompts, read_prompts, read_tokens
from spec_kernels._generation.results import Listener, ending
from spec_kernels._generation.running import Choices, make_job, run
from spec_kernels._generation.statistics import Meter, Statistics
from spec_kernels._models import check_model, unwrap, vocabulary_size
from spec_kernels._support.extras import require_models

_UNSET = object()
_HARMLESS = ("use_cache", "logits_to_keep", "cache_position", *CACHES)
# Whisper's own `generate` has made processors of the first two.
_HONOURED = ("return_timestamps", "no_speech_threshold", "output_scores", "output_logits")


def _read_inputs(model: Any, ids: Tensor, source: Tensor, inputs: dict[str, Any]) -> Prompts:
    """Takes from `inputs` what it reads."""
    mask = inputs.pop("attention_mask", None)
    if not model.config.is_encoder_decoder:
        if (positions := inputs.pop("position_ids", None)) is not None:
            is_real = ids.new_ones(ids.shape).bool() if mask is None else mask.bool()
            if ((positions != is_real.cumsum(1) - 1) & is_real).any():
                raise ValueError("position_ids are not supported, unless they count from 0")
        return read_prompts(model, ids, mask, inputs.pop("token_type_ids", None))

    encoded = {"encoder_outputs": inputs.pop("encoder_outputs"), "attention_mask": mask}
    sources = None
    # Given the encoder's outputs alone, transformers makes up ids of -100.
    if source.is_floating_point() == (model.main_input_name != "input_ids") and (
        source.is_floating_point() or source.min() >= 0
    ):
        source = source.repeat_interleave(len(ids) // len(source), 0)
        given, sources = read_source(model, source, mask)
        encoded = given | {"encoder_outputs": encoded["encoder_outputs"]}
    mask = inputs.pop("decoder_attention_mask", None)
    tokens = read_tokens("decoder_input_ids", ids, mask, vocabulary_size(model))
    return Prompts(ids, tokens, encoded, sources)


def _refuse_inputs(inputs: dict[str, Any]) -> None:
    for name, value in drop_modalities(inputs).items():
        if not (value is None or name in _HARMLESS or (name == "mm_encoder_outputs" and not value)):
            raise ValueError(f"{name} is not supported")


def _collect_into(kept: list[Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """Returns a logits processor that changes nothing."""

    def collect(_ids: Tensor, scores: Tensor) -> Tensor:
        kept.append(scores)
        return scores

    return collect


def _make_output(model: Any, sequences: Tensor, new: int, kept: dict[str, list[Tensor]]) -> Any:
    from transformers import generation

    # A criterion may have ended the last step early.
    more = {name: tuple(values[:new]) for name, values in kept.items()}
    if model.config.is_encoder_decoder:
        return generation.GenerateEncoderDecoderOutput(sequences, **more)
    return generation.GenerateDecoderOnlyOutput(sequences, **more)


def custom_generate(
    model: Any,
    input_ids: Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    generation_config: Any,
    *,
    draft: Any = _UNSET,
    depth: Any = "auto",
    tree: Tree | None = None,
    drafting: str = "coupled",
    seed: int | Tensor | None = None,
    json_schema: Any = None,
    grammar: Any = None,
    on_tokens: Listener | None = None,
    token_streamer: Any = None,
    cache_bytes: int | None = None,
    stats: Statistics | None = None,
    inputs_tensor: Tensor | None = None,
    **model_inputs: Any,
) -> Any:
    """Speculates inside `model.generate(custom_generate=sk.custom_generate, ...)`.

    Give that call any of these keywords, which `generate` describes. The exceptions are:

    Args:
        draft: By default transformers' `assistant_model`, or else "ngram".
        seed: By default it comes from torch's generator, so `torch.manual_seed` fixes the output.
        token_streamer: A streamer, like transformers' own `streamer`.
        stats: A `Statistics` to add to.
        inputs_tensor: Comes from transformers.
    """
    require_models("sk.custom_generate")
    import torch

    streamer = read_withheld("streamer", input_ids)
    with ending(streamer=streamer, token_streamer=token_streamer) as streamers:
        meter, config = Meter(stats or Statistics()), generation_config
        check_model("model", model := unwrap(model))
        if draft is _UNSET:
            assistant = read_withheld("assistant_model", input_ids)
            draft = "ngram" if assistant is None else assistant
        draft = read_draft(draft, drafting, model)
        refuse_unsupported(config, spared=_HONOURED)
        # transformers has made a cache, which we may leave empty. A caller expects more of theirs.
        given = read_withheld("kwargs", input_ids) or {}
        refuse_states(given | {"inputs_embeds": model_inputs.pop("inputs_embeds", None)})
        prompts = _read_inputs(model, input_ids, inputs_tensor, model_inputs)
        _refuse_inputs(model_inputs)
        if seed is None and config.do_sample:
            seed = torch.randint(2**62, (len(input_ids),))

        kept: dict[str, list[Tensor]] = {}
        processors = list(logits_processor)
        if config.return_dict_in_generate and config.output_logits:
            processors.insert(0, _collect_into(kept.setdefault("logits", [])))
        if config.return_dict_in_generate and config.output_scores:
            processors.append(_collect_into(kept.setdefault("scores", [])))
        choices = Choices(
            draft=draft,
            depth=depth,
            tree=tree,
            drafting=drafting,
            seed=seed,
            json_schema=json_schema,
            grammar=grammar,
            on_tokens=on_tokens,
            streamers=streamers,
            cache_bytes=cache_bytes,
            scores=kept.get("scores"),
        )
        job = make_job(model, prompts, config, processors, stopping_criteria, choices)
        # transformers has given its own streamer the prompt.
        if token_streamer is not None:
            token_streamer.put(input_ids.cpu())
        sequences = run(job, meter).sequences
    if not config.return_dict_in_generate:
        return sequences
    return _make_output(model, sequences, sequences.shape[1] - input_ids.shape[1], kept)
