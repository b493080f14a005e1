"""What the engine calls back."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from spec_kernels._jit.cache import LOADING_SECONDS

Pieces: TypeAlias = list[tuple[int, int, list[int], int]]
"""For each request its id, its first slot, its tokens, and how many of the last get logits."""


class HostModel(Protocol):
    def find_room(self, ids: list[int], lengths: list[int]) -> list[int]:
        """Returns the most drafts that a pass can verify after texts of these lengths."""

    def run(self, pieces: Pieces, logits: Any) -> None:
        """Fills a DLPack array of f32, which is None if no row gets logits."""


@dataclass(eq=False)
class Host:
    """A step with none of these never leaves C++. Arrays are lent for one call."""

    target: HostModel | None = None
    draft: HostModel | None = None
    propose: Callable[[list[int], list[int]], list[list[int]]] | None = None
    """Returns the drafts of some requests, given their depths."""
    edit: Callable[..., None] | None = None
    """As `Editor.__call__`."""
    review: Callable[[dict[int, list[int]]], dict[int, int]] | None = None
    """Gets each request's new tokens, and returns how many stay in each that ends with them."""

    @property
    def clock(self) -> Callable[[], float] | None:
        """A callback may compile kernels, which is no part of a step's time."""
        if self.target or self.draft or self.propose or self.edit:
            return lambda: time.perf_counter() - LOADING_SECONDS.get()
        return None
