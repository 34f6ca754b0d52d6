"""The first tables. A released step never changes; `store/tables.py` describes today's."""

from typing import Any

from alembic import op
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
)

revision = "1"
down_revision = None

# Each table's primary key, its other required columns, and its optional ones.
_TABLES: dict[str, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "spaces": (
        {"space": Text},
        {"agent": Text, "revision": BigInteger, "epoch": Text, "settings": Text},
        {"person": Text, "last_due": Double, "last_recalled": Double},
    ),
    "conversations": ({"space": Text, "session": Text, "switch": Text}, {}, {}),
    "messages": (
        {"space": Text, "number": BigInteger},
        {"session": Text, "key": Text, "role": Text, "at": Double, "text": Text},
        {"speaker": Text},
    ),
    "vectors": (
        {"space": Text, "digest": Text, "model": Text},
        {"number": BigInteger, "vector": LargeBinary},
        {},
    ),
    "files": ({"space": Text, "name": Text}, {"number": BigInteger, "data": LargeBinary}, {}),
    "ledger": (
        {"space": Text, "passage": Text},
        {"recalls": Integer, "last_turn": Text, "queries": Text, "days": Text}
        | {"total_score": Double, "max_score": Double, "first_at": Double, "last_at": Double},
        {},
    ),
    "promotions": (
        {"space": Text, "passage": Text},
        {"state": Text, "at": Double},
        {"entry": Text, "cycle": Text},
    ),
    "cycles": ({"space": Text, "id": Text}, {"at": Double, "detail": JSON}, {}),
    "recalls": ({"space": Text, "id": Text}, {"session": Text, "detail": JSON}, {}),
    "tombstones": ({"space": Text, "hash": Text}, {"at": Double}, {}),
    "tokens": (
        {"hash": Text},
        {"space": Text, "id": Text, "at": Double},
        {"label": Text, "agent": Text, "person": Text},
    ),
}


def upgrade() -> None:
    for table, (key, required, optional) in _TABLES.items():
        op.create_table(
            table,
            *(Column(name, kind, nullable=False) for name, kind in (key | required).items()),
            *(Column(name, kind) for name, kind in optional.items()),
            PrimaryKeyConstraint(*key),
        )
    op.create_index("messages_by_key", "messages", ["space", "session", "key"], unique=True)
    op.create_index("vectors_by_number", "vectors", ["space", "number"])
