"""Describes a target or a draft model to the engine."""

from dataclasses import asdict
from typing import Any

import torch

from spec_kernels import _native
from spec_kernels._engine.parts import Rows, write_gather
from spec_kernels._engine.streams import wait_for_torch
from spec_kernels._jit.variants import variant_of_rows
from spec_kernels._models import pass_cost, position_limit, vocabulary_size
from spec_kernels._models.program import CHAIN_DEPTHS, CHAINS, Program
from spec_kernels._packed import PackedWeight
from spec_kernels._support.limits import MAX_CONTEXT
from spec_kernels._types.packing import find_format

_PART_FLAGS = {
    "pass": "--layouts=trees",
    "pass_on_chains": CHAINS,
    "pass_on_levels": "--layouts=levels",
    "commit_keys": "--part=commit_keys",
    "commit_states": "--part=commit_states",
}
_BLOCKS = {"state": "states", "conv_state": "states", "records": "records"}


class Member:
    """A model with no `program` runs its own forward method, and gives its logits as f32."""

    def __init__(self, model: Any, program: Program | None) -> None:
        self.model, self.program = model, program
        self.vocabulary = vocabulary_size(model)
        self.positions = int(min(position_limit(model), MAX_CONTEXT))
        self.cost = pass_cost(model)

    @property
    def logits(self) -> Rows:
        dtype = str(self.model.dtype).removeprefix("torch.") if self.program else "float32"
        return Rows(dtype, self.vocabulary)

    @property
    def hidden_size(self) -> int:
        return self.program.weights["head"].shape[1] if self.program else 1

    def describe(self) -> dict[str, Any]:
        """Returns what `engine/Recipe.cpp` reads."""
        blocks: dict[str, list[object]] = {"pages": [], "states": [], "records": []}
        for own in self.program.manifest.having("state") if self.program else ():
            array = {"type": own.element.upper(), "shape": list(filter(None, own.shape))}
            names = (f"{own.name}[{layer}]" for layer in range(len(own.sources)))
            blocks[_BLOCKS.get(own.name, "pages")] += [{"name": name, **array} for name in names]
        return blocks | {
            "vocabulary": self.vocabulary,
            "positions": self.positions,
            "hidden_size": self.hidden_size,
            "type": str(find_format(self.logits.dtype)).upper(),
            "cost": asdict(self.cost),
        }

    def list_arrays(self) -> dict[str, Any]:
        """Returns each number, tensor or packed weight's words by its name in the compiled pass."""
        arrays: dict[str, Any] = {}
        for name, value in self.program.weights.items() if self.program else ():
            is_list = isinstance(value, list)
            for index, own in enumerate(value if is_list else [value]):
                key = f"{name}[{index}]" if is_list else name
                arrays[key] = own.data if isinstance(own, PackedWeight) else own
        return arrays

    def write_part(self, name: str, size: int) -> tuple[str, tuple[int, ...]]:
        """Returns the source, and the depths to compile it for."""
        assert self.program
        if name == "gather_hidden":
            return write_gather(Rows(self.logits.dtype, self.hidden_size)), (0,)
        is_usual = name == "pass_on_chains" and size == CHAIN_DEPTHS[-1]
        source = self.program.import_part(_PART_FLAGS[name]).source
        return source, CHAIN_DEPTHS if is_usual else (variant_of_rows(size),)

    def read_hidden(self, engine: _native.Engine, id: int, first: int, count: int) -> torch.Tensor:
        """Returns a running request's last hidden states, if its drafter has had them kept."""
        assert self.program
        rows = torch.empty(
            count, self.hidden_size, dtype=self.model.dtype, device=self.model.device
        )
        wait_for_torch(rows.device)
        engine.load_hidden(
            id, first, _native.Tensors({"rows": rows}, self.program.framework.lender)
        )
        return rows
