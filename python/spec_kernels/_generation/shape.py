"""The chain or tree that a drafter fills, level by level."""

import numpy as np

from spec_kernels._arguments.tree import Tree


def _order_by_level(parents: tuple[int, ...]) -> list[int]:
    """Renumbers a tree breadth first. Siblings keep their order."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for token, parent in enumerate(parents):
        children[parent].append(token + 1)
    order, renumbered = [0], []
    for row, old_row in enumerate(order):
        order += children[old_row]
        renumbered += [row] * len(children[old_row])
    return renumbered


class Shape:
    """A sequence of depth d has the first d levels, which are the first rows."""

    def __init__(self, parents: tuple[int, ...], depth: int) -> None:
        ordered = _order_by_level(parents)
        depths = [0]
        for parent in ordered:
            depths.append(depths[parent] + 1)
        self.depths = np.array([own for own in depths if own <= depth])
        """Of each row."""
        self.parents = ordered[: len(self.depths) - 1]
        self.depth = int(self.depths[-1])
        self.drafts = np.bincount(self.depths).cumsum() - 1
        """How many draft tokens there are down to each depth."""
        self.tree = Tree(np.array(self.parents)) if len(self.parents) > self.depth else None
        """None for a chain."""
        self.children = np.bincount(self.parents, minlength=len(self.depths)).tolist()
        """How many each row has."""

    @classmethod
    def chain(cls, depth: int) -> "Shape":
        return cls(tuple(range(depth)), depth)

    def parents_at(self, depth: int) -> list[int]:
        """Returns the rows of a depth that have children."""
        return [row for row in np.flatnonzero(self.depths == depth).tolist() if self.children[row]]

    def path_to(self, row: int) -> list[int]:
        """Returns the rows from the root's child down to `row`."""
        path = []
        while row:
            path.append(row)
            row = self.parents[row - 1]
        return path[::-1]
