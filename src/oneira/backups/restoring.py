"""Putting a snapshot back: all of it or none, and nothing that was forgotten since."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oneira import forgetting
from oneira.backups import archive, keys, saving
from oneira.backups.archive import Reader
from oneira.backups.forgotten import sift
from oneira.backups.saving import PROJECTS, SETTINGS
from oneira.config import Settings
from oneira.errors import ConfigError, InputError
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
    whole_home: bool,
    undo: Path,
) -> None:
    """Put `spaces` back as `reader` has them, after a snapshot of their present state at `undo`."""
    for rows in spaces:
        reader.contents(rows)  # every checksum, before any writer has to wait
    transaction = restoring.transaction(space.rows.database)
    with transaction as (connection, changes), archive.writing(undo) as writer:
        if whole_home:
            changes += _home_changes(reader, space)
            saving.add_home(writer, space)
        for rows in spaces:
            # With writers held off, nothing that was acknowledged is missing from both snapshots.
            contents.hold(connection, rows)
            workspace = open_workspace(rows, settings)
            live = contents.read(connection, rows, workspace, archive.TABLES)
            saving.add_space(writer, rows, live)
            saved = reader.contents(rows)
            if sift(saved, live.rows[tombstones.name]):
                forgetting.owe(rows, connection)
            _keep_incognito(saved, live)
            contents.replace(connection, rows, saved)
            if isinstance(workspace, Folder):
                changes += _file_changes(workspace, rows, saved, live)
    for rows in spaces:  # forgotten text is gone already; this takes its counts
        forgetting.sweep(space.sibling(rows.agent, rows.person))


def _keep_incognito(saved: Contents, live: Contents) -> None:
    """Or a private conversation would be recorded unawares."""
    switches = saved.rows[conversations.name]
    for switch in live.rows[conversations.name]:
        if switch["switch"] == "incognito" and switch not in switches:
            switches.append(switch)


def _file_changes(folder: Folder, rows: Rows, saved: Contents, live: Contents) -> Iterator[Change]:
    for name in sorted({*live.files, *saved.files} - {*live.unreadable, *saved.unreadable}):
        old = live.files.get(name)
        if (new := keys.revealed(saved.files.get(name), old)) != old:
            yield Change(folder.path(name), old, new, f"{rows.space}-files")


def _home_changes(reader: Reader, space: Space) -> Iterator[Change]:
    if problem := space.settings_file.problem:  # no snapshot could keep them as they are
        raise ConfigError(f"mend the settings before a restore: {problem}")
    files = reader.home_files()
    path, saved = space.settings_file.path, files.pop(SETTINGS, None)
    # Settings that a deployment mounts from elsewhere, read-only, are the deployment's.
    if saved is not None and (path.is_relative_to(space.home) or os.access(path, os.W_OK)):
        live = saving.settings_bytes(space)
        if (new := keys.restored_settings(path, saved, live or b"")) != (live or b""):
            yield Change(path, live, new or b"{}\n", "settings")
    for name, data in files.items():
        if not _CLAIM.fullmatch(name):
            raise InputError(f"the snapshot holds {name!r}, which is no file of a home")
        if not (space.home / name).exists():
            yield Change(space.home / name, None, data, PROJECTS)
