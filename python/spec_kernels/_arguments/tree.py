"""The shape of a request's drafts."""

import functools
from dataclasses import dataclass
from typing import Any

from spec_kernels._arrays import (
    ArrayLike,
    Framework,
    HostArray,
    copy_to_host,
    shape_of,
    view_on_host,
)
from spec_kernels._ir import Form
from spec_kernels._jit.variants import variant_of_rows
from spec_kernels._support.limits import MAX_DRAFTS, check_integer


@dataclass(frozen=True, init=False)
class Tree:
    """A shape for the whole batch, which an op compiles a kernel for.

    `parents[i]` is the row of draft token i's parent, where row 0 is the root and row i + 1 is
    draft token i. `accept` may use only the first nodes, and `tree_attention` only the last.
    """

    parents: tuple[int, ...]

    def __init__(self, parents: ArrayLike) -> None:
        rows = copy_to_host(parents)
        if rows.ndim != 1:
            raise ValueError(f"a Tree's parents must be [N], but they are {list(rows.shape)}")
        check_integer("the number of draft tokens", len(rows), 0, MAX_DRAFTS)
        object.__setattr__(self, "parents", _read_shared(rows))
        _branches(self.parents)


def _read_shared(rows: HostArray) -> tuple[int, ...]:
    if rows.size and rows.dtype.kind not in "iu":
        raise TypeError(f"'parents' must hold integers, not {rows.dtype}")
    return tuple(rows.tolist())


@functools.lru_cache(maxsize=256)
def _branches(parents: tuple[int, ...]) -> bool:
    """Returns whether `parents` is more than a chain, and raises if it is no tree."""
    for token, parent in enumerate(parents):
        if not 0 <= parent <= token:
            raise ValueError(
                f"parents[{token}] is {parent}, but the parent of draft token {token} "
                f"(row {token + 1}) must be one of rows 0 to {token}"
            )
    return parents != tuple(range(len(parents)))


def _check_is_packed(parents: Any, packed_rows: int | None, num_drafts: int) -> None:
    """Refuses a vector that is as good an [N] as a [T], where the host can see that."""
    if packed_rows != num_drafts or not num_drafts:
        return
    rows = view_on_host(parents)
    if (
        rows is not None
        and rows.shape == (num_drafts,)
        and all(0 <= row <= i for i, row in enumerate(rows))
    ):
        raise ValueError(
            f"'parents' could be [N] or [T], as both are {num_drafts}: "
            "pass a shared tree as sk.Tree or [B, N], or put -1 at the roots' rows"
        )


def read_static_tree(tree: Tree, num_drafts: int) -> tuple[int, ...] | None:
    """Returns the parents to compile in, or None for a chain."""
    if num_drafts > len(tree.parents):
        raise ValueError(
            f"there are {num_drafts} draft tokens, but the Tree has {len(tree.parents)}"
        )
    return tree.parents if _branches(tree.parents) else None


def _read_attended_tree(
    name: str,
    parents: Any,
    framework: Framework,
    batch: int,
    num_drafts: int,
    packed_rows: int | None,
) -> tuple[tuple[int, ...] | None, object]:
    """Returns the parents to compile in, or else those to pass, or neither for a plain chain.

    Unlike `accept`'s, this tree may have more rows than the call.
    """
    shared: tuple[int, ...] | None
    if isinstance(parents, Tree):
        shared, shape = parents.parents, [len(parents.parents)]
    else:
        links = framework.adopt("parents", parents)
        shape = list(framework.shape(links))
        if shape == [packed_rows]:
            _check_is_packed(parents, packed_rows, num_drafts)
            return None, links
        if len(shape) not in (1, 2):
            raise ValueError(f"'parents' must be [N] or [B, N], but it is {shape}")
        # Reading a GPU's memory would make the host wait, so there the kernel checks the tree.
        on_host = view_on_host(parents) if len(shape) == 1 else None
        shared = None if on_host is None else _read_shared(on_host)

    size = check_integer("the number of parents", shape[-1], 0, MAX_DRAFTS)
    if size < num_drafts:
        rows = f"'{name}' has" if packed_rows is None else "max_drafts allows"
        raise ValueError(f"{rows} {num_drafts + 1} rows, but the tree of 'parents' has {size + 1}")
    starts_at_root = size == num_drafts or packed_rows is not None
    if shared is not None and not _branches(shared) and starts_at_root:
        return None, None
    if isinstance(parents, Tree):
        return shared, None
    return None, links if len(shape) == 2 else framework.repeat(links, batch)


def add_attended_tree(
    inputs: dict[str, Any],
    framework: Framework,
    name: str,
    parents: Any,
    batch: int,
    num_drafts: int,
    form: Form,
) -> tuple[Form, int]:
    """Returns the form and the depth of the kernel for the rows of `inputs[name]`."""
    depth = variant_of_rows(num_drafts)
    if parents is None:
        return form, depth
    shape = shape_of(inputs[name])
    packed_rows = shape[0] if "row_offsets" in inputs and shape else None
    tree, links = _read_attended_tree(name, parents, framework, batch, num_drafts, packed_rows)
    if tree:
        depth = min(depth, len(tree))
        return form._replace(tree=tree, depth=depth), depth
    if links is not None:
        inputs["parents"] = links
    return form, depth


def read_parents(
    parents: Any, framework: Framework, batch: int, num_drafts: int, packed_rows: int | None
) -> object:
    """Returns each request's parents as a kernel's argument, or None for a shared chain."""
    on_host = view_on_host(parents)
    shape = framework.shape(parents if on_host is None else on_host)
    _check_is_packed(parents, packed_rows, num_drafts)
    if len(shape) != 1 or shape[0] == packed_rows:
        return framework.adopt("parents", parents)
    if shape[0] != num_drafts:
        packed = "" if packed_rows is None else f", or [T] with T = {packed_rows}"
        raise ValueError(
            f"'parents' must be [N] or [B, N] with N = {num_drafts}{packed}, "
            f"but it is {list(shape)}"
        )
    # Reading a GPU's memory would make the host wait, so there the kernel checks the tree.
    if on_host is not None and not _branches(_read_shared(on_host)):
        return None
    return framework.repeat(framework.adopt("parents", parents), batch)
