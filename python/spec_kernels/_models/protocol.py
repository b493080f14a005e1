"""What generation needs of a model: passes over packed rows, and a cache that can be rolled back.

Call a decoder, and `make_decoder`, with gradients off. A token outside the vocabulary,
such as -1, or a position past the model's limit gives a row that means nothing.
"""

from dataclasses import dataclass
from typing import Protocol

from spec_kernels._arrays import HostArray, Tensor
from spec_kernels._packed import PackedWeight


@dataclass(frozen=True)
class Rows:
    """The tokens of one pass, as int32 tensors on the model's device.

    Sequence b has rows `row_offsets[b]` to `row_offsets[b + 1]`, and sits the pass out if that is
    none. Its row r takes slot `context_lens[b] + r` of its cache. So a chain is rolled back by
    giving a shorter context next time. Rows after the last offset are padding.
    """

    tokens: Tensor
    """[T]"""
    positions: Tensor
    """[T]: the context's length plus the row's depth."""
    row_offsets: Tensor
    """[B+1]"""
    context_lens: Tensor
    """[B]"""
    max_drafts: int
    """No sequence has more rows than this plus one. Each 2^k or 2^k - 1 compiles a kernel."""
    parents: Tensor | None = None
    """[N] or [B, N] with N = `max_drafts`, or None for chains."""
    are_contexts_final: bool = False
    """Whether no later pass has a shorter one, so that recurrent states may advance to them."""
    hidden: Tensor | None = None
    """[T, H], for an MTP head: the state before each token, if not the target's."""


@dataclass(frozen=True)
class Level:
    """The last W rows of trees whose earlier rows are cached, for A of the batch's sequences.

    Row r of a tree has slot `context_lens + r`, as in `Rows`. So the root is the last row of the
    `run` that came before, and each level follows the one before it.
    """

    sequences: Tensor
    """[A] indices into the batch."""
    tokens: Tensor
    """[A, W]"""
    positions: Tensor
    """[A, W]"""
    context_lens: Tensor
    """[A] slots before the root's."""
    parents: Tensor
    """[N] or [A, N], for the whole tree so far. The level is rows N + 1 - W to N."""
    hidden: Tensor | None = None
    """[A, W, H], as in `Rows`."""


class Decoder(Protocol):
    """A model with a cache for B sequences.

    A pass returns a row of *outputs* for each token. Index them as you like, and give them to
    `logits` or `hidden_states`. They stay valid through later passes.
    """

    verifies_trees: bool
    """Whether it takes `Rows.parents` and `run_level`."""
    head: PackedWeight | None
    """If not None, `logits` is a linear layer with this weight, and no more."""

    def start(self, prompts: list[list[int]]) -> list[Tensor]:
        """Reads a target's prompts. The next pass has their last tokens as its roots.

        Returns each one's [length - 1, H] hidden states, if it was made with `hidden_states`.
        """

    def prefill(self, sequence: int, tokens: Tensor) -> Tensor:
        """Caches the first tokens of a draft model's sequence, [L] with L >= 0."""

    def reserve(self, lengths: HostArray) -> None:
        """Makes room for passes that follow texts of these lengths, a NumPy array [B]."""

    def find_room(self, lengths: HostArray) -> HostArray:
        """Returns the most drafts that a pass can verify after texts of these lengths."""

    def prepare(self, layout: str, drafts: int) -> None:
        """Loads the kernels of passes over "chains", "trees" or "levels" with so many drafts."""

    def run(self, rows: Rows) -> Tensor:
        """Returns the outputs, [T, ...]."""

    def run_level(self, level: Level) -> Tensor:
        """Returns the outputs, [A * W, ...]."""

    def logits(self, outputs: Tensor) -> Tensor:
        """Returns [T, V] for any rows of outputs."""

    def hidden_states(self, outputs: Tensor) -> Tensor:
        """Returns the last hidden states [T, H], if the decoder was made with `hidden_states`."""

    def commit(self, rows: Rows, path: Tensor, counts: Tensor) -> None:
        """Keeps the rows of the last pass that `accept` chose. Called after every target pass.

        `path` is [B, rows.max_drafts] and `counts` [B]. Keys need no work after a chain, but a
        recurrent state advances only here and to a final context. It may lag a pass's last row by
        `max_drafts` + 1 tokens.
        """
