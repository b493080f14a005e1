"""Reads `depth` and `tree`."""

from typing import Any

from spec_kernels._arguments.tree import Tree
from spec_kernels._generation.depth_table import DepthTable
from spec_kernels._native import USUAL_DEPTH, Shape
from spec_kernels._support.limits import MAX_DRAFTS, check_integer


def read_shape(depth: Any, tree: Tree | None, has_drafter: bool) -> Shape:
    """Returns the most that a step may draft."""
    if tree is not None and not isinstance(tree, Tree):
        raise TypeError(f"tree must be a spec_kernels.Tree, not {tree!r}")
    if isinstance(depth, str):
        if depth != "auto":
            raise ValueError(f"depth must be 'auto', an integer or a DepthTable, not {depth!r}")
        deepest = USUAL_DEPTH if tree is None else MAX_DRAFTS
    elif isinstance(depth, DepthTable):
        deepest = depth.max_depth
    else:
        deepest = check_integer("depth", depth, 0, MAX_DRAFTS)
    deepest *= has_drafter
    return Shape(range(deepest) if tree is None else tree.parents, deepest)


def list_ranges(depth: Any) -> tuple[tuple[int, int, int], ...]:
    """Returns the ranges of a `DepthTable` that stands for `depth`, or none for "auto"."""
    if isinstance(depth, str):
        return ()
    return (depth if isinstance(depth, DepthTable) else DepthTable.fixed(depth)).ranges
