"""The first tables."""

from alembic import op

from oneira.store.tables import metadata

revision = "1"
down_revision = None


def upgrade() -> None:
    metadata.create_all(op.get_bind())
