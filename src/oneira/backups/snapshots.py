"""The snapshots that a space may see, make and restore."""

import logging
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Literal

from oneira.backups import shelf
from oneira.backups.archive import Reader
from oneira.backups.restoring import restore
from oneira.backups.saving import all_spaces, save
from oneira.dreaming import tracking
from oneira.errors import InputError, NotFoundError, OneiraError
from oneira.space import Space
from oneira.store import disk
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
        tracking.flush(self._space)
        with shelf.alone(self._home, self._own):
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
        tracking.flush(space)
        with shelf.alone(self._home, self._own), closing(Reader(path)) as reader:
            settings = space.view().settings
            if whole_home := self._is_owner and reader.is_of_home:
                folder, spaces = self._home, all_spaces(space, settings, reader.spaces())
            else:
                named = [Rows(space.rows.database, *names) for names in reader.spaces()]
                spaces = [rows for rows in named if self._is_owner or rows == space.rows]
                if not spaces:
                    raise _unknown(id)
                folder = self._home / spaces[0].space
            undo = shelf.new_path(folder, space.now(), "before-restore")
            restore(reader, space, settings, spaces, whole_home, undo)
            shelf.thin(undo, settings.oneira.backups.keep)
            snapshot = self._describe(undo)
        space.view().catalog.embed_soon()
        return snapshot

    def delete(self, id: str) -> None:
        """For good, as when it still holds what was forgotten."""
        path = self._find(id)
        if not (self._is_owner or path.parent == self._own):
            if not _has_space(path, self._space.rows):
                raise _unknown(id)
            raise InputError(f"snapshot {id} is of the whole home: only the owner can delete it")
        with disk.explained():
            path.unlink(missing_ok=True)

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
        with shelf.alone(home, home):
            if is_due():  # another process may have come first
                _create(space, home, "daily")


def holding(space: Space, marks: Collection[str]) -> list[str]:
    """The ids of the snapshots that hold something that has one of these tombstone hashes."""
    home, own = _folders(space)
    if home.is_dir():
        with suppress(OneiraError), shelf.alone(home, home, own):
            pass  # one that is being made may hold it too
    found = []
    for path in shelf.newest_first(home, own):
        try:
            with closing(Reader(path)) as reader:
                if not reader.marks(space.rows).isdisjoint(marks):
                    found.append(path.stem)
        except OneiraError as error:
            log.warning("cannot tell whether a snapshot holds what was forgotten: %s", error)
    return found


def _create(space: Space, folder: Path, reason: shelf.Reason) -> Path:
    settings = space.view().settings
    path = shelf.new_path(folder, space.now(), reason)
    save(path, space, settings, whole_home=folder == _folders(space)[0])
    shelf.thin(path, settings.oneira.backups.keep)
    return path


def _folders(space: Space) -> tuple[Path, Path]:
    """That of the home's snapshots, and that of the space's own."""
    return space.home / "backups", space.home / "backups" / space.rows.space


def _has_space(path: Path, rows: Rows) -> bool:
    with closing(Reader(path)) as reader:
        return rows in reader


def _unknown(id: str) -> NotFoundError:
    return NotFoundError(f"there is no snapshot {id!r}; `oneira backup list` shows those there are")
