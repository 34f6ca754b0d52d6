"""What an earlier version stored opens whole. `homes/` holds one home for each format."""

from pathlib import Path

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from oneira.store import tables

HOMES = Path(__file__).with_name("homes")


def test_the_migrations_make_the_tables_that_the_code_uses(memory):
    with memory.space.rows.database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == tables.VERSION
        assert compare_metadata(context, tables.metadata) == []
