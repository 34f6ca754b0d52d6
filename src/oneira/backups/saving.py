"""Making a snapshot."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from oneira.backups import archive, forgotten, keys
from oneira.config import Settings
from oneira.space import Space
from oneira.store import contents
from oneira.store.contents import Contents
from oneira.store.rows import Rows
from oneira.store.workspace import open_workspace

log = logging.getLogger("oneira")

SETTINGS = "oneira.json"
PROJECTS = "projects"  # which repository owns which agent's name


def all_spaces(
    space: Space, settings: Settings, more: Iterable[tuple[str, str | None]] = ()
) -> list[Rows]:
    """In one order, so that two transactions that hold them all cannot deadlock."""
    database = space.rows.database
    owners = [(agent, None) for agent in ("main", *settings.agents.entries)]
    named = (Rows(database, agent, person) for agent, person in (*owners, *more))
    return sorted({space.rows, *named, *contents.every_space(database)}, key=lambda r: r.space)


def save(path: Path, space: Space, settings: Settings, whole_home: bool) -> None:
    with archive.writing(path) as writer:
        for rows in all_spaces(space, settings) if whole_home else [space.rows]:
            workspace = open_workspace(rows, settings)
            with contents.instant(rows.database) as connection:
                found = contents.read(connection, rows, workspace, archive.TABLES)
            add_space(writer, rows, found)
        if whole_home:
            add_home(writer, space)


def add_space(writer: archive.Writer, rows: Rows, found: Contents) -> None:
    safe = replace(found, files={name: keys.hidden(data) for name, data in found.files.items()})
    writer.add_space(rows, safe, forgotten.marks(safe))


def add_home(writer: archive.Writer, space: Space) -> None:
    claims = filter(Path.is_file, (space.home / PROJECTS).glob("*"))
    files = {f"{PROJECTS}/{claim.name}": keys.hidden(claim.read_bytes()) for claim in claims}
    if space.settings_file.problem:  # restoring them would stop every command
        log.warning("the settings are left out of this snapshot, since they are broken")
    else:
        files[SETTINGS] = keys.hidden_settings(settings_bytes(space) or b"")
    writer.add_home(files)


def settings_bytes(space: Space) -> bytes | None:
    path = space.settings_file.path
    return path.read_bytes() if path.exists() else None
