"""What an earlier version stored opens whole. `homes/` holds one home for each format."""

import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from oneira import Message
from oneira.store import tables, tokens

HOTEL = "We picked the Hotel Miradouro for Lisbon."
SAID = datetime(2027, 1, 1, 9, tzinfo=UTC)


def test_the_migrations_make_the_tables_that_the_code_uses(memory):
    with memory.space.rows.database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == tables.VERSION
        assert compare_metadata(context, tables.metadata) == []


@pytest.mark.parametrize("way", ["opened", "restored", "moved"])
@pytest.mark.parametrize("version", range(1, int(tables.VERSION) + 1))
def test_a_stored_home_is_whole(request, open_local, home, oneira, version, way):
    with zipfile.ZipFile(Path(__file__).with_name("homes") / f"{version}.zip") as archive:
        archive.extractall(home)
        known = json.loads(archive.comment)
    if way == "restored":
        (home / "oneira.db").unlink()
        open_local().backups.restore(known["snapshot"])
    elif way == "moved":
        oneira("database", "move", request.getfixturevalue("postgres").new_database())
    owner, ana = open_local(), open_local(person="ana")

    assert "// Kept as it is." in (home / "oneira.json").read_text()
    assert owner.transcript("monday") == [
        Message("user", HOTEL, SAID, "Rui"),
        Message("assistant", "Noted: 寿司 after check-in.", SAID),
    ]
    assert owner.record("monday", [Message("user", "Known by its id.", id="m1")]) == 0
    assert owner.record("tuesday", [Message("user", "The alarm code is 7319.", SAID)]) == 0
    if way != "restored":  # a snapshot holds neither the recall log nor tokens
        assert owner.recalls()[0].message == "When was the boiler serviced?"
        assert tokens.find(ana.space.rows.database, known["token"]).person == "ana"
    status = owner.status()
    assert (status.passages, status.waiting) == (5, 0)
    assert (status.dreaming.mode, status.dreaming.promoted) == ("core", 1)
    [promoted] = owner.promote(include_promoted=True)
    assert (promoted.text, promoted.recalls) == (f"Rui: {HOTEL}", 3)
    assert "aisle seat" in owner.recall("Book a flight", "friday").context
    assert owner.recall("Book a flight", "paused").status == "skipped"
    assert owner.search("boiler")[0].source == "memory/2027-01-01.md"
    owner.dreams.undo()
    assert HOTEL not in owner.read("MEMORY.md")

    assert len(ana.search("cat")) == 2
    assert not owner.search("Miso")
    assert ana.dreams.status().mode == "rem"
