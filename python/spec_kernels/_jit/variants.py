"""Chooses which of an entry point's variants serves a call."""

from collections.abc import Iterator

from spec_kernels._support.limits import MAX_DRAFTS, MAX_LINEAR_ROWS


def variant_depth(num_drafts: int) -> int:
    """Rounds up to a power of two from 4, so that a changing depth seldom compiles."""
    return 0 if num_drafts == 0 else max(4, 1 << (num_drafts - 1).bit_length())


def variant_of_rows(num_drafts: int) -> int:
    """Rounds up to 2^k - 1 or 2^k, since a kernel's work goes by its rows, which are one more."""
    is_power_of_two = num_drafts & (num_drafts - 1) == 0
    return num_drafts if is_power_of_two else (1 << num_drafts.bit_length()) - 1


def choose_blocks(rows: int) -> str:
    """Chooses one of a GPU's variants of a linear op, which are slow to compile together."""
    return str(min(8 if rows <= 8 else 1 << (rows - 1).bit_length(), MAX_LINEAR_ROWS))


def list_flags(depth: int, block: str) -> list[str]:
    return [f"--depths={depth}", *([f"--rows={block}"] if block else [])]


def list_serving_flags(depth: int, block: str) -> Iterator[list[str]]:
    """Lists a call's own variant, and then those that take more drafts or any number of rows."""
    for deeper in sorted({depth, *map(variant_of_rows, range(depth, MAX_DRAFTS + 1))}):
        for rows in dict.fromkeys([block, ""]):
            yield list_flags(deeper, rows)
