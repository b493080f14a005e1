"""The performance page, in which each table has a block between two marker lines."""

import re
from pathlib import Path

DEFAULT_PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"

_START, _END = re.compile(r"<!-- bench: (\S+) -->"), "<!-- end -->"


class PageError(Exception):
    pass


class Page:
    def __init__(self, path: Path) -> None:
        """Checks the page at once, before a long run is spent on it."""
        self.path = path
        self._find_blocks(self._read())

    def _read(self) -> list[str]:
        try:
            return self.path.read_text(encoding="utf-8").splitlines(keepends=True)
        except OSError as error:
            raise PageError(f"cannot read {self.path}: {error.strerror}") from None

    def _find_blocks(self, lines: list[str]) -> dict[str, slice]:
        """Returns the lines between each block's markers."""
        blocks: dict[str, slice] = {}
        name, first = None, 0
        for index, line in enumerate(lines):
            if start := _START.fullmatch(line.strip()):
                if name:
                    break
                name, first = start[1], index + 1
                if name in blocks:
                    raise PageError(f"{self.path}:{first}: there is already a block for {name}")
            elif name and line.strip() == _END:
                blocks[name], name = slice(first, index), None
        if name:
            raise PageError(f"{self.path}:{first}: the block of {name} needs a line `{_END}`")
        return blocks

    def replace(self, name: str, text: str) -> bool:
        """Returns whether the page has a block of that name."""
        lines = self._read()
        if not (block := self._find_blocks(lines).get(name)):
            return False
        lines[block] = [f"{text}\n"]
        self.path.write_text("".join(lines), encoding="utf-8")
        return True
