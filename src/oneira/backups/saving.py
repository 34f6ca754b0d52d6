"""Making a snapshot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from oneira.backups import archive, forgotten, keys
from oneira.config import Settings
from oneira.space import Space
from oneira.store import contents
from oneira.store.rows import Rows
from oneira.store.workspace import open_workspace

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


def save(path: Path, space: Space, settings: Settings, spaces: Sequence[Rows], home: bool) -> None:
    with archive.writing(path) as writer:
        for rows in spaces:
            found = contents.read(rows, open_workspace(rows, settings), archive.TABLES)
            found.files = {name: keys.hidden(data) for name, data in found.files.items()}
            writer.add_space(rows, found, forgotten.marks(found))
        if not home:
            return
        if space.settings_file.path.exists():
            data = space.settings_file.path.read_bytes()
            writer.add_home_file(SETTINGS, keys.hidden_settings(data))
        for claim in (space.home / PROJECTS).glob("*"):
            if claim.is_file():
                writer.add_home_file(f"{PROJECTS}/{claim.name}", keys.hidden(claim.read_bytes()))
