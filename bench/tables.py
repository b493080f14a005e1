"""Tables in Markdown, and the figures in their cells. A NaN leaves its cell empty."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

Row: TypeAlias = dict[str, str | int]
"""Each cell under its heading. A cell holds one figure or one label."""


@dataclass(frozen=True)
class Table:
    name: str
    """That of its block in the performance page."""
    caption: str
    rows: Sequence[Row]
    note: str = ""

    def __str__(self) -> str:
        headings = dict.fromkeys(heading for row in self.rows for heading in row)
        columns = {own: [_show(row.get(own, "")) for row in self.rows] for own in headings}
        padded = [_pad(heading, cells) for heading, cells in columns.items() if any(cells)]
        lines = [f"| {' | '.join(cells)} |" for cells in zip(*padded, strict=True)]
        return "\n\n".join(filter(None, [self.caption, "\n".join(lines), self.note]))


def _show(cell: str | int) -> str:
    return cell if isinstance(cell, str) else f"{cell:,}"


def _pad(heading: str, cells: Sequence[str]) -> list[str]:
    """Returns a column with its heading and its rule. Figures go to the right."""
    width = max(3, len(heading), *map(len, cells))
    if all(not cell.strip("0123456789.,+-%x") for cell in cells):
        return [own.rjust(width) for own in (heading, ":".rjust(width, "-"), *cells)]
    return [own.ljust(width) for own in (heading, "-" * width, *cells)]


def number(value: float, digits: int = 0, unit: str = "") -> str:
    return "" if math.isnan(value) else f"{value:,.{digits}f}{unit}"


def micros(seconds: float, digits: int = 0) -> str:
    return number(seconds * 1e6, digits)


def millis(seconds: float, digits: int = 1) -> str:
    return number(seconds * 1e3, digits)


def giga(rate: float, digits: int = 1) -> str:
    return number(rate / 1e9, digits)


def percent(share: float, digits: int = 0) -> str:
    return number(share * 100, digits, "%")


def ratio(value: float) -> str:
    return number(value, 2 if value < 10 else 1 if value < 100 else 0, "x")
