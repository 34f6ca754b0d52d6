"""What a passage leaves behind in the store and the caches, and its removal."""

from collections.abc import Collection, Set
from dataclasses import replace

import sqlalchemy as sa

from oneira.dreaming import history, ledger_file, tracking
from oneira.recall import log
from oneira.search.index import Index
from oneira.space import Space, View
from oneira.store.database import digest
from oneira.store.rows import Rows, batches
from oneira.store.tables import ledger, promotions, recalls, spaces, tombstones, vectors

_OWED = "unswept"  # in place of a space's key, on a tombstone whose hash is that key
_DEBTORS = spaces.select().join(
    tombstones, (tombstones.c.space == _OWED) & (tombstones.c.hash == spaces.c.space)
)


def owe(rows: Rows, connection: sa.Connection) -> None:
    """Note that text is about to go. If the process dies before its traces do, `sweep` knows."""
    row = {"space": _OWED, "hash": rows.space}
    connection.execute(rows.database.insert(tombstones).on_conflict_do_nothing(), row)


def sweep(space: Space) -> None:
    """If it is owed, clear all that refers to passages which are gone."""
    if not _debtors(space, spaces.c.space == space.rows.space):
        return
    with tracking.lock(space):
        if not _debtors(space, spaces.c.space == space.rows.space):  # the lock's holder has done it
            return
        tracking.settle(space)
        view = space.view()
        with view.reading() as (index, _):
            entries = (e for cycle in history.read(space) for e in cycle.promoted + cycle.demoted)
            gone = {entry.id for entry in entries if not index.get(entry.id)}
            with space.rows.change() as (connection, _):
                space.rows.delete(connection, recalls)
                clear_rows(view, connection, index, gone)
        clear_caches(view)


def sweep_home(space: Space) -> None:
    for debtor in _debtors(space):
        sweep(debtor)


def _debtors(space: Space, *where: sa.ColumnElement[bool]) -> list[Space]:
    with space.rows.database.read() as connection:
        found = connection.execute(_DEBTORS.where(*where))
        return [space.sibling(row.agent, row.person) for row in found]


def clear_rows(view: View, connection: sa.Connection, index: Index, gone: Set[str]) -> None:
    """`index` may still hold the passages whose ids are `gone`."""
    rows = view.space.rows
    kept = index.row_of.keys() - gone
    # Whatever no passage needs goes too: an earlier wording of the text has its own vector.
    wordings = {digest(index.passages[index.row_of[key]].wording) for key in kept}
    for column, needed in ((vectors.c.digest, wordings), (ledger.c.passage, kept)):
        stored = connection.scalars(sa.select(column).where(column.table.c.space == rows.space))
        for batch in batches(list(set(stored) - needed)):
            rows.delete(connection, column.table, column.in_(batch))
    for batch in batches(list(gone)):
        rows.delete(connection, promotions, promotions.c.passage.in_(batch))
    for cycle in history.read(view.space):
        promoted = [entry for entry in cycle.promoted if entry.id not in gone]
        demoted = [entry for entry in cycle.demoted if entry.id not in gone]
        if (promoted, demoted) != (cycle.promoted, cycle.demoted):
            history.save(rows, connection, replace(cycle, promoted=promoted, demoted=demoted))
    rows.new_epoch(connection)


def clear_caches(
    view: View,
    ids: Collection[str] = (),
    texts: Collection[str] = (),
    sessions: Collection[str] = (),
) -> None:
    """The last step, once the rows are gone."""
    space = view.space
    view.catalog.scrub()
    log.scrub(space, ids=ids, texts=texts, sessions=sessions)
    ledger_file.write(space.view())
    space.rows.database.scrub()
    with space.rows.database.write() as connection:
        paid = tombstones.c.space == _OWED, tombstones.c.hash == space.rows.space
        connection.execute(tombstones.delete().where(*paid))
