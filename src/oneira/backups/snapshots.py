"""The snapshots that a space may see, make and restore."""

import logging
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

from oneira.backups import shelf
from oneira.backups.archive import Reader
from oneira.backups.restoring import restore
from oneira.backups.saving import all_spaces, save
from oneira.dreaming import tracking
from oneira.errors import NotFoundError, OneiraError
from oneira.space import Space
from oneira.store.rows import Rows

log = logging.getLogger("oneira")


@dataclass(frozen=True)
class Snapshot:
    id: str
    at: datetime
    reason: shelf.Reason
    scope: Literal["home", "space"]
    bytes: int | None  # a person is not told the size of the whole home


class Backups:
    """The owner's act on the whole home. A person's act on their own space, and show no other."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._is_owner = space.rows.person is None
        self._home, own = _folders(space)
        self._own = self._home if self._is_owner else own

    def create(self) -> Snapshot:
        return self._describe(_create(self._space, self._own, "manual"))

    def list(self) -> list[Snapshot]:
        """Newest first."""
        snapshots = []
        for path in shelf.newest_first(*{self._home, self._own}):
            with suppress(OneiraError, FileNotFoundError):  # damaged, or pruned just now
                if path.parent == self._own or _has_space(path, self._space.rows):
                    snapshots.append(self._describe(path))
        return snapshots

    def restore(self, id: str) -> Snapshot:
        """Go back to a snapshot. Returns the one made of the present, with which to undo that."""
        space, path = self._space, self._find(id)
        folder = path.parent if self._is_owner else self._own
        home = folder == self._home
        settings = space.view().settings
        tracking.flush(space)
        with shelf.tending(folder, settings.oneira.backups.keep), closing(Reader(path)) as reader:
            if home:
                spaces = all_spaces(space, settings, reader.spaces())
            else:
                named = (Rows(space.rows.database, *names) for names in reader.spaces())
                spaces = [rows for rows in named if rows.space == folder.name]
            if not spaces:
                raise _unknown(id)
            present = shelf.new_path(folder, space.now(), "before-restore")
            save_present = partial(save, present, space, settings, spaces, home)
            restore(reader, space, settings, spaces, home, save_present)
        space.view().catalog.embed_soon()
        return self._describe(present)

    def _find(self, id: str) -> Path:
        if shelf.is_id(id):
            below = self._home.iterdir() if self._is_owner and self._home.is_dir() else []
            for folder in chain([self._home, self._own], below):
                if (path := folder / f"{id}.zip").is_file():
                    return path
        raise _unknown(id)

    def _describe(self, path: Path) -> Snapshot:
        at, reason = shelf.label(path)
        scope: Literal["home", "space"] = "home" if path.parent == self._home else "space"
        size = path.stat().st_size if self._is_owner or scope == "space" else None
        return Snapshot(path.stem, at.astimezone(self._space.zone), reason, scope, size)


def daily(space: Space) -> None:
    """Make today's snapshot of the whole home, unless there is one or they are switched off."""
    home, _ = _folders(space)

    def is_due() -> bool:
        labels = map(shelf.label, shelf.newest_first(home))
        days = {at.astimezone(space.zone).date() for at, reason in labels if reason == "daily"}
        return space.now().date() not in days

    if space.settings_file.current().oneira.backups.daily and is_due():
        _create(space, home, "daily", is_due)


def holding(space: Space, marks: Collection[str]) -> list[str]:
    """The ids of the snapshots that hold something that has one of these tombstone hashes."""
    found = []
    for path in shelf.newest_first(*_folders(space)):
        try:
            with closing(Reader(path)) as reader:
                if not reader.marks(space.rows).isdisjoint(marks):
                    found.append(path.stem)
        except OneiraError as error:
            log.warning("cannot tell whether a snapshot holds what was forgotten: %s", error)
    return found


def _create(
    space: Space, folder: Path, reason: shelf.Reason, is_due: Callable[[], bool] = lambda: True
) -> Path:
    settings = space.view().settings
    home = folder == _folders(space)[0]
    path = shelf.new_path(folder, space.now(), reason)
    tracking.flush(space)
    with shelf.tending(folder, settings.oneira.backups.keep):
        if is_due():  # another process may have come first
            save(path, space, settings, all_spaces(space, settings) if home else [space.rows], home)
    return path


def _folders(space: Space) -> tuple[Path, Path]:
    """That of the home's snapshots, and that of the space's own."""
    return space.home / "backups", space.home / "backups" / space.rows.space


def _has_space(path: Path, rows: Rows) -> bool:
    with closing(Reader(path)) as reader:
        return rows in reader


def _unknown(id: str) -> NotFoundError:
    return NotFoundError(f"there is no snapshot {id!r}; `oneira backup list` shows those there are")
