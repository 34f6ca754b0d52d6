"""Vectors, by model and by the hash of their text."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from oneira.store.rows import Rows, batches
from oneira.store.tables import spaces, vectors


def save(rows: Rows, model: str, new: Mapping[str, bytes], epoch: str) -> None:
    """Store vectors of text that was read in `epoch`, unless some may have been forgotten since."""
    with rows.change(len(new)) as (connection, numbers):
        now = connection.scalar(sa.select(spaces.c.epoch).where(spaces.c.space == rows.space))
        if epoch and epoch != now:
            return
        values = [
            {"space": rows.space, "model": model, "digest": key, "vector": vector, "number": number}
            for (key, vector), number in zip(new.items(), numbers, strict=True)
        ]
        connection.execute(rows.database.insert(vectors).on_conflict_do_nothing(), values)


def named(rows: Rows, model: str, digests: Sequence[str]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for batch in batches(digests):
        found |= _select(rows, model, vectors.c.digest.in_(batch))
    return found


def since(rows: Rows, model: str, number: int) -> dict[str, bytes]:
    return _select(rows, model, vectors.c.number > number)


def _select(rows: Rows, model: str, where: sa.ColumnElement[bool]) -> dict[str, bytes]:
    query = sa.select(vectors.c.digest, vectors.c.vector).where(
        vectors.c.space == rows.space, vectors.c.model == model, where
    )
    with rows.database.read() as connection:
        return dict(connection.execute(query).all())
