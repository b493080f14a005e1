"""Reads `depth`, and chooses each step's depths by a fixed rule."""

from typing import Any

import numpy as np

from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays import HostArray
from spec_kernels._generation.depth_table import DepthTable
from spec_kernels._generation.loop import Loop
from spec_kernels._generation.shape import Shape
from spec_kernels._support.limits import MAX_DRAFTS, check_integer

_DEEPEST_AUTO_CHAIN = 7


def read_shape(depth: Any, tree: Tree | None, has_drafter: bool) -> Shape:
    """Returns the most that a step may draft."""
    if tree is not None and not isinstance(tree, Tree):
        raise TypeError(f"tree must be a spec_kernels.Tree, not {tree!r}")
    if isinstance(depth, str):
        if depth != "auto":
            raise ValueError(f"depth must be 'auto', an integer or a DepthTable, not {depth!r}")
        deepest = _DEEPEST_AUTO_CHAIN if tree is None else MAX_DRAFTS
    elif isinstance(depth, DepthTable):
        deepest = depth.max_depth
    else:
        deepest = check_integer("depth", depth, 0, MAX_DRAFTS)
    deepest *= has_drafter
    return Shape.chain(deepest) if tree is None else Shape(tree.parents, deepest)


class FixedDepths:
    """Gives every sequence all of the shape, or what a `DepthTable` has for those that are left."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    def choose(self) -> HostArray:
        limits, table = self._loop.find_limits(), self._loop.job.depth
        if isinstance(table, DepthTable):
            limits = np.minimum(limits, table.depth(int(np.count_nonzero(limits >= 0))))
        return self._loop.stepper.source.limit(limits) if limits.max() > 0 else limits

    def record(self, depths: HostArray, counts: HostArray) -> None:
        pass
