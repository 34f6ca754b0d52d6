"""The gateway's tokens. Only their hashes are stored, so every gateway of a database knows them."""

import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Literal

import sqlalchemy as sa

from oneira.errors import NotFoundError
from oneira.messages import check_text, clean
from oneira.store import disk
from oneira.store.database import Database
from oneira.store.rows import Rows
from oneira.store.tables import tokens

# What a token opens: every space; the owner's, of any agent; or one.
Scope = Literal["gateway", "owner", "space"]

_BY_HASH = tokens.select().where(tokens.c.hash == sa.bindparam("hash"))


@dataclass(frozen=True)
class Token:
    id: str
    scope: Scope
    agent: str | None = None
    person: str | None = None
    label: str | None = None
    at: datetime | None = None


def create(rows: Rows, label: str | None = None) -> tuple[str, Token]:
    """A new secret that opens one space, and its record. The secret cannot be read again."""
    if label is not None:
        check_text(label, "the label", limit=200)
    bound = {"agent": rows.agent, "person": rows.person, "label": label and clean(label)}
    return _issue(rows.database, space=rows.space, **bound)


def standing(database: Database, scope: Literal["gateway", "owner"]) -> str:
    """The home's own secret of this scope: kept in a file, and replaced once it is revoked."""
    path = database.home / "tokens" / scope
    with disk.explained(), database.lock("tokens"):
        secret = path.read_text(errors="replace").strip() if path.exists() else ""
        token = find(database, secret)
        if token is None or token.scope != scope:
            secret, _ = _issue(database, space=scope, label="generated")
            disk.write(path, f"{secret}\n".encode())
    return secret


def find(database: Database, secret: str) -> Token | None:
    with database.read() as connection:
        row = connection.execute(_BY_HASH, {"hash": _hash(secret)}).first()
    return _token(row) if row else None


def listed(database: Database) -> list[Token]:
    with database.read() as connection:
        return [_token(row) for row in connection.execute(tokens.select().order_by(tokens.c.at))]


def revoke(database: Database, name: str) -> Token:
    """Delete the token that has this id or secret."""
    named = (tokens.c.id == clean(name)) | (tokens.c.hash == _hash(name))
    with database.write() as connection:
        row = connection.execute(tokens.delete().where(named).returning(tokens)).first()
    if row is None:
        raise NotFoundError(f"there is no token {clean(name)!r}; `oneira token list` shows the ids")
    return _token(row)


def _issue(database: Database, **columns: str | None) -> tuple[str, Token]:
    secret = f"oneira_{secrets.token_hex(24)}"
    insert = tokens.insert().values(
        hash=_hash(secret), id=secrets.token_hex(6), at=time.time(), **columns
    )
    with database.write() as connection:
        return secret, _token(connection.execute(insert.returning(tokens)).one())


def _hash(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def _token(row: sa.Row[Any]) -> Token:
    scope: Scope = row.space if row.agent is None else "space"
    at = datetime.fromtimestamp(round(row.at), UTC)
    return Token(row.id, scope, row.agent, row.person, row.label, at)
