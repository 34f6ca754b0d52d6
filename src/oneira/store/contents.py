"""A whole space as plain values, which mean the same on both databases."""

import codecs
import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import sqlalchemy as sa

from oneira.errors import InputError, OneiraError
from oneira.store import tables
from oneira.store.database import Database
from oneira.store.rows import Rows
from oneira.store.tables import files, spaces
from oneira.store.workspace import DIARY, LEDGER, Folder, Workspace

log = logging.getLogger("oneira")

Record = dict[str, Any]
_UTF16 = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


@dataclass
class Contents:
    revision: int = 0
    settings: str = "{}"
    last_due: float | None = None
    last_recalled: float | None = None
    rows: dict[str, list[Record]] = field(default_factory=dict)  # by table, without their space
    files: dict[str, bytes] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)


def every_space(database: Database) -> list[Rows]:
    with database.read() as connection:
        found = connection.execute(sa.select(spaces.c.agent, spaces.c.person))
        return [Rows(database, agent, person) for agent, person in found]


def tables_but(*others: sa.Table) -> list[sa.Table]:
    """The tables that `Contents.rows` can hold, less `others`."""
    return [t for t in tables.metadata.sorted_tables if t not in (spaces, files, *others)]


@contextmanager
def instant(database: Database) -> Iterator[sa.Connection]:
    """A connection that sees the rows of one moment, and holds up no writer."""
    with database.read() as connection:
        local = database.is_local
        connection.exec_driver_sql("BEGIN" if local else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        yield connection


def read(
    connection: sa.Connection, rows: Rows, workspace: Workspace, wanted: Sequence[sa.Table]
) -> Contents:
    """Files on disk are read last, so that no row tells of a later file."""
    contents = Contents()
    for own in _records(connection, rows, spaces):
        contents.revision, contents.settings = own["revision"], own["settings"]
        contents.last_due, contents.last_recalled = own["last_due"], own["last_recalled"]
    contents.rows = {table.name: _records(connection, rows, table) for table in wanted}
    if not isinstance(workspace, Folder):
        contents.files = {file["name"]: file["data"] for file in _records(connection, rows, files)}
        contents.files.pop(LEDGER, None)  # it only shows its table, and is written again from that
        return contents
    for name in [*workspace.stamps(), DIARY]:
        try:
            if (data := workspace.read(name)) is None:
                continue
            if data.startswith(_UTF16):  # a secret in it would go unseen
                raise InputError(f"{name} is UTF-16; save it as UTF-8")
            contents.files[name] = data
        except OneiraError as error:
            log.warning("left as it is, and not copied: %s", error)
            contents.unreadable.append(name)
    return contents


def columns(table: sa.Table) -> list[str]:
    """The keys of a table's records."""
    return [str(column.name) for column in table.c if column.name != "space"]


def _records(connection: sa.Connection, rows: Rows, table: sa.Table) -> list[Record]:
    names = columns(table)
    found = connection.execute(_query(table), {"here": rows.space})
    return [dict(zip(names, row, strict=True)) for row in found]


@cache
def _query(table: sa.Table) -> sa.Executable:
    return sa.select(*table.c[*columns(table)]).where(table.c.space == sa.bindparam("here"))


def hold(connection: sa.Connection, rows: Rows) -> int:
    """Keep other writers out of the space until the transaction ends. Returns its revision."""
    own = {"space": rows.space, "agent": rows.agent, "person": rows.person}
    insert = rows.database.insert(spaces).values(
        **own, revision=0, epoch=secrets.token_hex(8), settings="{}"
    )
    claim = insert.on_conflict_do_update(
        index_elements=[spaces.c.space], set_={"revision": spaces.c.revision}
    )
    return int(connection.execute(claim.returning(spaces.c.revision)).scalar_one())


def replace(connection: sa.Connection, rows: Rows, contents: Contents) -> None:
    """Put `contents` in place of the same tables' rows and, on PostgreSQL, of the files."""
    revision = max(hold(connection, rows), contents.revision) + 1
    rows.update(
        connection,
        revision=revision,
        settings=contents.settings,
        last_due=sa.func.coalesce(spaces.c.last_due, contents.last_due),  # no cycle runs twice
        last_recalled=contents.last_recalled,
    )
    rows.new_epoch(connection)
    new = dict(contents.rows)
    if not rows.database.is_local:
        new[files.name] = [
            {"name": name, "number": revision, "data": data}
            for name, data in contents.files.items()
        ]
    for name, values in new.items():
        table = tables.metadata.tables[name]
        rows.delete(connection, table)
        if values:
            connection.execute(table.insert(), [row | {"space": rows.space} for row in values])
