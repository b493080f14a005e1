"""Logits whose vocabulary is split between the ranks of a tensor-parallel group."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from spec_kernels._arrays.types import ArrayT
from spec_kernels._support.limits import MAX_RANKS, MAX_VOCABULARY, check_integer


class ShardedVocabulary:
    """One rank's view of a vocabulary of which each rank holds a run of ids.

    Wrap this rank's logits with `shard`, and give them to `draft`, `draft_siblings` or `accept`.
    Every rank makes the same calls with the same other arguments, and gets the same results.

    Args:
        widths: How many columns each rank holds, in the order of the ranks.
        rank: Which of them this is.
        all_gather: Gets a contiguous int32 array [ranks, n], of the logits' kind, in which this
            rank's row is filled. It fills in the others, in place.
    """

    def __init__(self, widths: Sequence[int], rank: int, all_gather: Callable[[Any], None]) -> None:
        self.widths = tuple(check_integer("a rank's width", width, 1) for width in widths)
        check_integer("the number of ranks", len(self.widths), 1, MAX_RANKS)
        self.size = check_integer("the vocabulary", sum(self.widths), 1, MAX_VOCABULARY)
        self.rank = check_integer("rank", rank, 0, len(self.widths) - 1)
        self.offset = sum(self.widths[: self.rank])
        """The id of this rank's first column."""
        self.rounds = 0
        """The all-gathers so far."""
        self.bytes_sent = 0
        """What this rank has given to them."""
        self._all_gather = all_gather

    @classmethod
    def from_group(cls, width: int, group: Any = None) -> "ShardedVocabulary":
        """Shares a vocabulary within a `torch.distributed` group, by default that of all ranks.

        Every rank calls this, with the number of columns that it holds.
        """
        distributed = importlib.import_module("torch.distributed")
        rank = distributed.get_rank(group)
        if rank < 0:
            raise ValueError("this process is not in the group")
        widths = [0] * distributed.get_world_size(group)
        distributed.all_gather_object(widths, width, group)
        gather = getattr(distributed, "all_gather_single", distributed.all_gather_into_tensor)
        as_tensor = importlib.import_module("torch").as_tensor

        def all_gather(page: Any) -> None:
            page = as_tensor(page)
            gather(page.view(-1), page[rank], group)

        return cls(widths, rank, all_gather)

    def shard(self, part: ArrayT) -> "Shard[ArrayT]":
        """Marks logits or probabilities [..., width] as this rank's part of whole rows."""
        if (found := tuple(part.shape[-1:])) != (self.widths[self.rank],):
            raise ValueError(
                f"rank {self.rank} holds {self.widths[self.rank]} columns, "
                f"but the shard has {found[0] if found else 'none'}"
            )
        return Shard(part, self)

    def gather(self, page: Any) -> None:
        """Runs one round's all-gather, and counts it."""
        self.rounds += 1
        self.bytes_sent += 4 * page.shape[1]
        self._all_gather(page)


@dataclass(frozen=True, eq=False)
class Shard(Generic[ArrayT]):
    """One rank's columns of some logits, from `ShardedVocabulary.shard`."""

    part: ArrayT
    vocabulary: ShardedVocabulary

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the whole rows."""
        return (*self.part.shape[:-1], self.vocabulary.size)
