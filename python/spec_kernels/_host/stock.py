"""A decoder for any transformers model, on that model's own cache and attention."""

import inspect
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer
from transformers.modeling_outputs import BaseModelOutput

from spec_kernels._arrays import Array
from spec_kernels._host.models import (
    cache_keyword,
    make_cache,
    position_limit,
    rescaling_length,
    rope_types,
    vocabulary_size,
)
from spec_kernels._host.protocol import Level, Rows
from spec_kernels._host.stock_cache import Place, align
from spec_kernels._packed import PackedWeight

_RELATIVE_POSITIONS = ("t5", "mt5", "umt5")


def _takes_left_padding(model: Any, positions: str | None) -> bool:
    """Whether a sequence's result is the same beside longer ones."""
    counts_its_own_way = any(
        hasattr(module, "create_position_ids_from_input_ids") for module in model.modules()
    )
    return (
        (positions is not None or model.config.model_type in _RELATIVE_POSITIONS)
        and not counts_its_own_way
        and not rope_types(model) & {"dynamic", "longrope"}
        and not hasattr(model.config, "attention_chunk_size")
        and all(type(layer) is DynamicLayer for layer in make_cache(model).layers)
    )


def _encode(model: Any, batch: int, inputs: Mapping[str, Any] | None) -> tuple[Array, Array]:
    """Returns the encoder's states, and its mask or None."""
    if not inputs:
        raise ValueError(f"a {type(model).__name__} needs its encoder's '{model.main_input_name}'")
    given = {
        name: value.to(model.device, model.dtype if value.is_floating_point() else None)
        for name, value in inputs.items()
        if isinstance(value, torch.Tensor)
    }
    states = (inputs.get("encoder_outputs") or model.get_encoder()(**given))[0]
    if len(states) != batch:
        raise ValueError(f"the encoder has {len(states)} inputs for {batch} sequences")
    return states, given.get("attention_mask")


class StockDecoder:
    """Verifies chains. The model gives logits and states at once, so its outputs hold both."""

    verifies_trees = False
    head: PackedWeight | None = None
    head_bias = None

    def __init__(
        self, model: Any, batch: int, encoder_inputs: Mapping[str, Any] | None, hidden_states: bool
    ) -> None:
        self._model, self._device = model, model.device
        self._keeps_hidden = hidden_states
        self._vocabulary, self._limit = vocabulary_size(model), position_limit(model)
        self._hidden_size = 0
        self._places = [Place() for _ in range(batch)]
        self._tokens: list[list[int]] = [[] for _ in range(batch)]

        is_paired = model.config.is_encoder_decoder
        self._encoded = _encode(model, batch, encoder_inputs) if is_paired else None
        self._prefix = "decoder_" if is_paired else ""
        parameters = inspect.signature(model.forward).parameters
        self._trims_logits = "logits_to_keep" in parameters
        positions = f"{self._prefix}position_ids"
        self._positions = positions if positions in parameters else None
        self._batches = batch > 1 and _takes_left_padding(model, self._positions)

    def _describe_padding(self, places: list[Place], width: int) -> dict[str, Array]:
        starts = torch.tensor([place.start for place in places], device=self._device)
        end = places[0].start + places[0].length + width
        positions = torch.arange(end, device=self._device) - starts[:, None]
        inputs = {f"{self._prefix}attention_mask": (positions >= 0).long()}
        if self._positions:
            inputs[self._positions] = positions[:, -width:].clamp(
                max=int(min(end, self._limit)) - 1
            )
        return inputs

    def _describe_encoder(self, sequences: list[int]) -> dict[str, Any]:
        if self._encoded is None:
            return {}
        states, mask = self._encoded
        if len(sequences) < len(states):
            states, mask = states[sequences], None if mask is None else mask[sequences]
        return {"encoder_outputs": BaseModelOutput(states), "attention_mask": mask}

    def _forward(self, sequences: list[int], counts: list[int]) -> tuple[Any, list[slice]]:
        """Runs what is not cached. Returns the result, and where each one's last rows are in it."""
        places = [self._places[sequence] for sequence in sequences]
        fresh = [self._tokens[s][p.length :] for s, p in zip(sequences, places, strict=True)]
        width = max(map(len, fresh))
        padded = [tokens + tokens[-1:] * (width - len(tokens)) for tokens in fresh]
        cache = align(self._model, places)

        inputs = self._describe_encoder(sequences)
        inputs[f"{self._prefix}input_ids"] = torch.tensor(padded, device=self._device)
        if any(place.start for place in places):
            inputs |= self._describe_padding(places, width)
        spans = [
            slice(len(tokens) - count - width, len(tokens) - width or None)
            for tokens, count in zip(fresh, counts, strict=True)
        ]
        if self._trims_logits:
            inputs["logits_to_keep"] = -min(span.start for span in spans)
        if self._keeps_hidden:
            inputs["output_hidden_states"] = True
        inputs[cache_keyword()] = cache
        result = self._model(**inputs, use_cache=True, return_dict=True)
        # A model that ignores the cache is given the whole sequence each time.
        if cache.get_seq_length():
            for place, tokens in zip(places, fresh, strict=True):
                place.length += len(tokens)
        return result, spans

    def _extend(self, sequence: int, context: int, tokens: list[int]) -> int:
        """Puts tokens after a context, and returns how many are within the model's limit."""
        tokens = tokens[: int(max(0, min(len(tokens), self._limit - context)))]
        self._tokens[sequence][context:] = [min(max(t, 0), self._vocabulary - 1) for t in tokens]
        place = self._places[sequence]
        place.length = min(place.length, context)
        return len(tokens)

    def _last_states(self, result: Any) -> Array:
        states = result[f"{self._prefix}hidden_states"][-1]
        self._hidden_size = states.shape[-1]
        return states

    def prefill(self, sequence: int, tokens: Array) -> Array:
        if not self._extend(sequence, 0, tokens.tolist()):
            return self._make_zeros(0, self._count_features()) if self._keeps_hidden else None
        result, _ = self._forward([sequence], [1])
        # The prompt's last token, which is still to come, makes LongRoPE rotate all keys anew.
        if len(tokens) == rescaling_length(self._model):
            self._places[sequence].length = 0
        return self._last_states(result)[0] if self._keeps_hidden else None

    def _count_features(self) -> int:
        if not self._keeps_hidden:
            return 0
        return self._hidden_size or int(self._model.get_output_embeddings().weight.shape[1])

    def _make_zeros(self, *shape: int) -> Array:
        return torch.zeros(shape, dtype=self._model.dtype, device=self._device)

    def run(self, rows: Rows) -> Array:
        if rows.parents is not None:
            raise ValueError(f"this {type(self._model).__name__} verifies chains, not trees")
        tokens, offsets = rows.tokens.tolist(), rows.row_offsets.tolist()
        counts = {
            sequence: count
            for sequence, context in enumerate(rows.context_lens.tolist())
            if (own := tokens[offsets[sequence] : offsets[sequence + 1]])
            if (count := self._extend(sequence, context, own))
        }
        found = {}
        for group in [list(counts)] if self._batches and counts else [[s] for s in counts]:
            result, spans = self._forward(group, [counts[sequence] for sequence in group])
            for row, (sequence, span) in enumerate(zip(group, spans, strict=True)):
                own = result.logits[row, span]
                if self._keeps_hidden:
                    own = torch.cat([self._last_states(result)[row, span], own], dim=1)
                found[offsets[sequence]] = own

        if not found:
            return self._make_zeros(len(tokens), self._count_features() + self._vocabulary)
        first = next(iter(found.values()))
        if len(first) == len(tokens):
            return first
        outputs = first.new_zeros(len(tokens), first.shape[1])
        for offset, own in found.items():
            outputs[offset : offset + len(own)] = own
        return outputs

    def run_level(self, level: Level) -> Array:
        raise ValueError(f"this {type(self._model).__name__} verifies chains, not trees")

    def logits(self, outputs: Array) -> Array:
        logits = outputs[..., self._count_features() :]
        return logits.float() if logits.dtype == torch.float64 else logits

    def hidden_states(self, outputs: Array) -> Array:
        return outputs[..., : self._count_features()]

    def commit(self, rows: Rows, path: Array, counts: Array) -> None:
        """The next pass's contexts say what to keep of a chain."""

    def forgetting(self) -> AbstractContextManager[None]:
        return nullcontext()
