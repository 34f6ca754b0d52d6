"""Short-term memory: how often, how well and by which queries each passage was recalled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from oneira.dreaming.candidates import Counts
from oneira.store.rows import Rows, batches
from oneira.store.tables import ledger, promotions, spaces

_KEPT = 32  # query hashes, days and turns of a passage


class Credit(NamedTuple):
    """One turn's recall of some passages."""

    scores: dict[str, float]  # by passage
    used: dict[str, float]  # by entry of MEMORY.md
    query: str
    turn: str | None
    at: float
    day: str


@dataclass
class Tally:
    """A row of the ledger."""

    passage: str
    first_at: float
    last_at: float
    recalls: int = 0
    total_score: float = 0.0
    max_score: float = 0.0
    queries: list[str] = field(default_factory=list)
    days: list[str] = field(default_factory=list)
    turns: list[str] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.recalls += other.recalls
        self.total_score += other.total_score
        self.max_score = max(self.max_score, other.max_score)
        self.first_at = min(self.first_at, other.first_at)
        self.last_at = max(self.last_at, other.last_at)
        self.queries += other.queries
        self.days += other.days
        self.turns += other.turns


def count(rows: Rows, connection: sa.Connection, credits: list[Credit]) -> None:
    sources: dict[str | None, str] = {}
    if any(credit.used for credit in credits):
        promoted = promotions.c.space == rows.space, promotions.c.state == "promoted"
        query = sa.select(promotions.c.entry, promotions.c.passage).where(*promoted)
        sources = dict(connection.execute(query).all())
    # The use of an entry is a recall of the passage that it was promoted from.
    hits = [
        (credit, passage, score)
        for credit in credits
        for passage, score in (
            {sources[entry]: score for entry, score in credit.used.items() if entry in sources}
            | credit.scores
        ).items()
    ]
    tallies = load(rows, connection, list({passage for _, passage, _ in hits}))
    for (_, _, query_hash, turn, at, day), passage, score in hits:
        tally = tallies.setdefault(passage, Tally(passage, at, at))
        if turn not in tally.turns:
            turns = [turn] if turn else []
            tally.add(Tally(passage, at, at, 1, score, score, [query_hash], [day], turns))
    save(rows, connection, tallies.values())
    if recalled := [credit.at for credit in credits if credit.scores]:
        mark_recalled(rows, connection, min(recalled))


def mark_recalled(rows: Rows, connection: sa.Connection, at: float) -> None:
    """Owe this space a cycle, at the first due time after its oldest unserved recall."""
    served = sa.case((spaces.c.last_recalled.is_(None), at), else_=spaces.c.last_due)
    rows.update(connection, last_due=served, last_recalled=at)


def load(rows: Rows, connection: sa.Connection, passages: Sequence[str]) -> dict[str, Tally]:
    here = ledger.select().where(ledger.c.space == rows.space)
    return {
        row.passage: _tally(row)
        for batch in batches(passages)
        for row in connection.execute(here.where(ledger.c.passage.in_(batch)))
    }


def save(rows: Rows, connection: sa.Connection, tallies: Iterable[Tally]) -> None:
    def latest(words: list[str]) -> str:
        return " ".join(list(dict.fromkeys(words))[-_KEPT:])

    values = [
        vars(tally)
        | {"space": rows.space, "last_turn": latest(tally.turns)}
        | {"queries": latest(tally.queries), "days": latest(tally.days)}
        for tally in tallies
    ]
    if values:
        insert = rows.database.insert(ledger)
        changed = {c.name: insert.excluded[c.name] for c in ledger.c if not c.primary_key}
        connection.execute(insert.on_conflict_do_update(ledger.primary_key, set_=changed), values)


def drop(rows: Rows, connection: sa.Connection, passages: Sequence[str]) -> None:
    for batch in batches(passages):
        rows.delete(connection, ledger, ledger.c.passage.in_(batch))


def counts(rows: Rows, min_recalls: int = 0, only: Sequence[str] | None = None) -> list[Counts]:
    query = sa.select(*(ledger.c[name] for name in Counts._fields)).where(
        ledger.c.space == rows.space, ledger.c.recalls >= min_recalls
    )
    if only is not None:
        query = query.where(ledger.c.passage.in_(only))
    with rows.database.read() as connection:
        return list(map(Counts._make, connection.execute(query)))


def newest(rows: Rows, limit: int) -> list[Tally]:
    query = ledger.select().where(ledger.c.space == rows.space).order_by(ledger.c.last_at.desc())
    with rows.database.read() as connection:
        return [_tally(row) for row in connection.execute(query.limit(limit))]


def _tally(row: sa.Row[Any]) -> Tally:
    numbers = row.first_at, row.last_at, row.recalls, row.total_score, row.max_score
    lists = row.queries.split(), row.days.split(), row.last_turn.split()
    return Tally(row.passage, *numbers, *lists)
