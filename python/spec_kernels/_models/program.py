"""A model's compiled pass, with its weights."""

from typing import Any

import torch

from spec_kernels._arrays import framework_of
from spec_kernels._jit.calls import find_program
from spec_kernels._jit.library import EntryPoint
from spec_kernels._models.blueprint import describe_config, import_pass
from spec_kernels._models.manifest import Argument, Manifest
from spec_kernels._models.models import rope_types, text_model
from spec_kernels._models.weights import gather_weights, list_type_flags
from spec_kernels._types.packing import FLOAT_FORMATS

CHAINS = "--layouts=chains"
CHAIN_DEPTHS = (0, 3, 7, 31)
"""One library serves the depths that are chosen by default, and a prompt's chains of 32 rows."""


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
        self.framework = framework_of("model", torch.empty(0, device=model.device))
        # Every layout takes the same weights and states, and the model's check has imported this.
        self.manifest = self.import_part(CHAINS)
        _settle_frequencies(model, length)
        self.weights = gather_weights(model, self.manifest)

    def import_part(self, *flags: str) -> Manifest:
        return import_pass(self._model, self._config, *self._types, *flags)

    def load(self, manifest: Manifest) -> EntryPoint:
        """Compiles a pass over chains."""
        depths = f"--depths={','.join(map(str, CHAIN_DEPTHS))}"
        library = find_program(manifest.source, depths, self.framework)
        return EntryPoint(library, manifest.entry, *library.entries()[manifest.entry])

    def _make_state(self, argument: Argument, rows: int) -> list[torch.Tensor]:
        shape = [len(argument.sources), 1, *(size or rows for size in argument.shape[1:])]
        dtype = getattr(torch, FLOAT_FORMATS[argument.element])
        return list(torch.zeros(shape, dtype=dtype, device=self._model.device))

    def read_text(self, tokens: torch.Tensor, *flags: str) -> tuple[torch.Tensor, ...]:
        """Returns the results of a pass over up to 32 tokens that nothing precedes."""
        manifest, count = self.import_part(CHAINS, *flags), len(tokens)
        numbers = torch.arange(count + 1, dtype=torch.int32, device=tokens.device)
        given = dict.fromkeys(("context_lens", "state_ids", "pending"), numbers[:1])
        given |= dict.fromkeys(("positions", "head_rows"), numbers[:-1])
        given |= {"tokens": tokens.int(), "page_table": numbers[None, :1]}
        given |= {"row_offsets": numbers[::count], "max_drafts": count - 1}
        given |= {own.name: self._make_state(own, count) for own in manifest.having("state")}
        return self.load(manifest)(
            *((self.weights | given)[own.name] for own in manifest.arguments)
        )
