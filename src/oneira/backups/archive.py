"""A snapshot's file: a zip of rows as JSON and of workspace files, with a checksum for each.

manifest.json             the format, whose spaces these are, and the checksums
home/oneira.json          the settings, in a snapshot of the whole home
<space>/rows.json
<space>/marks             the tombstones that all of it would have, if it were forgotten
<space>/files/MEMORY.md
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from hashlib import sha256
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel

from oneira.errors import InputError, OneiraError, TooLargeError
from oneira.store import disk, tables
from oneira.store.contents import Contents, columns, tables_but
from oneira.store.rows import Rows, space_key
from oneira.store.workspace import MAX_FILE_BYTES, check_file_name

# Vectors can be made again, the recall log is no memory, and a revoked token must not return.
TABLES = tables_but(tables.vectors, tables.recalls, tables.tokens)
MAX_ROWS_BYTES = 4_000_000_000  # of one space


class _Part(BaseModel):
    agent: str
    person: str | None
    rows: str  # a checksum, as each file has
    marks: str
    files: dict[str, str]


class _Manifest(BaseModel):
    format: int = int(tables.VERSION)
    spaces: list[_Part] = []
    home: dict[str, str] | None = None  # none in a snapshot of one space


class Writer:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self.manifest = _Manifest()

    def add_space(self, rows: Rows, contents: Contents, marks: set[str]) -> None:
        stored = {name: value for name, value in vars(contents).items() if name != "files"}
        part = _Part(
            agent=rows.agent,
            person=rows.person,
            rows=self._add(f"{rows.space}/rows.json", json.dumps(stored).encode()),
            marks=self._add(f"{rows.space}/marks", " ".join(marks).encode()),
            files={
                name: self._add(f"{rows.space}/files/{name}", data)
                for name, data in contents.files.items()
            },
        )
        self.manifest.spaces.append(part)

    def add_home(self, files: dict[str, bytes]) -> None:
        self.manifest.home = {name: self._add(f"home/{name}", data) for name, data in files.items()}

    def _add(self, entry: str, data: bytes) -> str:
        self._archive.writestr(entry, data)
        return sha256(data).hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears whole or not at all."""
    with disk.replacing(path) as file, ZipFile(file, "w", ZIP_DEFLATED, compresslevel=3) as archive:
        writer = Writer(archive)
        yield writer
        archive.writestr("manifest.json", writer.manifest.model_dump_json())


class Reader:
    """Checks all that it hands out. No entry is ever unpacked under its own name."""

    def __init__(self, path: Path) -> None:
        self._id = path.stem
        with disk.explained(), self._checking(), ExitStack() as on_failure:
            self._archive = on_failure.enter_context(ZipFile(path))
            manifest = json.loads(self._read("manifest.json", None, MAX_ROWS_BYTES))
            if manifest["format"] > int(tables.VERSION):
                raise InputError(
                    f"snapshot {self._id} was made by a newer oneira. Upgrade oneira; "
                    "nothing was changed"
                )
            self._manifest = _Manifest.model_validate(manifest)
            on_failure.pop_all()
        self._parts = {space_key(part.agent, part.person): part for part in self._manifest.spaces}

    @property
    def is_of_home(self) -> bool:
        return self._manifest.home is not None

    def close(self) -> None:
        self._archive.close()

    def __contains__(self, rows: Rows) -> bool:
        return rows.space in self._parts

    def spaces(self) -> list[tuple[str, str | None]]:
        """Each one's agent and person."""
        return [(part.agent, part.person) for part in self._parts.values()]

    def contents(self, rows: Rows) -> Contents:
        """Empty for a space that the snapshot does not have."""
        contents = Contents()
        with self._checking():
            if part := self._parts.get(rows.space):
                stored = self._read(f"{rows.space}/rows.json", part.rows, MAX_ROWS_BYTES)
                contents = Contents(**json.loads(stored), files={})
                for name, checksum in part.files.items():
                    entry = f"{rows.space}/files/{check_file_name(name)}"
                    contents.files[name] = self._read(entry, checksum)
            contents.rows = {table.name: contents.rows.get(table.name, []) for table in TABLES}
            for table in TABLES:
                keys = set(columns(table))
                if any(set(record) != keys for record in contents.rows[table.name]):
                    raise ValueError(f"its {table.name} do not have that table's columns")
        return contents

    def marks(self, rows: Rows) -> set[str]:
        if not (part := self._parts.get(rows.space)):
            return set()
        with self._checking():
            data = self._read(f"{rows.space}/marks", part.marks, MAX_ROWS_BYTES)
            return set(data.decode().split())

    def home_files(self) -> dict[str, bytes]:
        with self._checking():
            listed = (self._manifest.home or {}).items()
            return {name: self._read(f"home/{name}", checksum) for name, checksum in listed}

    def _read(self, entry: str, checksum: str | None, limit: int = 2 * MAX_FILE_BYTES) -> bytes:
        size = self._archive.getinfo(entry).file_size
        if size > limit:
            raise TooLargeError(f"{entry} in snapshot {self._id} is over {limit:,} bytes")
        with self._archive.open(entry) as file:
            data = file.read(size + 1)
        if checksum is not None and checksum != sha256(data).hexdigest():
            raise ValueError(f"{entry} does not match its checksum")
        return data

    @contextmanager
    def _checking(self) -> Iterator[None]:
        try:
            yield
        except OneiraError, FileNotFoundError, PermissionError:
            raise
        except _DAMAGE as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"snapshot {self._id} is damaged: {reason}") from None


_DAMAGE = BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, TypeError, ValueError
