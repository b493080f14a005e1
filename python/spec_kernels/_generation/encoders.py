"""Reads the inputs of an encoder-decoder."""

from typing import Any

from spec_kernels._arrays import Tensor
from spec_kernels._generation.prompts import Prompts, read_tokens, to_tensor
from spec_kernels._models import encode, vocabulary_size


def _encoder_config(model: Any) -> Any:
    return getattr(model.get_encoder(), "config", model.config)


def check_source_length(role: str, model: Any, inputs: dict[str, Any]) -> None:
    limit = getattr(_encoder_config(model), "max_position_embeddings", None)
    if limit and "input_ids" in inputs and (length := inputs["input_ids"].shape[1]) > limit:
        raise ValueError(
            f"input_ids has {length} tokens, past the limit of {limit} positions "
            f"in the {role}'s encoder"
        )


def read_source(
    model: Any, source: Tensor, mask: Tensor
) -> tuple[dict[str, Any], list[list[int]] | None]:
    """Returns the encoder's inputs, and its tokens if it reads text."""
    inputs = {model.main_input_name: source}
    # Whisper's encoder sees every frame, whatever the mask.
    if mask is not None and model.config.model_type != "whisper":
        inputs["attention_mask"] = mask
    if model.main_input_name != "input_ids":
        if not source.is_floating_point():
            raise TypeError(f"a {type(model).__name__} reads {model.main_input_name}, not ids")
        return inputs, None
    config = _encoder_config(model)
    vocabulary = getattr(config, "src_vocab_size", config.vocab_size)
    tokens = read_tokens("input_ids", source, mask, vocabulary)
    check_source_length("model", model, inputs)
    return inputs, tokens


def _start_whisper(model: Any, config: Any, inputs: dict[str, Any], batch: int) -> Tensor:
    """Returns the tokens that name the language, which it detects if need be, and the task."""
    config.return_timestamps = False
    frames = inputs[model.main_input_name].shape[-1]
    encoded = {"encoder_outputs": inputs["encoder_outputs"]}
    return model._retrieve_init_tokens(None, batch, config, model.config, frames, encoded)


def _start_decoder(config: Any, given: Tensor, batch: int) -> Tensor:
    import torch

    first = config.decoder_start_token_id
    if (first := config.bos_token_id if first is None else first) is None:
        raise ValueError("an encoder-decoder needs a decoder_start_token_id")
    start = torch.as_tensor(first).reshape(-1, 1)
    if batch % len(start):
        raise ValueError(f"decoder_start_token_id has {len(start)} tokens for {batch} sequences")
    start = start.repeat_interleave(batch // len(start), 0)
    if given is None:
        return start
    lacks_start = given.ndim == 2 and (given[:, :1].cpu() != start).all()
    return torch.cat([start.to(given.device), given], dim=1) if lacks_start else given


def read_paired_prompts(
    model: Any, config: Any, source: Tensor, mask: Tensor, decoder_ids: Tensor
) -> Prompts:
    inputs, sources = read_source(model, source, mask)
    ids = None if decoder_ids is None else to_tensor("decoder_input_ids", decoder_ids)
    if ids is not None and len(ids) != len(source):
        raise ValueError(f"decoder_input_ids has {len(ids)} rows for {len(source)} prompts")
    if model.config.model_type != "whisper":
        ids = _start_decoder(config, ids, len(source))
    elif ids is None:
        inputs = encode(model, inputs)
        ids = _start_whisper(model, config, inputs, len(source))
    tokens = read_tokens("decoder_input_ids", ids, None, vocabulary_size(model))
    return Prompts(ids.to(source.device), tokens, inputs, sources)
