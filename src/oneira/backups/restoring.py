"""Putting a snapshot back: all of it or none, and nothing that was forgotten since."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import sqlalchemy as sa

from oneira import forgetting
from oneira.backups import keys
from oneira.backups.archive import Reader
from oneira.backups.forgotten import sift
from oneira.backups.saving import PROJECTS, SETTINGS
from oneira.config import Settings
from oneira.errors import InputError
from oneira.space import Space
from oneira.store import contents, restoring
from oneira.store.contents import Contents
from oneira.store.restoring import Change
from oneira.store.rows import Rows
from oneira.store.tables import conversations, tombstones
from oneira.store.workspace import Folder, open_workspace

_CLAIM = re.compile(rf"{PROJECTS}/[^/\\:.\0][^/\\:\0]*")


def restore(
    reader: Reader,
    space: Space,
    settings: Settings,
    spaces: Sequence[Rows],
    home: bool,
    save_present: Callable[[], object],
) -> None:
    database, sifted = space.rows.database, []
    for rows in spaces:
        reader.contents(rows)  # every checksum, before any writer has to wait
    with ExitStack() as after_commit, database.write() as connection:
        changes = list(_home_changes(reader, space)) if home else []
        for rows in spaces:
            contents.hold(connection, rows)
        # With writers held off, nothing that was acknowledged is missing from both snapshots.
        restoring.finish(database)
        save_present()
        for rows in spaces:
            saved = reader.contents(rows)
            if sift(saved, contents.records(connection, rows, tombstones)):
                sifted.append(rows)
            changes += _restore_space(connection, rows, saved, settings)
        if changes := [change for change in changes if change.new != change.old]:
            after_commit.enter_context(restoring.staged(database, connection, changes))
    for rows in sifted:  # the text is gone already; this takes its counts
        forgetting.sweep(space.sibling(rows.agent, rows.person))


def _restore_space(
    connection: sa.Connection, rows: Rows, saved: Contents, settings: Settings
) -> list[Change]:
    """Replace the rows. Returns what is left to do on disk."""
    switches = saved.rows[conversations.name]
    for switch in contents.records(connection, rows, conversations):
        if switch["switch"] == "incognito" and switch not in switches:
            switches.append(switch)  # or a private conversation would be recorded unawares
    contents.replace(connection, rows, saved)
    workspace = open_workspace(rows, settings)
    if not isinstance(workspace, Folder):
        return []
    live, unreadable = contents.folder_files(workspace)
    return [
        Change(
            workspace.path(name),
            live.get(name),
            keys.revealed(saved.files.get(name), live.get(name)),
            f"{rows.space}-files",
        )
        for name in sorted((live.keys() | saved.files.keys()) - {*unreadable, *saved.unreadable})
    ]


def _home_changes(reader: Reader, space: Space) -> Iterator[Change]:
    files = reader.home_files()
    path = space.settings_file.path
    live = path.read_bytes() if path.exists() else None
    restored = keys.restored_settings(path, files.pop(SETTINGS, None), live)
    if live is not None and restored is None:
        restored = b"{}\n"  # a file that `--config` names has to exist
    yield Change(path, live, restored, "settings")
    for name, data in files.items():
        if not _CLAIM.fullmatch(name):
            raise InputError(f"the snapshot holds {name!r}, which is no file of a home")
        if not (space.home / name).exists():
            yield Change(space.home / name, None, data, PROJECTS)
