"""Where snapshots are kept: the home's in `backups/`, and a space's own in a folder below it."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, cast, get_args

from filelock import FileLock

from oneira.store import disk

Reason = Literal["manual", "daily", "before-restore"]

_TIME = "%Y%m%d-%H%M%S"
_ID = re.compile(rf"(\d{{8}}-\d{{6}})-({'|'.join(get_args(Reason))})-[0-9a-f]{{6}}")


def is_id(text: object) -> bool:
    return isinstance(text, str) and bool(_ID.fullmatch(text))


def new_path(folder: Path, now: datetime, reason: Reason) -> Path:
    return folder / f"{now.astimezone(UTC):{_TIME}}-{reason}-{secrets.token_hex(3)}.zip"


def label(path: Path) -> tuple[datetime, Reason]:
    """When and why a snapshot was made. Its name says so, even if the file is damaged."""
    day, time, reason = path.stem.rpartition("-")[0].split("-", 2)
    return datetime.strptime(f"{day}-{time}", _TIME).replace(tzinfo=UTC), cast(Reason, reason)


def newest_first(*folders: Path) -> list[Path]:
    times = {}
    for path in (path for folder in folders for path in folder.glob("*.zip") if is_id(path.stem)):
        with suppress(FileNotFoundError, ValueError):  # pruned just now, or no real date
            times[path] = label(path)[0], path.stat().st_mtime_ns
    return sorted(times, key=times.__getitem__, reverse=True)


@contextmanager
def alone(root: Path, *folders: Path) -> Iterator[None]:
    """Be the only one in the home to make or restore a snapshot."""
    with disk.explained(), FileLock(disk.folder(root) / ".lock", mode=0o600):
        for folder in folders:
            for draft in folder.glob(".oneira-*.tmp"):  # of a process that was killed
                draft.unlink()
        yield


def thin(added: Path, keep: int) -> None:
    """Leave `keep` of the kind that was just `added`. It stays, even if the clock was set back."""
    kind = [path for path in newest_first(added.parent) if label(path)[1] == label(added)[1]]
    for old in [path for path in kind if path != added][keep - 1 :]:
        old.unlink(missing_ok=True)
