"""Files that change together with a transaction, wherever the process is killed.

The new files are written beside the old ones, under a plan. The transaction leaves a mark in the
database. Whoever finds the plan next renames the files if the mark is there, else deletes them.
"""

import json
import os
import secrets
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa
from filelock import FileLock

from oneira.errors import StoreError
from oneira.store import disk
from oneira.store.database import Database
from oneira.store.tables import tombstones

PLAN = "restoring.json"
_MARKS = "restores"  # in place of a space's key: a mark is the tombstone of the state before

_Step = tuple[str, str | None, str | None, str]  # a path, its draft, its checksum now, its lock


class Change(NamedTuple):
    path: Path
    old: bytes | None
    new: bytes | None
    lock: str  # the one that the file's other writers take


def finish(database: Database) -> None:
    """Wait for a restore that is under way, or settle one that was cut short."""
    if os.access(f"{database.home}/{PLAN}", os.F_OK):
        with _alone(database):
            pass


@contextmanager
def transaction(database: Database) -> Iterator[tuple[sa.Connection, list[Change]]]:
    """A transaction, and a list for the changes to files that stand or fall with it."""
    changes: list[Change] = []
    with ExitStack() as after_commit, database.write() as connection:
        if database.is_local:  # those who write files on disk wait for no transaction
            after_commit.enter_context(_planning(database))
        yield connection, changes
        if changes:
            if not database.is_local:
                after_commit.enter_context(_planning(database))
            _stage(database, connection, changes)


@contextmanager
def _alone(database: Database) -> Iterator[None]:
    path = database.home / "locks" / "restoring.lock"
    with disk.explained(), FileLock(disk.folder(path.parent) / path.name, mode=0o600):
        _settle(database)
        yield


@contextmanager
def _planning(database: Database) -> Iterator[None]:
    """While there is a plan, even an empty one, every new call on the home waits."""
    with _alone(database):
        disk.sweep(database.home / PLAN)
        disk.write(database.home / PLAN, json.dumps(["", []]).encode())
        try:
            yield
        finally:
            _settle(database)


def _stage(database: Database, connection: sa.Connection, changes: Sequence[Change]) -> None:
    mark = secrets.token_hex(8)
    steps = [_step(change, f".oneira-{mark}-{n}.tmp") for n, change in enumerate(changes)]
    connection.execute(tombstones.insert(), {"space": _MARKS, "hash": mark})
    disk.write(database.home / PLAN, json.dumps([mark, steps]).encode())
    for change, (path, draft, _, _) in zip(changes, steps, strict=True):
        if draft and change.new is not None:
            _write_draft(Path(draft), change.new, Path(path))
    _sync(steps)


def _step(change: Change, draft: str) -> _Step:
    """Whatever could refuse the last step must refuse now, while nothing has changed."""
    path = change.path if change.new is None else change.path.resolve()  # a link stays a link
    if path.is_dir():
        raise StoreError(f"{path} is a folder, where the snapshot has a file")
    locked = path.exists() and not path.stat().st_mode & stat.S_IWUSR
    if locked or (path.parent.exists() and not os.access(path.parent, os.W_OK)):
        raise StoreError(f"{path} is read-only")
    beside = None if change.new is None else str(path.with_name(draft))
    return str(path), beside, _checksum(change.old), change.lock


def _write_draft(draft: Path, data: bytes, target: Path) -> None:
    disk.folder(draft.parent)
    draft.touch(0o600)
    with disk.explained(target), draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    if target.exists():
        draft.chmod(stat.S_IMODE(target.stat().st_mode))


def _settle(database: Database) -> None:
    plan = database.home / PLAN
    if not plan.exists():
        return
    mark, steps = json.loads(plan.read_bytes())
    found = tombstones.select().where(tombstones.c.space == _MARKS, tombstones.c.hash == mark)
    with database.read() as connection:
        committed = connection.execute(found).first()
    for name, draft, old, lock in steps:
        path = Path(name)
        with database.lock(lock):
            # A file that was saved since is newer than the restore, and is in no snapshot.
            if committed and _checksum(path.read_bytes() if path.is_file() else None) == old:
                if draft is None:
                    path.unlink(missing_ok=True)
                elif Path(draft).exists():
                    Path(draft).replace(path)
        if draft and Path(draft).exists():
            Path(draft).unlink()
    _sync(steps)
    plan.unlink()


def _sync(steps: Sequence[_Step]) -> None:
    for folder in filter(Path.is_dir, {Path(path).parent for path, *_ in steps}):
        disk.sync(folder)


def _checksum(data: bytes | None) -> str | None:
    return None if data is None else sha256(data).hexdigest()
