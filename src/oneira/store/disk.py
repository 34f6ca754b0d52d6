"""Files that only their owner can read, and that are never seen half-written."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from zlib import crc32

from oneira.errors import StoreError


@contextmanager
def explained(what: object = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{what or error.filename}: {error.strerror or error}") from error


def folder(path: Path) -> Path:
    """Make `path` and its missing parents."""
    if not path.is_dir():
        folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` on a clean exit. A link stays a link."""
    with explained(path):
        target = path.resolve()
        mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else 0o600
        if not mode & stat.S_IWUSR:
            raise StoreError(f"{path} is read-only")
        handle, name = tempfile.mkstemp(".tmp", _draft_prefix(target), folder(target.parent))
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(handle)
            draft.chmod(mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        sync(target.parent)


def sync(parent: Path) -> None:
    """Make the renames in a folder outlast a power cut."""
    if os.name == "posix":
        handle = os.open(parent, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def sweep(path: Path) -> None:
    """Delete the copies that killed writers of `path` left. Only while nobody is writing it."""
    target = path.resolve()
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.tmp"):
        draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".oneira-{crc32(os.fsencode(target.name))}-"


def write(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)
