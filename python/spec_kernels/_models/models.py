"""What a transformers model can do, and how far."""

import functools
import inspect
import warnings
from collections.abc import Mapping
from typing import Any

_TOWERS = (
    "visual",
    "vision_tower",
    "audio_tower",
    "multi_modal_projector",
    "embed_vision",
    "embed_audio",
)


@functools.cache
def cache_keyword() -> str:
    """transformers 5.24 renamed it."""
    from transformers import GenerationMixin

    parameters = inspect.signature(GenerationMixin.prepare_inputs_for_generation).parameters
    return "cache" if "cache" in parameters else "past_key_values"


def make_own_cache(model: Any) -> Any:
    """Returns an empty cache for the decoder's self-attention, as transformers would make it."""
    from transformers.cache_utils import DynamicCache

    # An encoder-decoder's config may count the encoder's layers, so its cache grows its own.
    return DynamicCache(config=None if model.config.is_encoder_decoder else model.config)


def make_cache(model: Any) -> Any:
    """Like `make_own_cache`, for one that can be rolled back by any number of tokens."""
    from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

    cache = make_own_cache(model)
    # A sliding layer can undo one pass, but a drafter makes several. The mask keeps the window.
    cache.layers = [
        DynamicLayer() if type(layer) is DynamicSlidingWindowLayer else layer
        for layer in cache.layers
    ]
    return cache


def _holds_only_keys(cache: Any) -> bool:
    from transformers.cache_utils import DynamicLayer

    return all(
        type(layer).__name__ == "DummyLayer"
        or (isinstance(layer, DynamicLayer) and not hasattr(layer, "conv_states"))
        for layer in cache.layers
    )


def _is_turned_off(model: Any, setting: str) -> bool:
    """Some configurations carry a setting that none of their layers reads."""
    return not getattr(model.config, setting, True) and any(
        not getattr(module, setting, True) for module in model.modules()
    )


def is_stateful(model: Any) -> bool:
    """Whether it keeps more of a sequence than keys and values."""
    if getattr(model, "_is_stateful", False) or not model._supports_default_dynamic_cache():
        return True
    return not _holds_only_keys(make_own_cache(model))


def check_generates(role: str, model: Any) -> None:
    """Raises unless `model` is a causal language model."""
    if not hasattr(model, "config") or not hasattr(model, "get_output_embeddings"):
        raise TypeError(f"{role} must be a transformers language model, not {model!r}")
    name = type(model).__name__
    if not model.can_generate():
        raise ValueError(f"{role} must be a language model that can generate, but it is a {name}")
    for setting in () if model.config.is_encoder_decoder else ("is_decoder", "causal"):
        if _is_turned_off(model, setting):
            raise ValueError(f"{role} is a {name} that sees later tokens; it needs {setting}=True")
    config = decoder_config(model)
    if getattr(config, "use_bidirectional_attention", None) in (True, "all"):
        raise ValueError(f"{role} is a {name} that sees later tokens")
    if getattr(config, "is_causal", True) is False:
        raise ValueError(f"{role} is a {name} that sees later tokens; it needs is_causal=True")
    if model.training and any(getattr(layer, "p", 0) for layer in model.modules()):
        warnings.warn(f"{role} is in training mode, with dropout; call .eval()", stacklevel=4)


def decoder_config(model: Any) -> Any:
    return model.config.get_text_config(decoder=True)


def text_model(model: Any) -> Any:
    """Returns the module that has the embedding and the layers."""
    return getattr(model.base_model, "language_model", model.base_model)


def is_mtp(model: Any) -> bool:
    """Whether a transformers model is what `load_mtp` returns."""
    return hasattr(model.base_model, "pre_fc_norm_hidden")


def unused_modules(model: Any) -> set[Any]:
    """Returns those that a pass over text does not call."""
    towers = (getattr(model.base_model, name, None) for name in _TOWERS)
    return {module for tower in towers if tower is not None for module in tower.modules()}


def vocabulary_size(model: Any) -> int:
    """A caller may have replaced the embedding and the head, and left the config as it was."""
    outputs = getattr(model.get_output_embeddings(), "out_features", None)
    if outputs and outputs == getattr(model.get_input_embeddings(), "num_embeddings", None):
        return int(outputs)
    return int(decoder_config(model).vocab_size)


def encode(model: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Returns an encoder's `inputs` with its outputs, so that it need not run twice."""
    import torch

    if "encoder_outputs" in inputs:
        return dict(inputs)
    moved = {
        name: value.to(model.device, model.dtype if value.is_floating_point() else None)
        for name, value in inputs.items()
    }
    with torch.no_grad():
        return {**inputs, "encoder_outputs": model.get_encoder()(**moved, return_dict=True)}


def _list_ropes(model: Any) -> list[dict[str, Any]]:
    """A model may have one for each kind of layer."""
    rope = vars(decoder_config(model)).get("rope_parameters") or {}
    kinds = [rope, *(kind for kind in rope.values() if isinstance(kind, dict))]
    return [kind for kind in kinds if "rope_type" in kind]


def position_limit(model: Any) -> float:
    """The most tokens that the decoder can see."""
    config = decoder_config(model)
    names = ("max_target_positions", "max_position_embeddings", "max_seq_len")
    stated = float(next(filter(None, (getattr(config, name, None) for name in names)), "inf"))
    # Recipes for these scalings leave the config's own limit as it was.
    stretched = [
        (rope.get("factor") or 1) * rope.get("original_max_position_embeddings", stated)
        for rope in _list_ropes(model)
        if rope["rope_type"] in ("linear", "yarn")
    ]
    return float(max([stated, *stretched]))


def rope_types(model: Any) -> set[str]:
    return {rope["rope_type"] for rope in _list_ropes(model)}


def rescaling_length(model: Any) -> float:
    """LongRoPE rotates every key anew once a sequence is longer than this."""
    ropes = [rope for rope in _list_ropes(model) if rope["rope_type"] == "longrope"]
    return float(min((rope["original_max_position_embeddings"] for rope in ropes), default="inf"))
