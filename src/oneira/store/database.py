"""One connection pool for each database, opened at the newest version."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import sqlite

from oneira.background import after_fork
from oneira.errors import StoreError
from oneira.redaction import redact
from oneira.store import disk, tables
from oneira.store.postgres import Server

FILE_NAME = "oneira.db"


def digest(*parts: object) -> str:
    """A 64-bit name for `parts`."""
    data = "\0".join(map(str, parts)).encode(errors="surrogatepass")
    return blake2b(data, digest_size=8).hexdigest()


class Database:
    """SQLite in the home, or PostgreSQL at `url`."""

    def __init__(self, home: Path, url: str | None) -> None:
        self.home = home
        self.is_local = url is None
        self._server = Server(url) if url else None
        self.engine = self._server.engine if self._server else _sqlite(home / FILE_NAME)
        after_fork((self._server or self).disown)
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection on which each statement stands alone."""
        with _explained(), (self._server or self.engine).connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, durable on exit."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_local else "BEGIN")
            yield connection
            connection.commit()

    def insert(self, table: sa.Table) -> sqlite.Insert:
        """An INSERT that has `on_conflict_…`, which both databases spell the same way."""
        if self.is_local:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)  # type: ignore[return-value]

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keep threads and processes apart. The lock goes with a holder that dies."""
        with _explained(), disk.explained():
            if self._server:
                with self._server.lock(int(digest(name), 16) >> 1):
                    yield
            else:
                with FileLock(disk.folder(self.home / "locks") / f"{name}.lock", mode=0o600):
                    yield

    def close(self) -> None:
        """Drop the idle connections. The next call makes new ones."""
        if self._server:
            self._server.close()
        self.engine.dispose()

    def disown(self) -> None:
        """Leave the connections to the process that made them."""
        self.engine.dispose(close=False)

    def scrub(self) -> None:
        """Leave no deleted row in SQLite's log. Its free pages are zeroed as they are freed."""
        if self.is_local:
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _version(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            version = sa.column("version_num", sa.Text)
            return connection.scalar(sa.select(version).select_from(sa.table("alembic_version")))

    def _migrate(self) -> None:
        version = self._version()
        if version == tables.VERSION:
            return
        if version is not None and not (version.isdigit() and int(version) < int(tables.VERSION)):
            raise StoreError(
                f"this home was written by a newer oneira (format {version}; this one reads up to "
                f"{tables.VERSION}). Upgrade oneira; nothing was changed"
            )
        from oneira.store.migrations import upgrade

        with self.lock("migrate"):
            if self.is_local:
                with self.read() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            with self.write() as connection:
                upgrade(connection)


_open: dict[object, Database] = {}
_opening = threading.Lock()


def open_database(home: Path, url: str | None) -> Database:
    """The process's one `Database` for this home."""
    with _opening, disk.explained():
        disk.folder(home)
        # By inode too: a home that is deleted and made again is another database.
        key = (home, url or _inode(home / FILE_NAME))
        if key not in _open:
            _open[key] = Database(home, url)
        return _open[key]


def _inode(path: Path) -> int:
    if not path.exists():
        path.touch(mode=0o600)
    # SQLite gives its side files the mode of the day, which a later `chmod` would not reach.
    for ending in ("-wal", "-shm"):
        with suppress(OSError):
            shutil.copymode(path, f"{path}{ending}")
    return path.stat().st_ino


def _sqlite(path: Path) -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(
            path, timeout=30, isolation_level=None, check_same_thread=False
        )
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        return connection

    return sa.create_engine(
        "sqlite://", creator=connect, poolclass=sa.QueuePool, max_overflow=-1, hide_parameters=True
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        raise StoreError(
            redact(f"the database refused: {error.orig}").partition("\n")[0]
        ) from error
    except sa.exc.TimeoutError as error:
        raise StoreError("the database is too busy: no connection came free in 30 s") from error
