"""A model's compiled pass, with its weights."""

from typing import Any

import torch

from spec_kernels._arrays import framework_of
from spec_kernels._jit.calls import find_program
from spec_kernels._jit.library import BoundCall, EntryPoint
from spec_kernels._jit.variants import variant_of_rows
from spec_kernels._models.blueprint import describe_config, import_pass
from spec_kernels._models.manifest import Manifest
from spec_kernels._models.models import rope_types, text_model
from spec_kernels._models.weights import gather_weights, list_type_flags

PROMPT_CHAIN = 32
"""Attention takes a prompt as chains of so many rows."""
# One library serves a prompt, and the depths that are chosen by default.
_USUAL_DEPTHS = (0, 3, 7, PROMPT_CHAIN - 1)


def _settle_frequencies(model: Any, length: int) -> None:
    """These kinds of RoPE choose their frequencies by the last text that they saw."""
    if rope_types(model) & {"dynamic", "longrope"}:
        rotary, like = text_model(model).rotary_emb, torch.empty(0, device=model.device)
        kinds = [[kind] for kind in getattr(rotary, "layer_types", ())] or [[]]
        for kind in kinds:
            for last in 0, length - 1:
                rotary(like, torch.full((1, 1), last, device=model.device), *kind)


class Program:
    """Holds the weights as they are now, of a model that has passed `explain_uncompiled`.

    Args:
        length: That of a text whose rotary frequencies are to be used.
    """

    def __init__(self, model: Any, length: int = 1) -> None:
        self._model, self._config = model, describe_config(model)
        self._types = list_type_flags(model)
        self._framework = framework_of("model", torch.empty(0, device=model.device))
        self._entries: dict[object, tuple[EntryPoint, list[str]]] = {}
        # Every layout takes the same weights and states, and the model's check has imported this.
        self.manifest = self._import()
        _settle_frequencies(model, length)
        self.weights = gather_weights(model, self.manifest)

    def _import(self, *flags: str) -> Manifest:
        return import_pass(self._model, self._config, *self._types, *flags)

    def load(
        self, part: str, layout: str = "chains", drafts: int = 0, *flags: str
    ) -> tuple[EntryPoint, list[str]]:
        """Returns the entry point that takes so many drafts, and the names of its arguments."""
        is_usual = layout == "chains" and drafts <= _USUAL_DEPTHS[-1]
        depths = _USUAL_DEPTHS if is_usual else (variant_of_rows(drafts),)
        if (key := (part, layout, depths, flags)) not in self._entries:
            manifest = self._import(f"--part={part}", f"--layouts={layout}", *flags)
            variants = f"--depths={','.join(map(str, depths))}"
            library = find_program(manifest.source, variants, self._framework)
            entry = EntryPoint(library, manifest.entry, *library.entries()[manifest.entry])
            self._entries[key] = entry, [argument.name for argument in manifest.arguments]
        return self._entries[key]

    def bind(self, layout: str, drafts: int, given: dict[str, Any]) -> BoundCall:
        """Returns a call from tokens to hidden states. It takes what it needs of `given`."""
        entry, names = self.load("layers", layout, drafts)
        known = self.weights | given | {"max_drafts": drafts}
        return entry.bind(*(known[name] for name in names))

    def apply_head(self, hidden: torch.Tensor) -> torch.Tensor:
        entry, _ = self.load("head")
        return entry(hidden=hidden, head=self.weights["head"])[0]
