"""Tombstones: hashes that keep an import or a restore from bringing forgotten text back."""

import codecs
from collections.abc import Collection, Set

import sqlalchemy as sa

from oneira.errors import InputError
from oneira.search import notes
from oneira.search.passages import Passage
from oneira.store.database import digest
from oneira.store.rows import Rows, batches
from oneira.store.tables import tombstones
from oneira.store.workspace import DIARY, LONG_TERM, decode, is_source

ERASED = digest("erased")  # stands for all that a space held before


def mark(passage: Passage) -> str:
    """The tombstone of a note's passage. An import may move its file to another folder."""
    place = passage.promoted_from or passage.source
    kind = "promoted" if passage.promoted_from else "note"
    return digest(kind, place.rpartition("/")[2], passage.wording)


def marks_in(name: str, data: bytes) -> set[str]:
    """The tombstones that the items of a workspace file would have."""
    return set(map(mark, _passages(name, data)))


def without(name: str, data: bytes, marks: Set[str]) -> bytes:
    """A workspace file less the items that have one of `marks`. Every other byte stays."""
    found = _passages(name, data) if marks else []
    gone = {line for p in found if mark(p) in marks for line in range(p.unit, p.end)}
    if not gone:
        return data
    start = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    lines = data.removeprefix(start).splitlines(keepends=True)
    return start + b"".join(line for number, line in enumerate(lines) if number not in gone)


def bury(rows: Rows, connection: sa.Connection, marks: Collection[str]) -> None:
    """Anew, if they are there: a snapshot since then may hold what was said again."""
    for batch in batches(list(marks)):
        rows.delete(connection, tombstones, tombstones.c.hash.in_(batch))
        connection.execute(tombstones.insert(), [{"space": rows.space, "hash": h} for h in batch])


def _passages(name: str, data: bytes) -> list[Passage]:
    try:
        text = decode(name, data)
    except InputError:
        return []  # it was never in memory
    if name == DIARY:
        return [passage for passage in notes.passages(LONG_TERM, text) if passage.promoted_from]
    return notes.passages(name, text) if is_source(name) else []
