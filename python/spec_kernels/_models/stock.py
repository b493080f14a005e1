"""A decoder for any transformers model, on that model's own forward method and cache."""

import functools
import logging
from typing import Any, NamedTuple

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
from spec_kernels._models.stock_cache import Place, align, fork, holds_keys
from spec_kernels._models.stock_inputs import StockInputs
from spec_kernels._models.trial import needs_trial, passes_trial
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


class Piece(NamedTuple):
    """The tokens of one sequence in a pass, which replace its text from `first` on."""

    first: int
    tokens: list[int]
    outputs: int
    """So many of the last ones get logits."""


class StockDecoder:
    """Verifies chains. The model gives logits and states at once, so its outputs hold both.
    Call it with gradients off.

    A hook or other foreign code may count on the passes of `generate`: the prompts at once, then
    one token each, and always the whole batch. So such a model keeps its batch whole, and it gets
    drafts only after a trial.

    Args:
        foreign: What code of a target is not torch's or transformers'.
        undraftable: Why every pass must be one of those that `generate` makes, if it must.
    """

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
        self._roots: dict[int, tuple[int, torch.Tensor]] = {}
        """The position and the output of each prompt's last token."""
        self._hidden: list[dict[int, torch.Tensor]] = [{} for _ in range(batch)]
        """The states of each prompt and of the latest pass, by their first position."""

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

    def start(self, prompts: list[list[int]]) -> int:
        """Reads a target's prompts, and returns how many logits a row has."""
        for sequence, prompt in enumerate(prompts):
            self._extend(sequence, 0, prompt)
        for group in self._group(list(range(len(prompts)))):
            result, spans = self._forward(dict.fromkeys(group, 1))
            for row, (sequence, span) in enumerate(zip(group, spans, strict=True)):
                length, root = len(prompts[sequence]), self._read_outputs(result, row, span)
                self._roots[sequence] = length - 1, root.clone()
                if self._keeps_hidden:
                    self._hidden[sequence] = {0: self._last_states(result)[row, -length:]}
        return int(result.logits.shape[-1])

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

    def find_room(self, lengths: HostArray) -> HostArray:
        """No pass may have rows on both sides of the length at which LongRoPE rescales."""
        before = np.where(lengths <= self._rescaling, self._rescaling - lengths, MAX_DRAFTS)
        most = MAX_DRAFTS if self._takes_drafts and not self._awaits_trial else 0
        room: HostArray = np.minimum(before, most).astype(lengths.dtype)
        return room

    def _count_features(self) -> int:
        return self._hidden_size if self._keeps_hidden else 0

    def run(self, pieces: dict[int, Piece]) -> dict[int, torch.Tensor]:
        """Returns the logits of each sequence that wants any."""
        counts: dict[int, int] = {}
        found: dict[int, list[torch.Tensor]] = {key: [] for key in pieces if pieces[key].outputs}
        for sequence, (first, tokens, outputs) in pieces.items():
            position, root = self._roots.get(sequence, (-1, None))
            if first <= position:
                first, tokens = position + 1, tokens[position + 1 - first :]
                if outputs:
                    found[sequence].append(root)
                    outputs -= 1
            if self._extend(sequence, first, tokens):
                counts[sequence] = max(1, outputs)
        computed = self._compute(counts)
        if self._awaits_trial and self._takes_drafts and set(counts.values()) == {1}:
            self._hold_trial({sequence: computed[sequence] for sequence in counts})

        logits = {}
        for sequence, parts in found.items():
            parts += [computed[sequence]] if sequence in counts else []
            whole = torch.cat(parts) if len(parts) > 1 else parts[0]
            logits[sequence] = self.logits(whole)
            if self._keeps_hidden:
                own = pieces[sequence]
                first, prompts = (
                    own.first + len(own.tokens) - own.outputs,
                    self._hidden[sequence][0],
                )
                self._hidden[sequence] = {0: prompts, first: whole[:, : self._hidden_size]}
        return logits

    def logits(self, outputs: torch.Tensor) -> torch.Tensor:
        return outputs[..., self._count_features() :]

    def read_hidden(self, sequence: int, first: int, count: int) -> torch.Tensor:
        """`first` is 0 for the prompt's, or else the first position of the latest outputs."""
        return self._hidden[sequence][first][:count]
