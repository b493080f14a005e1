"""Settles transformers' generation options, and refuses those that cannot be honoured."""

from collections.abc import Collection
from typing import Any

from spec_kernels._generation.prompts import to_tensor
from spec_kernels._support.limits import check_integer

CACHES = ("cache", "past_key_values")
_DEFAULT_NEW_TOKENS = 20

# Each has the value that turns it off.
_SEARCHES = {
    "num_beams": 1,
    "num_beam_groups": 1,
    "penalty_alpha": 0,
    "dola_layers": None,
    "constraints": None,
    "force_words_ids": None,
}
_UNSUPPORTED = {
    "guidance_scale": 1,
    "token_healing": False,
    "return_timestamps": False,
    "no_speech_threshold": None,
}
# These change no token, so a model's own defaults for them do no harm.
_EXTRAS = {
    "output_attentions": False,
    "output_hidden_states": False,
    "output_scores": False,
    "output_logits": False,
    "prompt_lookup_num_tokens": None,
    "assistant_early_exit": None,
    "assistant_ensemble_weight": None,
    "use_mtp": False,
}
_CUSTOM = "model.generate(custom_generate=sk.custom_generate)"
_ADVICE = {
    "output_scores": f"logprobs=True gives those of the tokens, and {_CUSTOM} all",
    "output_logits": f"{_CUSTOM} has it",
    "output_attentions": "nor is Whisper's return_token_timestamps, which needs it",
    "no_speech_threshold": f"{_CUSTOM} has it",
    "prompt_lookup_num_tokens": "use draft='ngram'",
    "return_timestamps": f"{_CUSTOM} has it",
}
_SAMPLING = (
    "do_sample",
    "temperature",
    "top_k",
    "top_p",
    "top_h",
    "min_p",
    "typical_p",
    "epsilon_cutoff",
    "eta_cutoff",
    "repetition_penalty",
)


def refuse_unsupported(
    config: Any, asked: Collection[str] = _EXTRAS, spared: Collection[str] = ()
) -> None:
    """`asked` names the options that came from the caller."""
    extras = {name: off for name, off in _EXTRAS.items() if name in asked}
    for name, off in (_SEARCHES | _UNSUPPORTED | extras).items():
        if name not in spared and (value := getattr(config, name, None)) not in (None, off):
            advice = _ADVICE.get(name, f"pass {name}={off}")
            raise ValueError(f"{name}={value!r} is not supported; {advice}")
    if config.cache_implementation == "quantized":
        raise ValueError("cache_implementation='quantized' is not supported")


def refuse_states(inputs: dict[str, Any]) -> None:
    """Raises for the inputs that stand in for a prompt's tokens."""
    if any(inputs.get(name) is not None for name in CACHES):
        raise ValueError(
            "past_key_values is not supported: pass the whole text, and no cache. A model from "
            "sk.load or sk.accelerate keeps its own between calls, and computes only what is new"
        )
    if inputs.get("inputs_embeds") is not None:
        raise ValueError(
            "inputs_embeds is not supported: pass input_ids, with new rows of the embedding for "
            "learnt vectors, or use the model's own generate"
        )


def drop_modalities(inputs: dict[str, Any]) -> dict[str, Any]:
    """A multimodal model's processor marks each token's kind, even if all are text."""
    rest = dict(inputs)
    kinds = rest.pop("mm_token_type_ids", None)
    has_pixels = any(
        own is not None for name, own in rest.items() if name.startswith("pixel_values")
    )
    if has_pixels or (kinds is not None and to_tensor("mm_token_type_ids", kinds).any()):
        raise ValueError("images and videos are not supported: a prompt must be text alone")
    return rest


def _take_whispers_options(
    model: Any, config: Any, options: dict[str, Any], has_sampling: bool
) -> None:
    language, task = options.pop("language", None), options.pop("task", None)
    model._set_language_and_task(language, task, None, config)
    for name in "return_timestamps", "no_speech_threshold":
        setattr(config, name, options.pop(name, getattr(config, name, None)))
    # These two make Whisper try its next temperature, so with one temperature they do nothing.
    for name in "logprob_threshold", "compression_ratio_threshold":
        options.pop(name, None)
    if isinstance(temperature := options.get("temperature"), list | tuple):
        raise ValueError(f"a temperature to fall back on is not supported; {_CUSTOM} has it")
    # Whisper samples if it is given a temperature, whatever `do_sample` says.
    if not has_sampling:
        options |= {"do_sample": bool(temperature), "temperature": temperature or 1.0}


def read_config(model: Any, given: Any, options: dict[str, Any], has_sampling: bool) -> Any:
    """Returns a new `GenerationConfig`: `options`, over `given`, over the model's."""
    from transformers import GenerationConfig

    if not isinstance(given := given or GenerationConfig(), GenerationConfig):
        raise TypeError(f"generation_config must be a GenerationConfig, not {type(given).__name__}")
    config, _ = model._prepare_generation_config(given)
    if given.max_length is None and model.generation_config.max_length is None:
        config.max_length = None
    if has_sampling:
        if both := options.keys() & _SAMPLING:
            raise TypeError(f"give sampling or {min(both)}, not both")
        for name in (*_SAMPLING, *_SEARCHES):
            setattr(config, name, None)
        config.do_sample = True

    options = dict(options)
    if model.config.model_type == "whisper" and model.config.is_encoder_decoder:
        _take_whispers_options(model, config, options, has_sampling)
    # transformers passes what it does not know to the model, for which None is no input.
    if unknown := [name for name, own in config.update(**options).items() if own is not None]:
        raise TypeError(f"{min(unknown)!r} is no option of generate or of a GenerationConfig")
    refuse_unsupported(config, {*options, *(name for name in _EXTRAS if getattr(given, name))})
    model._prepare_special_tokens(config, device=model.device)
    return config


def settle_lengths(config: Any, width: int, max_new_tokens: int | None, limit: float) -> int:
    """Sets `max_length` and `min_length` for prompts of `width`, and returns the new tokens."""
    if max_new_tokens is None:
        max_new_tokens = config.max_new_tokens
    if max_new_tokens is None and config.max_length is None:
        max_new_tokens = int(max(1, min(_DEFAULT_NEW_TOKENS, limit - width)))
    if max_new_tokens is None and (max_new_tokens := config.max_length - width) < 1:
        raise ValueError(
            f"the prompt has {width} tokens, which leaves no room under "
            f"max_length={config.max_length}; pass max_new_tokens"
        )
    count = check_integer("max_new_tokens", max_new_tokens, 0)
    config.max_length = width + count
    if config.min_new_tokens is not None:
        config.min_length = width + check_integer("min_new_tokens", config.min_new_tokens, 0)
    return count
