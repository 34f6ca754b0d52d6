"""What was said, conversation by conversation."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from oneira.messages import Message, clean
from oneira.store.database import digest
from oneira.store.rows import Rows, batches
from oneira.store.tables import messages, tombstones

_BURIED = sa.select(tombstones.c.hash).where(
    tombstones.c.space == sa.bindparam("space"),
    tombstones.c.hash.in_(sa.bindparam("hashes", expanding=True)),
)


def marks(session: str, key: str, at: float, text: str) -> tuple[str, str]:
    """A message's tombstones: it can come back under its id, or from an export by its time."""
    return digest("id", session, key), digest("said", round(at, 3), text)


def append(rows: Rows, session: str, new: Sequence[tuple[Message, float]]) -> int:
    """Store each message, with its time, unless it is known or was forgotten. Count the stored."""
    drafts: list[dict[str, Any]] = [
        {
            "session": session,
            "key": digest(message.role, at, text) if message.id is None else digest(message.id),
            "at": at,
            "text": text,
            "role": message.role,
            "speaker": clean(message.speaker or "") or None,
        }
        for message, at in new
        if (text := clean(message.text))
    ]
    if not drafts:
        return 0
    signs = [marks(session, draft["key"], draft["at"], draft["text"]) for draft in drafts]
    insert = rows.database.insert(messages).on_conflict_do_nothing().returning(messages.c.number)
    with rows.change(len(drafts)) as (connection, numbers):
        buried: set[str] = set()
        for hashes in batches([sign for pair in signs for sign in pair]):
            buried.update(connection.scalars(_BURIED, {"space": rows.space, "hashes": hashes}))
        fresh = [
            draft | {"space": rows.space, "number": number}
            for draft, pair, number in zip(drafts, signs, numbers, strict=True)
            if buried.isdisjoint(pair)
        ]
        return len(connection.execute(insert, fresh).all()) if fresh else 0


def between(rows: Rows, after: int, until: int) -> Sequence[sa.Row[Any]]:
    return rows.select(messages, messages.c.number > after, messages.c.number <= until)


def of_session(rows: Rows, session: str) -> Sequence[sa.Row[Any]]:
    """By time: a hook may hand in a prompt just after its reply."""
    return sorted(rows.select(messages, messages.c.session == session), key=lambda row: row.at)


def sessions(rows: Rows) -> Sequence[sa.Row[str, int, float, str]]:
    """Each conversation's key, number of messages, last time and first text, newest first."""
    here = messages.c.space == rows.space
    summary = (
        sa.select(
            sa.func.count().label("messages"),
            sa.func.max(messages.c.at).label("at"),
            sa.func.min(messages.c.number).label("first"),
        )
        .where(here)
        .group_by(messages.c.session)
        .subquery()
    )
    opening = sa.func.substr(messages.c.text, 1, 100)
    query = (
        sa.select(messages.c.session, summary.c.messages, summary.c.at, opening.label("opening"))
        .join(summary, here & (messages.c.number == summary.c.first))
        .order_by(summary.c.at.desc())
    )
    with rows.database.read() as connection:
        return connection.execute(query).all()
