"""The JSON files in a file, a folder or a zip, with a count of the bytes read."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from oneira.errors import InputError, TooLargeError
from oneira.importers.records import Record, records
from oneira.importers.report import Report

MAX_EXPANSION = 200  # JSON packs to a tenth or so
_SMALL = 50_000_000
_JSON = (".json", ".jsonl", ".ndjson")
_OTHER = "attachments and other files"
# JSON that is no history, whatever it looks like: the twin that macOS adds of each file, what was
# uploaded to ChatGPT, and the output of Claude Code's tools.
_ATTACHED = re.compile(r"(?:^|/)(?:\._|file[-_][A-Za-z\d]{20}|tool-results/)[^/]*$")
# zipfile raises the last three for a password, an unknown method and a damaged header.
_UNREADABLE = (
    *(OSError, EOFError, zipfile.BadZipFile, zlib.error),
    *(RuntimeError, NotImplementedError, ValueError),
)

Progress = Callable[[int, int], object]  # hears how much is done, and of how much


def json_files(path: Path, report: Report, progress: Progress) -> Iterator[Iterator[Record]]:
    """The records of each file in turn. A file that cannot be read is reported."""
    sizes = {}
    for file in _walk(path, report) if path.is_dir() else [path]:
        with reported(str(file), report):
            sizes[file] = file.stat().st_size
    done, total = 0, sum(sizes.values())

    def read(stream: IO[bytes], name: str, raw: IO[bytes]) -> Iterator[Record]:
        with reported(name, report):
            for record in records(stream, name):
                progress(done + (raw.tell() if raw.seekable() else 0), total)
                yield record

    for file, size in sizes.items():
        with reported(str(file), report), file.open("rb") as raw:
            if raw.peek(2).startswith(b"PK"):
                for name, member in _members(file, raw, report):
                    yield read(member, name, raw)
            else:
                yield read(raw, str(file), raw)
        done += size


@contextmanager
def reported(name: str, report: Report) -> Iterator[None]:
    try:
        yield
    except (InputError, *_UNREADABLE) as error:
        report.refuse(name, getattr(error, "strerror", None) or str(error) or "it is cut short")


def _is_wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().endswith(suffixes) and not _ATTACHED.search(name)


def _walk(folder: Path, report: Report) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        report.refuse(str(error.filename), error.strerror)

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        for name in sorted(names):
            file = Path(parent, name)
            if _is_wanted(file.as_posix(), (*_JSON, ".zip")) and not file.is_fifo():
                yield file
            else:
                report.leave_out(_OTHER)


def _members(file: Path, raw: IO[bytes], report: Report) -> Iterator[tuple[str, IO[bytes]]]:
    """Nothing is unpacked to disk, so a member's name leads nowhere."""
    with zipfile.ZipFile(raw) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        wanted = [member for member in members if _is_wanted(member.filename, _JSON)]
        inner = sum(member.filename.lower().endswith(".zip") for member in members)
        report.leave_out("zips inside a zip (unpack the outer one, and import the folder)", inner)
        report.leave_out(_OTHER, len(members) - len(wanted) - inner)
        limit = max(_SMALL, MAX_EXPANSION * file.stat().st_size)
        if sum(member.file_size for member in wanted) > limit:
            raise TooLargeError(f"it unpacks to over the limit of {MAX_EXPANSION} times its size")
        for member in sorted(wanted, key=lambda member: member.filename):
            name = f"{file}/{member.filename}"
            with reported(name, report):
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # zipfile does not bound what one read of the other methods expands to.
                    raise InputError("only deflate is supported: unpack the zip first")
                with archive.open(member) as stream:
                    yield name, stream
