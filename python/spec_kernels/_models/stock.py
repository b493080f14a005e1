"""A decoder for any transformers model, on that model's own forward method and cache."""

import functools
import logging
from typing import Any

import numpy as np
import torch

from spec_kernels._arrays import HostArray
from spec_kernels._models.foreign_state import describe_foreign_state
from spec_kernels._models.models import (
    cache_keyword,
    decoder_config,
    make_cache,
    make_own_cache,
    position_limit,
    rescaling_length,
    rope_types,
    vocabulary_size,
)
from spec_kernels._models.protocol import Level, Rows
from spec_kernels._models.stock_cache import Place, align, fork, holds_keys
from spec_kernels._models.stock_inputs import StockInputs
from spec_kernels._models.trial import needs_trial, passes_trial
from spec_kernels._packed import PackedWeight
from spec_kernels._support.limits import MAX_DRAFTS

_RELATIVE_POSITIONS = ("t5", "mt5", "umt5")
# These take positions, and yet count the padding.
_COUNTING_PADDING = ("git",)


def _takes_left_padding(model: Any, has_positions: bool) -> bool:
    """Whether a sequence's result is the same beside longer ones."""
    return (
        (has_positions or model.config.model_type in _RELATIVE_POSITIONS)
        and model.config.model_type not in _COUNTING_PADDING
        and not rope_types(model) & {"dynamic", "longrope"}
        and not vars(decoder_config(model)).get("attention_chunk_size")
    )


class StockDecoder:
    """Verifies chains. The model gives logits and states at once, so its outputs hold both.

    A hook or other foreign code may count on the passes of `generate`: the prompts at once, then
    one token each, and always the whole batch. So such a model keeps its batch whole, and it gets
    drafts only after a trial.

    Args:
        foreign: What code of a target is not torch's or transformers'.
        undraftable: Why every pass must be one of those that `generate` makes, if it must.
    """

    verifies_trees = False
    head: PackedWeight | None = None

    def __init__(
        self,
        model: Any,
        inputs: StockInputs,
        batch: int,
        max_drafts: int,
        *,
        foreign: str | None,
        undraftable: str | None,
        hidden_states: bool,
        use_cache: bool,
    ) -> None:
        self._model, self._inputs, self._device = model, inputs, model.device
        self._keeps_hidden = hidden_states
        self._vocabulary, self._limit = vocabulary_size(model), position_limit(model)
        self._rescaling = rescaling_length(model)
        self._hidden_size = 0
        self._places = [Place() for _ in range(batch)]
        self._tokens: list[list[int]] = [[] for _ in range(batch)]
        self._roots: dict[tuple[int, int], torch.Tensor] = {}
        """The output of each prompt's last token, by its sequence and its position."""

        self._max_drafts, self._foreign = max_drafts, foreign
        self._pads = batch > 1 and _takes_left_padding(model, inputs.passes_positions())
        if foreign and not use_cache:
            undraftable = f"{foreign}, and use_cache is off"
        if foreign and batch > 1 and not self._pads:
            undraftable, self._pads = f"{foreign}, and its sequences cannot advance apart", True
        self._uses_cache = use_cache or not undraftable
        self._make_cache = functools.partial(make_own_cache if undraftable else make_cache, model)
        self._takes_drafts = True
        if undraftable:
            self._stop_drafting(undraftable)
        is_drafted = bool(max_drafts) and self._takes_drafts
        self._awaits_trial = is_drafted and needs_trial(model, bool(foreign))
        self._foreign_state = foreign and self._awaits_trial and describe_foreign_state(model)

    def _stop_drafting(self, reason: str) -> None:
        self._takes_drafts = False
        if self._max_drafts:
            message = "This %s is decoded without drafts, as %s."
            logging.getLogger("spec_kernels").warning(message, type(self._model).__name__, reason)

    def _group(self, sequences: list[int]) -> list[list[int]]:
        """Returns the sequences that can share a pass."""
        groups: dict[object, list[int]] = {}
        for sequence in sequences:
            lengths = self._places[sequence].length, len(self._tokens[sequence])
            groups.setdefault(self._pads or lengths, []).append(sequence)
        return list(groups.values())

    def _forward(self, counts: dict[int, int]) -> tuple[Any, list[slice]]:
        """Runs what is not cached. Returns the result, and where each one's last rows are in it."""
        texts = {sequence: self._tokens[sequence] for sequence in counts}
        places = [self._places[sequence] for sequence in counts]
        lengths = [len(text) for text in texts.values()]
        cache = align(places, lengths, self._make_cache, self._inputs.reads_encoder)
        cached = places[0].start + places[0].length if any(p.length for p in places) else 0
        ends = [place.start + length for place, length in zip(places, lengths, strict=True)]
        spans = [
            slice(end - count - max(ends), end - max(ends) or None)
            for end, count in zip(ends, counts.values(), strict=True)
        ]
        starts, kept = [place.start for place in places], -min(span.start for span in spans)
        inputs = self._inputs.make(texts, starts, cached, kept, cache if self._uses_cache else None)
        if cached and inputs.get(cache_keyword()) is not cache:
            # The model has dropped the cache, as Phi-3 does when LongRoPE rotates all keys anew.
            for place in places:
                place.length = 0
            return self._forward(counts)
        given = inputs[f"{self._inputs.prefix}input_ids"]
        if not cached and self._takes_drafts and (given is None or given.shape[1] != max(ends)):
            self._stop_drafting("it adds inputs of its own to the tokens")
        if self._uses_cache:
            inputs[cache_keyword()] = cache
        if self._keeps_hidden:
            inputs["output_hidden_states"] = True

        result = self._model(**inputs, return_dict=True)
        # A model that ignores the cache is given the whole sequence each time.
        if holds_keys(cache):
            for place, length in zip(places, lengths, strict=True):
                place.length, place.columns = length, max(ends)
        return result, spans

    def _extend(self, sequence: int, context: int, tokens: list[int]) -> int:
        """Puts tokens after a context, and returns how many are within the model's limit."""
        tokens = tokens[: int(max(0, min(len(tokens), self._limit - context)))]
        self._tokens[sequence][context:] = [min(max(t, 0), self._vocabulary - 1) for t in tokens]
        place = self._places[sequence]
        place.length = min(place.length, context)
        return len(tokens)

    def _last_states(self, result: Any) -> torch.Tensor:
        states = result[f"{self._inputs.prefix}hidden_states"][-1].to(self._device)
        self._hidden_size = states.shape[-1]
        # Gemma 3n has several streams, of which the first is the main one.
        return states[0] if states.ndim == 4 else states

    def _read_outputs(self, result: Any, row: int, span: slice) -> torch.Tensor:
        logits = result.logits[row, span].to(self._device)
        if not self._keeps_hidden:
            return logits
        return torch.cat([self._last_states(result)[row, span], logits], dim=1)

    def _compute(self, counts: dict[int, int]) -> dict[int, torch.Tensor]:
        """Returns the outputs of each sequence's last `counts` tokens."""
        wanted = dict(counts)
        if counts and (self._foreign or not self._takes_drafts):
            for sequence, tokens in enumerate(self._tokens):
                if tokens and sequence not in counts:
                    context = int(min(len(tokens), self._limit - 1))
                    wanted[sequence] = self._extend(sequence, context, tokens[-1:])
        found = {}
        for group in self._group(sorted(wanted)):
            if counts.keys() & group:
                result, spans = self._forward({sequence: wanted[sequence] for sequence in group})
                for row, (sequence, span) in enumerate(zip(group, spans, strict=True)):
                    found[sequence] = self._read_outputs(result, row, span)
        return found

    def start(self, prompts: list[list[int]]) -> list[torch.Tensor]:
        hidden: list[torch.Tensor] = [None] * len(prompts)
        for sequence, prompt in enumerate(prompts):
            self._extend(sequence, 0, prompt)
        for group in self._group(list(range(len(prompts)))):
            result, spans = self._forward(dict.fromkeys(group, 1))
            for row, (sequence, span) in enumerate(zip(group, spans, strict=True)):
                length = len(prompts[sequence])
                self._roots[sequence, length - 1] = self._read_outputs(result, row, span).clone()
                if self._keeps_hidden:
                    hidden[sequence] = self._last_states(result)[row, -length:-1]
        return hidden

    def _hold_trial(self, outputs: dict[int, torch.Tensor]) -> None:
        """Follows the first pass over single tokens, which gave these outputs."""
        self._awaits_trial, foreign = False, self._foreign
        if foreign and self._foreign_state != describe_foreign_state(self._model):
            self._stop_drafting(f"{foreign}, and such code keeps a record of its calls")
        elif not self._try(outputs):
            cause = f"{foreign}, and " if foreign else ""
            self._stop_drafting(f"{cause}its passes over several tokens differ from those over one")

    def _try(self, outputs: dict[int, torch.Tensor]) -> bool:
        texts = {sequence: self._tokens[sequence] for sequence in outputs}
        lengths = np.array([len(text) for text in texts.values()])
        room = min(self._max_drafts, self._limit - lengths.max(), self.find_room(lengths).min())
        if room < 1:
            return not self._foreign
        count = 1 + int(room)

        def run(first: int, end: int) -> torch.Tensor:
            counts = {}
            for sequence, text in texts.items():
                tokens = (text[: -count - 1 : -1] * count)[first:end]
                counts[sequence] = self._extend(sequence, len(text) - 1 + first, tokens)
            found = self._compute(counts)
            return torch.stack([self.logits(found[sequence]) for sequence in counts])

        latest = self.logits(torch.cat(list(outputs.values())))
        saved = self._places, self._tokens
        self._places, self._tokens = fork(self._places), [list(own) for own in self._tokens]
        try:
            return passes_trial(self._model, bool(self._foreign), latest, count, run)
        finally:
            self._places, self._tokens = saved

    def prepare(self, layout: str, drafts: int) -> None:
        """Its first pass has loaded the kernels of its layers."""

    def find_room(self, lengths: HostArray) -> HostArray:
        """No pass may have rows on both sides of the length at which LongRoPE rescales."""
        before = np.where(lengths <= self._rescaling, self._rescaling - lengths, MAX_DRAFTS)
        most = MAX_DRAFTS if self._takes_drafts and not self._awaits_trial else 0
        room: HostArray = np.minimum(before, most).astype(lengths.dtype)
        return room

    def reserve(self, lengths: HostArray) -> None:
        """transformers' cache grows by itself."""

    def prefill(self, sequence: int, tokens: torch.Tensor) -> None:
        if self._extend(sequence, 0, tokens.tolist()):
            self._forward({sequence: 1})

    def _count_features(self) -> int:
        return self._hidden_size if self._keeps_hidden else 0

    def run(self, rows: Rows) -> torch.Tensor:
        if rows.parents is not None:
            raise ValueError(f"this {type(self._model).__name__} verifies chains, not trees")
        tokens, offsets = rows.tokens.tolist(), rows.row_offsets.tolist()
        counts, firsts, found = {}, {}, {}
        for sequence, context in enumerate(rows.context_lens.tolist()):
            first, end = offsets[sequence : sequence + 2]
            if first < end and (root := self._roots.get((sequence, context))) is not None:
                found[first], first, context = root.clone(), first + 1, context + 1
            if first < end and (count := self._extend(sequence, context, tokens[first:end])):
                counts[sequence], firsts[sequence] = count, first
        computed = self._compute(counts)
        if self._awaits_trial and self._takes_drafts and set(counts.values()) == {1}:
            self._hold_trial({sequence: computed[sequence] for sequence in counts})
        found |= {first: computed[sequence] for sequence, first in firsts.items()}

        if not found:
            size = self._count_features() + self._vocabulary
            return torch.zeros(len(tokens), size, dtype=self._model.dtype, device=self._device)
        some = next(iter(found.values()))
        if len(some) == len(tokens):
            return some
        outputs = some.new_zeros(len(tokens), some.shape[1])
        for offset, own in found.items():
            outputs[offset : offset + len(own)] = own
        return outputs

    def run_level(self, level: Level) -> torch.Tensor:
        raise ValueError(f"this {type(self._model).__name__} verifies chains, not trees")

    def logits(self, outputs: torch.Tensor) -> torch.Tensor:
        logits = outputs[..., self._count_features() :]
        return logits.float() if logits.dtype == torch.float64 else logits

    def hidden_states(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[..., : self._count_features()]

    def commit(self, rows: Rows, path: torch.Tensor, counts: torch.Tensor) -> None:
        """The next pass's contexts say what to keep of a chain."""
