"""What stands around a hit, or on a note's lines: the `memory_get` tool."""

from oneira.search.index import Index, Mask
from oneira.search.passages import Passage

NEIGHBOURS = 3
LINES = 40
MAX_PASSAGES = 200


def read(
    index: Index, visible: Mask, target: str, *, start: int | None = None, count: int | None = None
) -> list[Passage]:
    """A hit's id gives it and `count` passages on each side; a note's path, `count` lines.

    `start` is the first of those lines, from 1. What is not `visible` looks as if it did not exist.
    """
    if (row := index.row_of.get(target)) is not None:
        reach = NEIGHBOURS if count is None else min(count, MAX_PASSAGES // 2)
        before, after = (_walk(index, row, link, reach) for link in ("previous", "following"))
        rows = [*reversed(before), row, *after]
    else:
        first = max((start or 1) - 1, 0)
        last = first + (LINES if count is None else count)
        rows = [
            row
            for row in index.rows_of((True, target.removeprefix("./")))
            if index.passages[row].end > first and index.passages[row].unit < last
        ][:MAX_PASSAGES]
    return [index.passages[row] for row in rows if visible[row]]


def _walk(index: Index, row: int, link: str, steps: int) -> list[int]:
    rows: list[int] = []
    while len(rows) < steps and (row := int(index.rows[link][row])) >= 0:
        rows.append(row)
    return rows
