"""What Dreaming did: each cycle in the database, and in `DREAMS.md` for people to read."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from oneira.errors import OneiraError
from oneira.space import Space, View
from oneira.store.rows import Rows
from oneira.store.tables import cycles, promotions
from oneira.store.workspace import DIARY

log = logging.getLogger("oneira")

Trigger = Literal["schedule", "manual", "approval"]


@dataclass(frozen=True)
class Entry:
    """A `line` that Dreaming wrote into `MEMORY.md`. `id` is that of the passage it came from."""

    id: str
    text: str
    source: str
    line: str


@dataclass(frozen=True)
class Cycle:
    id: str
    at: datetime
    trigger: Trigger
    promoted: list[Entry] = field(default_factory=list)
    demoted: list[Entry] = field(default_factory=list)  # they went back to short-term memory
    waiting: int = 0  # candidates that wait for approval
    undone: bool = False


def read(space: Space) -> list[Cycle]:
    """Oldest first."""
    return [
        Cycle(
            row.id,
            datetime.fromtimestamp(row.at, space.zone),
            row.detail["trigger"],
            [Entry(**entry) for entry in row.detail["promoted"]],
            [Entry(**entry) for entry in row.detail["demoted"]],
            row.detail["waiting"],
            row.detail["undone"],
        )
        for row in sorted(space.rows.select(cycles), key=lambda row: int(row.id))
    ]


def save(rows: Rows, connection: sa.Connection, cycle: Cycle) -> None:
    detail = asdict(cycle)
    row = {"space": rows.space, "id": detail.pop("id"), "at": detail.pop("at").timestamp()}
    rows.delete(connection, cycles, cycles.c.id == cycle.id)
    connection.execute(cycles.insert(), row | {"detail": detail})


def set_state(
    view: View, connection: sa.Connection, passage: str, state: str | None, **columns: str
) -> None:
    """Note that `passage` is promoted or rejected; or, with `None`, neither."""
    rows = view.space.rows
    rows.delete(connection, promotions, promotions.c.passage == passage)
    if state:
        row = {"space": rows.space, "passage": passage, "state": state, "at": view.now.timestamp()}
        connection.execute(promotions.insert(), row | columns)


def tell(
    view: View, title: str, *sections: tuple[str, Sequence[Entry]], remarks: Iterable[str] = ()
) -> None:
    """Add to the diary. Entries stand there as in `MEMORY.md`, so that forgetting finds them."""
    parts = [f"## {view.now:%Y-%m-%d %H:%M} {title}"]
    for label, entries in sections:
        if entries:
            parts += [f"{label}:", "\n".join(entry.line for entry in entries)]
    try:
        opening = "" if view.workspace.read(DIARY) else "# Dreams\n"
        view.workspace.append(
            DIARY, opening + "".join(f"\n{part}\n" for part in (*parts, *remarks))
        )
    except OneiraError as error:
        log.warning("the diary was not written: %s", error)
