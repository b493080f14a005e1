"""The protocol for a caller's own drafter."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

import numpy as np

from spec_kernels._arrays import Tensor, is_torch_tensor


@runtime_checkable
class Drafter(Protocol):
    """Proposes tokens. Whatever they are, the output is that of plain decoding."""

    def start(self, prompts: list[list[int]]) -> None:
        """Begins a generation. The prompts have no padding."""

    def observe(self, tokens: Tensor, hidden: Tensor, counts: list[int]) -> None:
        """Gets each sequence's new tokens: first its prompt from the second on, then each step's.

        Args:
            tokens: [T] int64, of which sequence b has the next `counts[b]`.
            hidden: [T, H]. `hidden[i]` is the target's last state at the token before `tokens[i]`.
        """

    def propose(self, depths: list[int]) -> Tensor:
        """Returns each sequence's drafts, of which those down to `depths[b]` are verified.

        They are a [B, N] tensor in which -1 is no token, or a list for each sequence. With a tree,
        column i is its node i, counting level by level.
        """


class UserDrafts:
    """Runs a `Drafter` over the requests of one batch, whose ids count from `first_id`.

    Args:
        read_hidden: Returns a request's hidden states, given the first position and their number.
    """

    def __init__(
        self,
        drafter: Drafter,
        prompts: list[list[int]],
        read_hidden: Callable[[int, int, int], Tensor],
        vocabulary: int,
        first_id: int = 0,
    ) -> None:
        self._drafter, self._read_hidden, self._vocabulary = drafter, read_hidden, vocabulary
        self._prompts = dict(enumerate(prompts, first_id))
        self._lengths: dict[int, int] = {}

    def _start(self) -> None:
        """The prompts have their hidden states only once the first step has begun."""
        if not self._lengths:
            self._lengths = dict.fromkeys(self._prompts, 1)
            self._drafter.start([list(prompt) for prompt in self._prompts.values()])
            self._show({id: prompt[1:] for id, prompt in self._prompts.items()})

    def _show(self, tokens: dict[int, list[int]]) -> None:
        import torch

        ids, states = sorted(tokens), []
        for id in ids:
            states.append(self._read_hidden(id, self._lengths[id] - 1, len(tokens[id])))
            self._lengths[id] += len(tokens[id])
        joined = [token for id in ids for token in tokens[id]]
        self._drafter.observe(
            torch.tensor(joined, dtype=torch.long, device=states[0].device),
            torch.cat(states),
            [len(tokens.get(id, ())) for id in self._prompts],
        )

    def observe(self, tokens: dict[int, list[int]]) -> None:
        self._start()
        self._show(tokens)

    def propose(self, ids: list[int], depths: list[int]) -> list[list[int]]:
        self._start()
        wanted = dict.fromkeys(self._prompts, 0) | dict(zip(ids, depths, strict=True))
        given = self._drafter.propose(list(wanted.values()))
        try:
            listed = given.tolist() if is_torch_tensor(given) else given
            rows = [np.array(own, np.int64) for own in listed]
            is_matrix = len(rows) == len(wanted) and all(own.ndim == 1 for own in rows)
        except (TypeError, ValueError):
            is_matrix = False
        if not is_matrix or (is_torch_tensor(given) and given.is_floating_point()):
            name = f"{type(self._drafter).__name__}.propose"
            raise TypeError(f"{name} must return ids for each of {len(wanted)} sequences: {given}")

        # A wrong id costs speed, not the result.
        drafts = (np.where((own >= 0) & (own < self._vocabulary), own, -1) for own in rows)
        by_id = dict(zip(wanted, drafts, strict=True))
        return [by_id[id].tolist() for id in ids]
