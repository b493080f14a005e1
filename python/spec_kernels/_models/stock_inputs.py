"""Makes the arguments of a model's forward method, as its own `generate` would."""

import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

from spec_kernels._models.models import cache_keyword, encode, position_limit, vocabulary_size


class _Encoded(NamedTuple):
    states: torch.Tensor
    mask: torch.Tensor
    kind: type
    """Of the encoder's outputs, whose other fields some decoders read."""


def _encode(model: Any, batch: int, inputs: Mapping[str, Any]) -> _Encoded:
    outputs, mask = encode(model, inputs)["encoder_outputs"], inputs.get("attention_mask")
    if len(states := outputs[0]) != batch:
        raise ValueError(f"the encoder has {len(states)} inputs for {batch} sequences")
    kind = type(outputs) if isinstance(outputs, ModelOutput) else BaseModelOutput
    return _Encoded(states.to(model.device), None if mask is None else mask.to(model.device), kind)


class StockInputs:
    """Takes `encoder_inputs` and `token_types` as `make_decoder` does."""

    def __init__(
        self,
        model: Any,
        batch: int,
        encoder_inputs: Mapping[str, Any] | None,
        token_types: list[list[int]] | None,
    ) -> None:
        self._model, self._device, self._token_types = model, model.device, token_types
        self._parameters = inspect.signature(model.forward).parameters
        self._is_paired = bool(model.config.is_encoder_decoder)
        if self._is_paired and not encoder_inputs:
            name = type(model).__name__
            raise ValueError(f"a {name} needs its encoder's '{model.main_input_name}'")
        self._encoded = _encode(model, batch, encoder_inputs) if encoder_inputs else None
        self.prefix = "decoder_" if self._is_paired else ""
        self._has_positions = f"{self.prefix}position_ids" in self._parameters
        self._last_position = int(min(position_limit(model), 1 << 30)) - 1
        padding = model.generation_config.pad_token_id
        self._padding = padding if padding in range(vocabulary_size(model)) else 0

    @property
    def reads_encoder(self) -> bool:
        return self._encoded is not None

    def passes_positions(self) -> bool:
        """Some models take positions, and then drop them while they prepare their inputs."""
        name, ids = f"{self.prefix}position_ids", torch.zeros(1, 1, device=self._device).long()
        prepare = self._model.prepare_inputs_for_generation
        return self._has_positions and prepare(ids, **{name: ids}).get(name) is not None

    def _describe_encoder(self, sequences: list[int]) -> dict[str, Any]:
        if self._encoded is None:
            return {}
        states, mask, kind = self._encoded
        if len(sequences) < len(states):
            states, mask = states[sequences], None if mask is None else mask[sequences]
        if self._is_paired:
            return {"encoder_outputs": kind(last_hidden_state=states), "attention_mask": mask}
        if "encoder_outputs" in self._parameters:
            return {"encoder_outputs": kind(last_hidden_state=states)}
        return {"encoder_hidden_states": states, "encoder_attention_mask": mask}

    def _describe_padding(self, ids: torch.Tensor, starts: list[int]) -> dict[str, torch.Tensor]:
        if self._is_paired and not any(starts):
            return {}
        columns = torch.arange(ids.shape[1], device=self._device)
        mask = (columns >= torch.tensor(starts, device=self._device)[:, None]).long()
        inputs = {}
        if f"{self.prefix}attention_mask" in self._parameters:
            inputs[f"{self.prefix}attention_mask"] = mask
        if self._has_positions:
            positions = self._model._prepare_position_ids_for_generation(
                ids, {"attention_mask": mask}
            )
            # Rows that only fill the batch may lie past the limit.
            inputs[f"{self.prefix}position_ids"] = positions.clamp(max=self._last_position)
        return inputs

    def _lay_out(
        self, rows: list[list[int]], starts: list[int], width: int, padding: int
    ) -> torch.Tensor:
        """Pads each row on the left, and repeats its last element on the right."""
        padded = [
            [padding] * start + row + row[-1:] * (width - start - len(row))
            for start, row in zip(starts, rows, strict=True)
        ]
        return torch.tensor(padded, device=self._device)

    def make(
        self, texts: dict[int, list[int]], starts: list[int], cached: int, kept: int, cache: Any
    ) -> dict[str, Any]:
        """Returns the arguments of a pass that ends with the last token of the longest text.

        Args:
            texts: The tokens of some sequences, by their indices.
            starts: The column at which each of them starts.
            cached: How many columns the cache holds.
            kept: How many of the last columns need logits.
        """
        sequences, rows = list(texts), list(texts.values())
        width = max(start + len(row) for start, row in zip(starts, rows, strict=True))
        ids = self._lay_out(rows, starts, width, self._padding)
        given = self._describe_encoder(sequences) | self._describe_padding(ids, starts)
        if self._token_types:
            types = [self._token_types[own][: len(row)] for own, row in texts.items()]
            given["token_type_ids"] = self._lay_out(types, starts, width, 0)
        if "logits_to_keep" in self._parameters:
            given["logits_to_keep"] = kept
        if cache is not None:
            given[cache_keyword()] = cache
        prepared: dict[str, Any] = self._model.prepare_inputs_for_generation(
            ids,
            next_sequence_length=width - cached if cached else None,
            is_first_iteration=not cached,
            use_cache=cache is not None,
            **given,
        )
        return prepared
