"""A space's Markdown files: a folder that people edit, or rows on PostgreSQL."""

import os
import re
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sa

from oneira.config import Settings, expand
from oneira.errors import ConfigError, InputError, TooLargeError
from oneira.redaction import redact
from oneira.store import disk
from oneira.store.rows import Rows
from oneira.store.tables import files

LONG_TERM = "MEMORY.md"
DIARY = "DREAMS.md"
LEDGER = "memory/.dreams/short-term-recall.json"
MAX_FILE_BYTES = 50_000_000

_CURATED = ("memory.md", "user.md")
_PART = r"[^/\\:\x00-\x1f.\ud800-\udfff][^/\\\x00-\x1f\ud800-\udfff]{0,254}"
_NOTE = re.compile(rf"(?=.{{1,500}}$)memory/(?:{_PART}/){{0,16}}{_PART}\.md", re.IGNORECASE)
_OPENCLAW_REPORTS = "memory/dreaming/"  # written by a machine, about memory
_SETTLE_NS = 2_000_000_000  # the coarsest clock of any file system


def is_curated(name: str) -> bool:
    return name.lower() in _CURATED


@lru_cache(maxsize=100_000)  # every call asks it of every file
def is_source(name: str) -> bool:
    """Whether memory is drawn from the file."""
    return is_curated(name) or bool(
        _NOTE.fullmatch(name) and not name.startswith(_OPENCLAW_REPORTS)
    )


def check_file_name(name: str) -> str:
    if not (is_curated(name) or name in (DIARY, LEDGER) or _NOTE.fullmatch(name)):
        raise InputError(
            f"{name!r} is not a workspace file: use MEMORY.md, USER.md, DREAMS.md or memory/….md"
        )
    return name


def decode(name: str, data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 (byte {error.start}); save it as UTF-8") from None


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES and name != LEDGER:
        raise TooLargeError(f"{name} has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


class Workspace(ABC):
    @abstractmethod
    def stamps(self) -> dict[str, int | None]:
        """Each source file, with a number that changes when it does; `None` if it cannot tell."""

    @abstractmethod
    def read(self, name: str) -> bytes | None:
        """The file as it is stored, or `None` when there is none."""

    @abstractmethod
    def edit(self, name: str, change: Callable[[bytes], bytes | None]) -> None:
        """Replace the file by what `change` makes of it, or delete it for `None`, atomically.

        `change` runs again if someone else saved the file meanwhile. A missing file is empty.
        """

    def replace(self, name: str, text: str, expected: str | None) -> None:
        """Save `text`. A secret that the person put in the file stays; a new one is redacted."""

        def save(old: bytes) -> bytes:
            if expected is not None and decode(name, old) != expected:
                raise InputError(f"{name} has changed since it was read; nothing was saved")
            return redact(text, but_those_in=old.decode(errors="replace")).encode(errors="replace")

        self.edit(name, save)

    def append(self, name: str, lines: str) -> None:
        """Add to the file in its own line endings, leaving its bytes as they are."""

        def extend(old: bytes) -> bytes:
            decode(name, old)  # mixing encodings would spoil both parts
            new = lines if not old or old.endswith(b"\n") else f"\n{lines}"
            return old + (new.replace("\n", "\r\n") if b"\r\n" in old else new).encode()

        self.edit(name, extend)


class _SavedMeanwhile(Exception):
    pass


@dataclass(frozen=True)
class Folder(Workspace):
    root: Path
    _rows: Rows

    def stamps(self) -> dict[str, int | None]:
        # A second edit within one tick of the file system's clock would leave the same stamp.
        settled = time.time_ns() - _SETTLE_NS
        stamps: dict[str, int | None] = {}
        for name, entry in self._walk(str(self.root), ""):
            try:
                status = entry.stat()
            except OSError:
                continue  # deleted just now, or a link to nothing
            stamp = hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))
            stamps[name] = stamp if status.st_ctime_ns < settled else None
        return stamps

    def read(self, name: str) -> bytes | None:
        path = self.path(name)
        with disk.explained(name):
            if not path.is_file():
                return None
            _check_size(name, path.stat().st_size)
            return path.read_bytes()

    def edit(self, name: str, change: Callable[[bytes], bytes | None]) -> None:
        path = self.path(name)
        self._rows.register()
        with disk.explained(name), self._rows.database.lock(f"{self._rows.space}-files"):
            disk.sweep(path)
            while True:
                old = self.read(name)
                new = change(old or b"")
                if new is None:
                    return path.unlink(missing_ok=True)
                if new == old:
                    return None
                _check_size(name, len(new))
                try:
                    with disk.replacing(path) as file:
                        file.write(new)
                        file.flush()
                        os.fsync(file.fileno())
                        # Editors take no lock, so look again after the slow part.
                        if self.read(name) != old:
                            raise _SavedMeanwhile
                except _SavedMeanwhile:
                    continue
                return None

    def clear(self) -> None:
        """Delete memory's files, and OpenClaw's reports on them. A linked file is emptied."""
        with disk.explained(), self._rows.database.lock(f"{self._rows.space}-files"):
            for name in (*(name for name, _ in self._walk(str(self.root), "")), DIARY, LEDGER):
                path = self.root / name
                disk.sweep(path)
                if "/" not in name and path.is_symlink() and path.is_file():
                    disk.write(path, b"")
                path.unlink(missing_ok=True)
            shutil.rmtree(self.root / _OPENCLAW_REPORTS, ignore_errors=True)

    def path(self, name: str) -> Path:
        """The owner may link a file to anywhere; below `memory/`, a link must stay inside."""
        path = self.root / check_file_name(name)
        if "/" in name:
            inside = (self.root / name.partition("/")[0]).resolve()
            if name.startswith("memory/shared/"):
                inside /= "shared"
            if not path.resolve().is_relative_to(inside):
                raise InputError(f"{name} is a link that leads out of its folder")
        return path

    def _walk(self, folder: str, prefix: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        try:
            entries = list(os.scandir(folder))
        except OSError:
            return
        for entry in entries:
            name = prefix + entry.name
            if is_source(name):
                yield name, entry
            elif name.lower() == "memory" or (
                prefix and entry.name[0] != "." and entry.is_dir(follow_symlinks=False)
            ):
                yield from self._walk(entry.path, f"{name}/")


@dataclass(frozen=True)
class FileRows(Workspace):
    _rows: Rows

    def stamps(self) -> dict[str, int | None]:
        query = sa.select(files.c.name, files.c.number).where(files.c.space == self._rows.space)
        with self._rows.database.read() as connection:
            return {name: number for name, number in connection.execute(query) if is_source(name)}

    def read(self, name: str) -> bytes | None:
        with self._rows.database.read() as connection:
            return self._read(connection, name)

    def edit(self, name: str, change: Callable[[bytes], bytes | None]) -> None:
        with self._rows.change(int(is_source(name))) as (connection, numbers):
            new = change(self._read(connection, name) or b"")
            self._rows.delete(connection, files, files.c.name == name)
            if new is not None:
                _check_size(name, len(new))
                row = {"space": self._rows.space, "name": name, "number": numbers.start}
                connection.execute(files.insert(), row | {"data": new})

    def _read(self, connection: sa.Connection, name: str) -> bytes | None:
        here = files.c.space == self._rows.space, files.c.name == check_file_name(name)
        data: bytes | None = connection.scalar(sa.select(files.c.data).where(*here))
        return data


def open_workspace(rows: Rows, settings: Settings) -> Workspace:
    if not rows.database.is_local:
        return FileRows(rows)
    home = rows.database.home
    configured = _configured(home, settings).get(rows.agent) if rows.person is None else None
    return Folder(configured or own_folder(home, rows) / "workspace", rows)


def own_folder(home: Path, rows: Rows) -> Path:
    """The folder in the home for one space's files."""
    if (rows.agent, rows.person) == ("main", None):
        return home
    label = re.sub(r"[^a-z0-9]+", "-", f"{rows.agent} {rows.person or ''}".lower())[:40].strip("-")
    return home / "spaces" / f"{label}-{rows.space}"


def _configured(home: Path, settings: Settings) -> dict[str, Path]:
    """The agents' configured folders. One that two of them name is the first's alone."""
    named = {"main": settings.agents.defaults.workspace}
    named |= {
        name: agent.workspace for name, agent in settings.agents.entries.items() if agent.workspace
    }
    taken: dict[str, Path] = {}
    for agent, folder in named.items():
        default = home / "workspace" if agent == "main" else None
        path = (home / Path(expand(folder)).expanduser()).resolve() if folder else default
        if path and path.is_relative_to(home / "spaces"):
            raise ConfigError(f"the workspace of agent {agent!r} is inside {home / 'spaces'}")
        if path and not any(_overlap(path, other) for other in taken.values()):
            taken[agent] = path
    return taken


def _overlap(one: Path, other: Path) -> bool:
    return (
        one == other or one.is_relative_to(other / "memory") or other.is_relative_to(one / "memory")
    )
