"""The simple policies, which give every sequence a depth that follows the batch size."""

from collections.abc import Iterable, Sequence

from spec_kernels import _native
from spec_kernels._support.limits import MAX_DRAFTS, MAX_INT32, check_integer


def _read_range(entry: Sequence[int]) -> tuple[int, int, int]:
    try:
        first, last, depth = entry
    except (TypeError, ValueError):
        raise ValueError(f"a range must be [first, last, depth], not {entry!r}") from None
    return (
        check_integer("a range's first batch size", first, 1, 2**63 - 1),
        check_integer("a range's last batch size", last, 1, 2**63 - 1),
        check_integer("a range's depth", depth, 0, MAX_DRAFTS),
    )


class DepthTable:
    """Ranges of `[first, last, depth]`, as in vLLM's `num_speculative_tokens_per_batch_size`.

    They include both ends, start at 1 and do not overlap. A batch size in a gap, or past the last
    range, keeps the depth of the range before it.
    """

    def __init__(self, ranges: Iterable[Sequence[int]]) -> None:
        self.ranges = tuple(sorted(map(_read_range, ranges)))
        if not self.ranges:
            raise ValueError("a DepthTable needs at least one range")
        self.depth(1)

    @classmethod
    def fixed(cls, depth: int, *, off_above: int | None = None) -> "DepthTable":
        """One depth for every batch, or for those of up to `off_above` sequences."""
        if off_above is None:
            return cls([(1, 1, depth)])
        last = check_integer("off_above", off_above, 1, MAX_INT32)
        return cls([(1, last, depth), (last + 1, last + 1, 0)])

    @property
    def max_depth(self) -> int:
        return max(depth for _, _, depth in self.ranges)

    def depth(self, batch: int) -> int:
        return _native.depth_for_batch(self.ranges, check_integer("batch", batch, 0, MAX_INT32))

    def __repr__(self) -> str:
        return f"DepthTable({[list(entry) for entry in self.ranges]})"
