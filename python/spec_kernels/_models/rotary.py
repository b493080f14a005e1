"""Tables of a model's rotary embedding."""

import functools
import inspect
from typing import Any

import torch

from spec_kernels._models.families import Family
from spec_kernels._models.models import decoder_config, position_limit, text_model

# Blocks of one size give a position the same bits however long the table is.
_BLOCK = 256


def _tabulate(rotary: Any, like: torch.Tensor, blocks: torch.Tensor, *kind: str) -> torch.Tensor:
    # A dynamic RoPE that has seen a text past the limit starts afresh on a short one.
    rotary(like, blocks.new_zeros(1, 1), *kind)
    pairs = [rotary(like, block[None], *kind) for block in blocks.split(_BLOCK)]
    cos, sin = (torch.cat(parts, dim=1)[0].chunk(2, 1)[0] for parts in zip(*pairs, strict=True))
    return torch.stack([cos, -sin, sin, cos], 1).unflatten(1, (1, 2, 2))


def _rotate_on_grid(rotary: Any, like: torch.Tensor, positions: torch.Tensor) -> Any:
    return rotary(like, positions.expand(3, -1, -1))


class RotaryTables:
    """Holds the rotation matrices of the first positions, for each kind of layer."""

    def __init__(self, model: Any, family: Family) -> None:
        rotary, config = text_model(model).rotary_emb, decoder_config(model)
        has_kinds = "layer_type" in inspect.signature(rotary.forward).parameters
        if family.has_grid_positions:
            rotary = functools.partial(_rotate_on_grid, rotary)
        self._rotary, self._limit = rotary, int(position_limit(model))
        self._like = torch.empty(0, dtype=model.dtype, device=model.device)
        self._kinds = [
            (config.layer_types[layer],) if has_kinds else ()
            for layer in range(len(family.layers_of(model)))
        ]
        self._tables = dict.fromkeys(self._kinds, self._like)
        self._length = 0
        self.reserve(1)
        self.size = 2 * self._tables[self._kinds[0]].shape[-1]
        """How many of a head's first elements are rotated."""

    def reserve(self, length: int) -> None:
        if (length := min(length, self._limit)) <= self._length:
            return
        end = -(-length // _BLOCK) * _BLOCK
        blocks = torch.arange(self._length, end, device=self._like.device).clamp(
            max=self._limit - 1
        )
        for kind, table in self._tables.items():
            self._tables[kind] = torch.cat(
                [table, _tabulate(self._rotary, self._like, blocks, *kind)]
            )
        self._length = end

    def look_up(self, positions: torch.Tensor) -> list[torch.Tensor]:
        """Returns each layer's argument for `PagedPass.rotate`."""
        found = {kind: table.index_select(0, positions) for kind, table in self._tables.items()}
        return [found[kind] for kind in self._kinds]
