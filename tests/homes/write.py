"""Write a small home in today's format, as `<format>.zip`. `test_stored_homes.py` reads it."""

import json
import tempfile
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from oneira import Memory, Message
from oneira.store import tables, tokens

HOTEL = "We picked the Hotel Miradouro for Lisbon."
QUESTIONS = ["Which hotel did we pick?", "Where do we stay in Lisbon?", "Hotel Miradouro"]
now = datetime(2027, 1, 1, 9, tzinfo=UTC)

with tempfile.TemporaryDirectory() as folder:
    home = Path(folder)
    (home / "oneira.json").write_text("// Kept as it is.\n{}\n")
    with Memory(home, clock=lambda: now, timezone="UTC") as owner:
        owner.command("/dreaming core", "monday")
        owner.record("monday", [Message("user", HOTEL, speaker="Rui", id="m1")])
        owner.record("monday", [Message("assistant", "Noted: 寿司 after check-in.", id="m2")])
        owner.record("tuesday", [Message("user", "The alarm code is 7319.", id="m3")])
        owner.forget(owner.search("alarm code")[0].id)
        owner.note("The boiler was serviced.")
        owner.remember("I always want an aisle seat.", triggers=["flight"])
        owner.command("/active-memory off", "paused")
        owner.sync()
        for question in QUESTIONS:
            now += timedelta(hours=1)
            owner.search(question)
        owner.recall("When was the boiler serviced?", "friday")
        assert owner.promote(apply=True)
        with owner.sibling("main", "ana") as ana:
            ana.record("monday", [Message("user", "My cat is called Miso.")])
            ana.note("The cat needs her pills at eight.")
            ana.command("/dreaming rem", "monday")
            ana.sync()
            secret, _ = tokens.create(ana.space.rows, "phone")
        snapshot = owner.backups.create()
    owner.space.rows.database.close()
    with zipfile.ZipFile(Path(__file__).with_name(f"{tables.VERSION}.zip"), "x") as archive:
        archive.comment = json.dumps({"token": secret, "snapshot": snapshot.id}).encode()
        for path in sorted(home.rglob("*")):
            if path.is_file() and path.suffix != ".lock":
                archive.write(path, path.relative_to(home), zipfile.ZIP_DEFLATED)
