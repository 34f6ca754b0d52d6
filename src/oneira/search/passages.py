"""The unit of memory: one message, list item or paragraph, split when long."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import NamedTuple, SupportsIndex

from oneira.messages import Role
from oneira.store.database import digest
from oneira.store.workspace import is_curated

MAX_CHARS = 500  # about what the embedding model reads

# Where to cut, best first: after a sentence or line, then between words.
_BREAKS = [re.compile(r"(?s).*(?:[.!?]['\")*]*\s|[。！？।\n])"), re.compile(r"(?s).*\s")]


class Passage(NamedTuple):
    id: str
    source: str  # a file's name or a session key; `role` tells which
    text: str
    unit: int  # a message's number or a note's first line: the pieces of one whole share it
    at: float | None = None
    role: Role | None = None  # `None` in a file
    speaker: str | None = None
    whole_day: bool = False  # `at` is noon UTC, and stands for that date in any time zone
    is_piece: bool = False
    # In files only:
    end: int = 0  # the line after the last, counting from 0 as `unit` does
    heading: str = ""
    is_code: bool = False
    triggers: tuple[str, ...] = ()
    importance: int = 5
    promoted_from: str | None = None  # the source that Dreaming took it from

    @property
    def is_curated(self) -> bool:
        return self.role is None and is_curated(self.source)

    @property
    def wording(self) -> str:
        """What is searched and embedded: a note's item means little without its heading."""
        return f"{self.heading}: {self.text}" if self.heading else self.text

    def when(self, zone: tzinfo | None) -> datetime | None:
        if self.at is None:
            return None
        if self.whole_day:
            return datetime.fromtimestamp(self.at, UTC).replace(hour=0, tzinfo=zone)
        return datetime.fromtimestamp(self.at, zone)


class Passages:
    """A list whose packed entries, a line of JSON each, are decoded when they are first read."""

    def __init__(self, packed: bytes = b"") -> None:
        self._entries: list[Passage | bytes] = [*packed.splitlines()]

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Passage]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: SupportsIndex) -> Passage:
        entry = self._entries[row]
        if isinstance(entry, bytes):
            fields = json.loads(entry.decode())
            fields[_TRIGGERS] = tuple(fields[_TRIGGERS])
            entry = self._entries[row] = Passage(*fields)
        return entry

    def append(self, passage: Passage) -> None:
        self._entries.append(passage)

    def pack(self, rows: Iterable[int]) -> bytes:
        entries = map(self._entries.__getitem__, rows)
        return b"\n".join(e if isinstance(e, bytes) else json.dumps(e).encode() for e in entries)


_TRIGGERS = Passage._fields.index("triggers")


@dataclass(frozen=True, slots=True)
class Hit:
    """A passage that was found. `source` is a note's path or a session key."""

    id: str
    text: str
    score: float
    source: str
    at: datetime | None
    speaker: str | None
    role: Role | None = None  # `None` for a note
    heading: str = ""


class Match(NamedTuple):
    """A passage with its score, from 0 to 1, before it leaves oneira as a `Hit`."""

    passage: Passage
    score: float

    def hit(self, zone: tzinfo | None) -> Hit:
        p = self.passage
        score = round(self.score, 4)
        return Hit(p.id, p.text, score, p.source, p.when(zone), p.speaker, p.role, p.heading)


def split(text: str) -> list[str]:
    """Pieces of at most `MAX_CHARS`, cut at sentences where there are any."""
    pieces, start = [], 0
    while len(text) - start > MAX_CHARS:
        window = text[start : start + MAX_CHARS]
        cuts = (match.end() for pattern in _BREAKS if (match := pattern.match(window)))
        cut = next((cut for cut in cuts if cut > MAX_CHARS // 3), MAX_CHARS)
        pieces.append(window[:cut])
        start += cut
    return [piece for raw in [*pieces, text[start:]] if (piece := raw.strip())]


def of_message(
    session: str, number: int, role: Role, speaker: str | None, at: float, text: str
) -> Iterator[Passage]:
    pieces = split(text)
    for piece in pieces:
        key = digest(session, at, role, piece)
        yield Passage(key, session, piece, number, at, role, speaker, is_piece=len(pieces) > 1)
