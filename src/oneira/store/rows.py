"""One space's rows in the database, and the counter that tells caches what is new."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import sqlalchemy as sa

from oneira.config import merge
from oneira.messages import check_name
from oneira.sessions import parent
from oneira.store.database import Database
from oneira.store.tables import conversations, spaces

_HERE = spaces.c.space == sa.bindparam("here")
_STATE = (
    sa.select(spaces.c.revision, spaces.c.epoch, spaces.c.settings, conversations.c.switch)
    .outerjoin(
        conversations,
        (conversations.c.space == spaces.c.space)
        & (
            (conversations.c.session == sa.bindparam("session"))
            # A thread of an incognito conversation is as private as it is.
            | (conversations.c.session == sa.bindparam("parent"))
            & (conversations.c.switch == "incognito")
        ),
    )
    .where(_HERE)
)
_ADVANCE = (
    sa.update(spaces)
    .where(_HERE)
    .values(revision=spaces.c.revision + sa.bindparam("step"))
    .returning(spaces.c.revision)
)


class State(NamedTuple):
    """All that a call must ask the database before it can trust its caches."""

    revision: int = 0
    epoch: str = ""
    settings: str = "{}"
    switches: frozenset[str] = frozenset()


def space_key(agent: str, person: str | None) -> str:
    """Safe as a file name, and too long for anyone to find a name that shares another's."""
    return sha256(json.dumps([agent, person]).encode()).hexdigest()[:32]


def batches(values: Sequence[Any], size: int = 500) -> Iterator[Sequence[Any]]:
    """Slices that are short enough for an `IN` list."""
    return (values[start : start + size] for start in range(0, len(values), size))


@dataclass(frozen=True)
class Rows:
    database: Database
    agent: str
    person: str | None

    def __post_init__(self) -> None:
        check_name(self.agent, "the agent's name")
        if self.person is not None:
            check_name(self.person, "the person's name")

    @cached_property
    def space(self) -> str:
        return space_key(self.agent, self.person)

    def state(self, session: str | None = None) -> State:
        names = {"here": self.space, "session": session, "parent": session and parent(session)}
        with self.database.read() as connection:
            found = connection.execute(_STATE, names).all()
        if not found:
            return State()
        revision, epoch, settings, _ = found[0]
        return State(revision, epoch, settings, frozenset(r.switch for r in found if r.switch))

    def select(self, table: sa.Table, *where: sa.ColumnElement[bool]) -> Sequence[sa.Row[Any]]:
        """This space's rows of `table`, in the order of its primary key."""
        query = table.select().where(table.c.space == self.space, *where)
        with self.database.read() as connection:
            return connection.execute(query.order_by(*table.primary_key)).all()

    @contextmanager
    def change(self, count: int = 1) -> Iterator[tuple[sa.Connection, range]]:
        """A transaction that is alone in this space, and `count` new row numbers.

        With a count of 0, caches are not told: that is for bookkeeping, which no recall reads.
        """
        with self.database.write() as connection:
            step = {"here": self.space, "step": count}
            last = connection.scalar(_ADVANCE, step)
            if last is None:
                first_row = self.database.insert(spaces).values(
                    space=self.space,
                    agent=self.agent,
                    person=self.person,
                    revision=0,
                    epoch=secrets.token_hex(8),
                    settings="{}",
                )
                connection.execute(first_row.on_conflict_do_nothing())
                last = connection.execute(_ADVANCE, step).scalar_one()
            yield connection, range(last - count + 1, last + 1)

    def register(self) -> None:
        """Make the space known to backups and the schedule, though it may hold only files."""
        if not self.state().epoch:
            with self.change(0):
                pass

    def update(self, connection: sa.Connection, **values: object) -> None:
        """Set columns of this space's own row, inside a `change`."""
        connection.execute(spaces.update().where(spaces.c.space == self.space).values(**values))

    def delete(
        self, connection: sa.Connection, table: sa.Table, *where: sa.ColumnElement[bool]
    ) -> int:
        return connection.execute(
            table.delete().where(table.c.space == self.space, *where)
        ).rowcount

    def new_epoch(self, connection: sa.Connection) -> None:
        """Tell every index that messages were removed or replaced in this `change`."""
        self.update(connection, epoch=secrets.token_hex(8))

    def choose(self, settings: dict[str, Any]) -> None:
        """Lay `settings` over this space's own."""
        with self.change() as (connection, _):
            old = connection.execute(
                sa.select(spaces.c.settings).where(_HERE), {"here": self.space}
            )
            self.update(connection, settings=json.dumps(merge(json.loads(old.one()[0]), settings)))

    def switch(self, session: str, name: str, on: bool) -> None:
        with self.change() as (connection, _):
            columns = conversations.c
            self.delete(
                connection, conversations, columns.session == session, columns.switch == name
            )
            if on:
                row = {"space": self.space, "session": session, "switch": name}
                connection.execute(conversations.insert(), row)
