"""Runs a model's own forward method for the engine."""

import numpy as np
import torch

from spec_kernels._engine.host import Pieces
from spec_kernels._engine.streams import wait_for_torch
from spec_kernels._models.stock import Piece, StockDecoder


class StockModel:
    """The requests of one batch, whose ids count from `first_id`."""

    def __init__(self, decoder: StockDecoder, first_id: int = 0) -> None:
        self.decoder, self._first_id = decoder, first_id

    def find_room(self, ids: list[int], lengths: list[int]) -> list[int]:
        return list(self.decoder.find_room(np.array(lengths)).tolist())

    def run(self, pieces: Pieces, logits: object) -> None:
        given = {piece[0] - self._first_id: Piece(*piece[1:]) for piece in pieces}
        with torch.no_grad():
            found = self.decoder.run(given)
            if not found:
                return
            rows = torch.from_dlpack(logits)
            parts = rows.split([len(own) for own in found.values()])
            for part, own in zip(parts, found.values(), strict=True):
                # A head may have other outputs than its config says.
                part[:, : own.shape[1]] = own[:, : part.shape[1]]
                part[:, own.shape[1] :] = -torch.inf
        wait_for_torch(rows.device)

    def read_hidden(self, id: int, first: int, count: int) -> torch.Tensor:
        return self.decoder.read_hidden(id - self._first_id, first, count)
