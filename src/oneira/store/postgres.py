"""Connections to PostgreSQL, and its advisory locks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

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
        except (sa.exc.ArgumentError, ValueError):
            problem = f"oneira.database must be a postgresql:// URL, not {url!r}"
            raise ConfigError(redact(problem)) from None
        address = address.set(drivername="postgresql+psycopg", query=_PATIENCE | address.query)
        self.engine = _engine(address, POOL_SIZE, overflow=0)
        # Apart, or the holders of locks could take every connection that their work needs.
        self._locks = _engine(address, 1, overflow=-1)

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

    def close(self) -> None:
        self.engine.dispose()
        self._locks.dispose()


def _engine(address: sa.URL, size: int, overflow: int) -> sa.Engine:
    try:
        return sa.create_engine(
            address,
            isolation_level="AUTOCOMMIT",
            pool_size=size,
            max_overflow=overflow,
            pool_pre_ping=True,  # so that no call fails once a restarted server is back
            hide_parameters=True,
        )
    except ImportError:
        raise ConfigError("PostgreSQL needs oneira's 'postgres' extra") from None
