"""What a snapshot holds of the things that were forgotten after it was made."""

from collections.abc import Sequence
from itertools import product

from oneira import forgetting
from oneira.store import transcripts
from oneira.store.contents import Contents, Record
from oneira.store.tables import cycles, messages, tombstones
from oneira.store.workspace import LONG_TERM


def marks(contents: Contents) -> set[str]:
    """The tombstones that `contents` would get, if all of it were forgotten."""
    found = {mark for message in contents.rows[messages.name] for mark in _marks(message)}
    for name, data in contents.files.items():
        found |= forgetting.marks_in(name, data)
    return found | {forgetting.ERASED} if found else found


def sift(saved: Contents, live: Sequence[Record]) -> bool:
    """Give `saved` the `live` tombstones, and take out what they stand for. Says if any was new.

    One that the snapshot has too is older than the snapshot: what matches it was said again.
    """
    rows = saved.rows
    stones = {stone["hash"]: stone for stone in rows[tombstones.name]}
    newer = {stone["hash"]: stone for stone in live if stone != stones.get(stone["hash"])}
    gone = newer.keys()
    if forgetting.ERASED in gone:
        rows |= {name: [] for name in rows}
        saved.files, saved.unreadable = {}, []
    elif gone:
        rows[messages.name] = [m for m in rows[messages.name] if gone.isdisjoint(_marks(m))]
        saved.files = {n: forgetting.without(n, data, gone) for n, data in saved.files.items()}
        for cycle, kind in product(rows[cycles.name], ("promoted", "demoted")):
            cycle["detail"][kind] = [
                entry
                for entry in cycle["detail"][kind]
                if gone.isdisjoint(forgetting.marks_in(LONG_TERM, entry["line"].encode()))
            ]
    rows[tombstones.name] = list((stones | newer).values())
    return bool(newer)


def _marks(message: Record) -> tuple[str, ...]:
    return transcripts.marks(message["session"], message["key"], message["at"], message["text"])
