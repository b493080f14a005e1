"""Shapes of drafts. Row 0 is the root, and entry i is the parent of row i + 1."""


def chain(rows: int) -> tuple[int, ...]:
    return tuple(range(rows - 1))


def bushy_tree(rows: int) -> tuple[int, ...]:
    """Each node has three children, until the rows run out."""
    return tuple(token // 3 for token in range(rows - 1))


def find_last_path(parents: tuple[int, ...]) -> list[int]:
    """Returns the rows from the root to the last one."""
    path = [len(parents)]
    while path[0]:
        path.insert(0, parents[path[0] - 1])
    return path
