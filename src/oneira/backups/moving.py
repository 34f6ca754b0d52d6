"""Moving a home from SQLite to PostgreSQL."""

from dataclasses import dataclass

import sqlalchemy as sa

from oneira.backups import keys
from oneira.backups.saving import all_spaces, settings_bytes
from oneira.backups.snapshots import Backups
from oneira.config import Settings, expand
from oneira.config.edit import with_key
from oneira.config.file import parse
from oneira.errors import InputError
from oneira.space import Space
from oneira.store import contents, restoring
from oneira.store.database import Database, digest, open_database
from oneira.store.rows import Rows
from oneira.store.tables import messages, spaces, tokens, tombstones
from oneira.store.workspace import open_workspace

_MARKS = "moves"  # in place of a space's key

# A process that still has the old database open would write where nobody reads.
_FENCE = """CREATE TRIGGER moved_{0} BEFORE {0} ON spaces BEGIN SELECT RAISE(ABORT,
'this home has moved to PostgreSQL: restart oneira, with oneira.database set'); END"""


@dataclass
class Moved:
    snapshot: str  # of the home as it was
    spaces: int = 0
    messages: int = 0
    files: int = 0


def move(space: Space, url: str) -> Moved:
    """Copy every space and token, then name `url` in the settings. A kill loses nothing."""
    source, settings = space.rows.database, space.view().settings
    if space.rows.person is not None:
        raise InputError("a move takes the whole home: leave out the person")
    if not source.is_local:
        raise InputError("this home is on PostgreSQL already")
    if not expand(url):
        raise InputError("the URL is empty")
    target = open_database(space.home, expand(url))
    path = space.settings_file.path
    with target.read() as new:
        _check_unused(target, new)
    moved = Moved(Backups(space).create().id)
    with restoring.transaction(source) as (old, changes):
        for event in ("INSERT", "UPDATE"):
            old.exec_driver_sql(_FENCE.format(event))
        before = settings_bytes(space)
        parse(path, before or b"")
        after = with_key((before or b"").decode(), ("oneira", "database"), url).encode()
        with target.lock("move"), target.write() as new:
            _check_unused(target, new)
            _copy(space, settings, old, target, new, moved)
            for token in old.execute(tokens.select()).mappings():
                new.execute(target.insert(tokens).on_conflict_do_nothing(), dict(token))
            new.execute(tombstones.insert(), {"space": _MARKS, "hash": _mark(target, new)})
        changes.append(restoring.Change(path, before, after, "settings"))
    return moved


def _copy(
    space: Space,
    settings: Settings,
    old: sa.Connection,
    target: Database,
    new: sa.Connection,
    moved: Moved,
) -> None:
    wanted = contents.tables_but(tokens)
    for rows in all_spaces(space, settings):
        found = contents.read(old, rows, open_workspace(rows, settings), wanted)
        found.files = {name: keys.hidden(data) for name, data in found.files.items()}
        contents.replace(new, Rows(target, rows.agent, rows.person), found)
        moved.spaces += 1
        moved.messages += len(found.rows[messages.name])
        moved.files += len(found.files)


def _check_unused(target: Database, new: sa.Connection) -> None:
    """Empty, or an untouched copy that this home left when an earlier move was cut short."""
    left = tombstones.c.space == _MARKS, tombstones.c.hash == _mark(target, new)
    used = new.execute(spaces.select().where(spaces.c.revision > 0).limit(1)).first()
    if used and not new.execute(tombstones.select().where(*left)).first():
        raise InputError("that database already holds memories; move into an empty one")


def _mark(target: Database, new: sa.Connection) -> str:
    states = sa.select(spaces.c.epoch, spaces.c.revision).order_by(spaces.c.space)
    return digest(target.home, *new.execute(states))
