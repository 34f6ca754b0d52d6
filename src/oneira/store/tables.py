"""The tables. A row belongs to one space, and times are seconds since the epoch."""

import time

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

VERSION = "1"  # the newest migration
metadata = MetaData()


def _space() -> Column[str]:
    return Column("space", Text, primary_key=True)


spaces = Table(
    "spaces",
    metadata,
    _space(),
    Column("agent", Text, nullable=False),
    Column("person", Text),
    # Every change counts up `revision`, and numbers its rows by it, so that an index in any
    # process can ask for what is new. `epoch` is random, and is replaced when rows are removed.
    Column("revision", BigInteger, nullable=False),
    Column("epoch", Text, nullable=False),
    Column("settings", Text, nullable=False),  # JSON laid over the settings file
    Column("last_due", Double),  # the due time that the last scheduled cycle served
    Column("last_recalled", Double),
)

conversations = Table(
    "conversations",
    metadata,
    _space(),
    Column("session", Text, primary_key=True),
    Column("switch", Text, primary_key=True),  # one that is on: paused, incognito, verbose, trace
)

messages = Table(
    "messages",
    metadata,
    _space(),
    Column("number", BigInteger, primary_key=True),
    Column("session", Text, nullable=False),
    Column("key", Text, nullable=False),  # a hash of the caller's id, else of the content
    Column("role", Text, nullable=False),
    Column("speaker", Text),
    Column("at", Double, nullable=False),
    Column("text", Text, nullable=False),
    Index("messages_by_key", "space", "session", "key", unique=True),
)

vectors = Table(
    "vectors",
    metadata,
    _space(),
    Column("digest", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("vector", LargeBinary, nullable=False),  # little-endian float16
    Index("vectors_by_number", "space", "number"),
)

files = Table(  # the workspace, on PostgreSQL
    "files",
    metadata,
    _space(),
    Column("name", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

ledger = Table(
    "ledger",
    metadata,
    _space(),
    Column("passage", Text, primary_key=True),
    Column("recalls", Integer, nullable=False),
    Column("total_score", Double, nullable=False),
    Column("max_score", Double, nullable=False),
    Column("first_at", Double, nullable=False),
    Column("last_at", Double, nullable=False),
    Column("last_turn", Text, nullable=False),
    Column("queries", Text, nullable=False),  # hashes, between spaces
    Column("days", Text, nullable=False),  # ISO dates, between spaces
)

promotions = Table(
    "promotions",
    metadata,
    _space(),
    Column("passage", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("entry", Text),  # the id of the passage that it became in MEMORY.md
    Column("cycle", Text),
    Column("at", Double, nullable=False),
)

cycles = Table(
    "cycles",
    metadata,
    _space(),
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("detail", JSON, nullable=False),
)

recalls = Table(
    "recalls",
    metadata,
    _space(),
    Column("id", Text, primary_key=True),  # sorts by the order of the calls
    Column("session", Text, nullable=False),
    Column("detail", JSON, nullable=False),
)

tombstones = Table(
    "tombstones",
    metadata,
    _space(),
    Column("hash", Text, primary_key=True),
    Column("at", Double, nullable=False, default=time.time),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("space", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("label", Text),
    Column("agent", Text),
    Column("person", Text),
    Column("at", Double, nullable=False),
)
