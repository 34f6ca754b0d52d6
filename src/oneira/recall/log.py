"""The recent recalls, kept so that each can be explained, and the sub-agent's transcripts."""

import re
import secrets
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oneira.recall.outcome import Recall, Status
from oneira.search.passages import Hit, Match
from oneira.space import Space, View, bounded
from oneira.store import disk, journal
from oneira.store.rows import Rows, batches
from oneira.store.tables import recalls
from oneira.store.workspace import own_folder

KEPT = 200  # recalls for each space, and transcripts too
_TRANSCRIPTS = "recall-*.json"
_COPIED = ("status", "reason", "path", "intent", "model", "model_calls", "elapsed_ms")


@dataclass(frozen=True, slots=True)
class Entry:
    """One past recall. `hits` are those that memory still holds."""

    at: datetime
    session: str
    message: str  # the part that was searched by; empty for a turn that was not eligible
    status: Status
    reason: str
    path: str | None
    intent: float | None
    hits: list[Hit]
    model: str | None
    model_calls: int
    elapsed_ms: float


def add(view: View, message: str, recall: Recall, problem: str | None) -> None:
    """A hit is kept by its id alone, so that its text leaves the log when it leaves memory."""
    detail = {name: getattr(recall, name) for name in _COPIED} | {
        "at": view.now.timestamp(),
        "message": message,
        "hits": [{"id": hit.id, "score": hit.score} for hit in recall.hits],
        "problem": problem,
    }
    row = {"id": _next_id(), "session": view.audience.session, "detail": detail}
    journal.add(view.space.rows, _write, row)


def recent(space: Space, limit: int) -> list[Entry]:
    """Newest first."""
    rows = _rows(space)[: max(limit, 0)]
    with space.view().reading() as (index, _):
        return [
            Entry(
                at=datetime.fromtimestamp(row.detail["at"], space.zone),
                session=row.session,
                message=row.detail["message"],
                hits=[
                    Match(passage, hit["score"]).hit(space.zone)
                    for hit in row.detail["hits"]
                    if (passage := index.get(hit["id"]))
                ],
                **{name: row.detail[name] for name in _COPIED},
            )
            for row in rows
        ]


def last_problem(space: Space) -> tuple[str, datetime] | tuple[None, None]:
    """The newest failure in the log, whichever process met it."""
    for row in _rows(space):
        if problem := row.detail["problem"]:
            return problem, datetime.fromtimestamp(row.detail["at"], space.zone)
    return None, None


def save_transcript(view: View, transcript: bytes) -> None:
    """`transcriptDir` is always below the space's own folder, where forgetting finds it."""
    names = re.findall(r"\w[\w. -]*", view.settings.recall.transcript_dir)
    folder = _transcript_root(view.space).joinpath(*names)
    disk.write(folder / _TRANSCRIPTS.replace("*", _next_id()), transcript)
    for old in sorted(folder.glob(_TRANSCRIPTS))[:-KEPT]:
        old.unlink(missing_ok=True)


def scrub(
    space: Space,
    ids: Collection[str] = (),
    texts: Collection[str] = (),
    sessions: Collection[str] = (),
) -> int:
    """Drop and count the recalls that found one of `ids`, or were of one of `texts` or `sessions`.

    Every transcript goes too: a model may have put any excerpt into words of its own.
    """
    said = {part for text in texts for part in (text.strip(), bounded(text)) if part}
    gone = [
        row.id
        for row in _rows(space)
        if row.session in sessions
        or any(hit["id"] in ids for hit in row.detail["hits"])
        or any(_overlap(row.detail["message"], text) for text in said)
    ]
    if gone:
        with space.rows.change(0) as (connection, _):
            for batch in batches(gone):
                space.rows.delete(connection, recalls, recalls.c.id.in_(batch))
    with disk.explained():
        for path in _transcript_root(space).rglob(_TRANSCRIPTS):
            path.unlink(missing_ok=True)
    return len(gone)


def _overlap(message: str, text: str) -> bool:
    return bool(message) and (message in text or text in message)


def _transcript_root(space: Space) -> Path:
    return own_folder(space.home, space.rows) / "transcripts"


def _next_id() -> str:
    return f"{time.time_ns():020}-{secrets.token_hex(2)}"


def _rows(space: Space) -> list[sa.Row[Any]]:
    journal.flush(space.rows)
    return list(reversed(space.rows.select(recalls)))


def _write(rows: Rows, connection: sa.Connection, new: list[dict[str, Any]]) -> None:
    connection.execute(recalls.insert(), [row | {"space": rows.space} for row in new[-KEPT:]])
    newest = sa.select(recalls.c.id).where(recalls.c.space == rows.space)
    first_too_old = newest.order_by(recalls.c.id.desc()).offset(KEPT).limit(1).scalar_subquery()
    rows.delete(connection, recalls, recalls.c.id <= first_too_old)
