"""What shapes a kernel, apart from the types of its arguments.

These are tuples because every call builds and hashes them.
"""

from typing import NamedTuple

from spec_kernels._types.packing import PackedType
from spec_kernels._types.sampling import ORDERS


class Rule(NamedTuple):
    """An acceptance rule, and how the drafts that it judges came about."""

    name: str = "rejection"
    method: str = "sampled"
    edit: str | None = None
    lossy: bool = False

    @property
    def reads_draft_law(self) -> bool:
        return self.name in ("rejection", "traversal")


class Placement(NamedTuple):
    """One rank's place in a sharded vocabulary."""

    rank: int
    ranks: int
    offset: int
    vocabulary: int
    sharded: tuple[str, ...]
    """The arguments that hold only this rank's columns."""


class Form(NamedTuple):
    """A new op needs only `attributes` and `dtype`, and `packed` if it has such weights."""

    order: tuple[str, ...] = ORDERS["transformers"]
    vocab_size: int | None = None
    """How many ids are real tokens, if the caller says."""

    # The draft ops.
    columns: int | None = None
    """The length that rows take before they are processed, if not their own."""
    nodes: int = 1
    """How many tokens to draw or keep."""
    replacement: bool = True

    # `spec.accept`.
    rule: Rule = Rule()
    draft_saw: tuple[str, ...] = ()
    tree: tuple[int, ...] | None = None
    reports: tuple[str, ...] = ()

    # `spec.tree_attention` and `spec.tree_delta_rule`, which also have a `tree`.
    depth: int | None = None
    """How many drafts the query may hold, where the tree has more."""

    # `spec.pack` and `spec.linear`, which may also be the head of a draft or accept op.
    packed: PackedType | None = None
    is_greedy: bool = False
    """Whether the temperature is the constant 0, and no argument."""

    # The draft and accept ops on one rank of several.
    placement: Placement | None = None

    # Any op.
    attributes: tuple[tuple[str, object], ...] = ()
    """The name and the value of each."""
    dtype: str | None = None
    """The result's, if it is not to be the input's."""

    def describe_tree(self) -> dict[str, object]:
        """Returns the attributes of a static tree, if there is one."""
        if not self.tree:
            return {}
        is_chain = self.tree == tuple(range(len(self.tree)))
        text = f"chain {len(self.tree)}" if is_chain else f"parents {list(self.tree)}"
        return {"tree": text, "depth": self.depth}
