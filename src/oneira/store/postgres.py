"""Connections to PostgreSQL, and its advisory locks."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from oneira.errors import ConfigError
from oneira.redaction import redact

POOL_SIZE = 20  # all kept open: a new connection costs more than many queries

# A server that has vanished must be an error soon, not a reply that never comes.
_PATIENCE = {"connect_timeout": "5", "tcp_user_timeout": "30000", "keepalives_idle": "30"}


class Server:
    def __init__(self, url: str) -> None:
        try:
            address = sa.make_url(url)
            if address.drivername not in ("postgresql", "postgres", "postgresql+psycopg"):
                raise ValueError(url)
        except sa.exc.ArgumentError, ValueError:
            problem = f"oneira.database must be a postgresql:// URL, not {url!r}"
            raise ConfigError(redact(problem)) from None
        address = address.set(drivername="postgresql+psycopg", query=_PATIENCE | address.query)
        self.engine = _engine(address, POOL_SIZE)
        self._locks = _engine(address, 2)  # apart, since a lock is held for long
        self._turns = threading.Semaphore(POOL_SIZE)
        self._thread = threading.local()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A thread that has a connection never waits for another: the rest may all wait for it."""
        is_first = not getattr(self._thread, "is_connected", False)
        if is_first and not self._turns.acquire(timeout=30):
            raise sa.exc.TimeoutError
        self._thread.is_connected = True
        try:
            with self.engine.connect() as connection:
                yield connection
        finally:
            if is_first:
                self._thread.is_connected = False
                self._turns.release()

    @contextmanager
    def lock(self, number: int) -> Iterator[None]:
        """Held by a transaction, so it ends with its holder. Waiting takes up no connection."""
        while True:
            with self._locks.connect() as connection:
                connection.exec_driver_sql("BEGIN")
                if connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(number))):
                    yield
                    return
            time.sleep(0.05)

    def disown(self) -> None:
        """Leave the connections to the process that made them."""
        self.engine.dispose(close=False)
        self._locks.dispose(close=False)
        self._turns = threading.Semaphore(POOL_SIZE)

    def close(self) -> None:
        self.engine.dispose()
        self._locks.dispose()


def _engine(address: sa.URL, size: int) -> sa.Engine:
    try:
        engine = sa.create_engine(
            address,
            isolation_level="AUTOCOMMIT",
            pool_size=size,
            max_overflow=-1,
            hide_parameters=True,
        )
    except ImportError:
        raise ConfigError("PostgreSQL needs oneira's 'postgres' extra") from None
    sa.event.listen(engine, "checkout", _check_alive)
    return engine


def _check_alive(connection: Any, *_: object) -> None:
    """So that no call fails once a restarted server is back. A ping would cost a round trip."""
    try:
        connection.pgconn.consume_input()  # the server's farewell, if it had time for one
        connection.pgconn.consume_input()  # the end of the stream
    except connection.OperationalError as error:
        raise sa.exc.InvalidatePoolError from error
