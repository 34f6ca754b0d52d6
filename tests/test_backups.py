import json
import threading
import zipfile

import pytest
from conftest import dreaming

from oneira import Memory, Message, backups
from oneira.errors import InputError, NotFoundError, StoreError

KEY = "sk-proj-" + "A1b2" * 8


def say(memory, text, session="monday"):
    memory.record(session, [Message("user", text)])


def said(memory, session="monday"):
    return [message.text for message in memory.transcript(session)]


def found(memory, query):
    return " ".join(hit.text for hit in memory.search(query, track=False))


def forget(memory, query):
    return memory.forget(memory.search(query, track=False)[0].id)


def path_of(home, snapshot):
    (path,) = home.glob(f"backups/**/{snapshot.id}.zip")
    return path


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_restore_goes_back_and_can_be_undone(memory):
    say(memory, "We picked the Hotel Miradouro.")
    memory.remember("I am allergic to peanuts.")
    snapshot = memory.backups.create()
    say(memory, "The ferry leaves from Cacilhas.")
    memory.write("MEMORY.md", "- I keep bees.\n")
    memory.note("The plumber is called Duarte.")
    assert "Cacilhas" in found(memory, "ferry Cacilhas")
    revision = memory.space.rows.state().revision

    before = memory.backups.restore(snapshot.id)

    assert said(memory) == ["We picked the Hotel Miradouro."]
    assert memory.files() == ["MEMORY.md"]
    assert "peanuts" in found(memory, "peanuts")
    assert "Cacilhas" not in found(memory, "ferry Cacilhas")
    assert memory.space.rows.state().revision > revision
    assert memory.backups.list() == [before, snapshot]

    memory.backups.restore(before.id)
    assert "Cacilhas" in found(memory, "ferry Cacilhas")
    assert "Duarte" in found(memory, "plumber")
    assert memory.read("MEMORY.md") == "- I keep bees.\n"


def test_the_owner_restores_every_space(open_memory):
    owner, ana, rui = open_memory(), open_memory(person="ana"), open_memory(person="rui")
    ana.remember("My bike is green.")
    snapshot = owner.backups.create()
    ana.write("MEMORY.md", "")
    say(rui, "I came later.")

    before = owner.backups.restore(snapshot.id)
    assert "green" in ana.read("MEMORY.md")
    assert said(rui) == []

    owner.backups.restore(before.id)
    assert said(rui) == ["I came later."]


def test_a_person_sees_and_restores_their_own_space_alone(open_memory, home):
    owner, ana, rui = open_memory(), open_memory(person="ana"), open_memory(person="../rui")
    without_ana = owner.backups.create()
    say(ana, "first of Ana's")
    say(rui, "first of Rui's")
    whole, ruis = owner.backups.create(), rui.backups.create()
    say(ana, "second of Ana's")
    say(rui, "second of Rui's")

    assert [(s.id, s.bytes) for s in ana.backups.list()] == [(whole.id, None)]
    for other in (ruis.id, without_ana.id, f"../backups/{whole.id}", "", "*"):
        with pytest.raises(NotFoundError):
            ana.backups.restore(other)
    before = ana.backups.restore(whole.id)

    assert (len(said(ana)), len(said(rui))) == (1, 2)
    assert b"Rui" not in b"".join(entries(path_of(home, before)).values())
    owner.backups.restore(ruis.id)
    assert (len(said(ana)), len(said(rui))) == (1, 1)


def test_forgotten_things_do_not_return(open_memory, clock):
    memory = open_memory(dreaming(minScore=0, minRecallCount=1, minUniqueQueries=1))
    too_early = memory.backups.create()
    say(memory, "My locker code is Zanzibar 4417.")
    say(memory, "We picked the Hotel Miradouro.")
    memory.note("My therapist is Dr. Okafor in Ghent.")
    memory.note("The plumber is called Duarte.")
    memory.search("Who is my therapist?")
    assert memory.promote(apply=True)
    snapshot = memory.backups.create()

    assert forget(memory, "locker code Zanzibar").snapshots == [snapshot.id]
    assert forget(memory, "therapist Okafor").snapshots == [snapshot.id]
    memory.backups.restore(too_early.id)  # which has no tombstones of its own
    memory.backups.restore(snapshot.id)

    assert said(memory) == ["We picked the Hotel Miradouro."]
    assert "Duarte" in found(memory, "plumber")
    afterwards = entries(path_of(memory.space.home, memory.backups.create()))
    assert not any(b"Okafor" in data or b"Zanzibar" in data for data in afterwards.values())


def test_what_was_said_again_stays_until_it_is_forgotten_again(memory):
    memory.note("My locker code is Zanzibar.")
    forget(memory, "locker code")
    name = memory.note("My locker code is Zanzibar.")
    snapshot = memory.backups.create()
    memory.write(name, "")

    memory.backups.restore(snapshot.id)
    assert "Zanzibar" in memory.read(name)

    forget(memory, "locker code")
    memory.backups.restore(snapshot.id)
    assert "Zanzibar" not in memory.read(name)


def test_an_erased_space_does_not_return(open_memory):
    owner, ana = open_memory(), open_memory(person="ana")
    say(ana, "My locker code is Zanzibar.")
    ana.remember("This line is deleted before the erasure.")
    snapshot = owner.backups.create()
    ana.write("MEMORY.md", "")

    assert ana.erase().snapshots == [snapshot.id]
    owner.backups.restore(snapshot.id)

    assert (said(ana), ana.files()) == ([], [])


def test_an_incognito_conversation_stays_so(memory):
    snapshot = memory.backups.create()
    memory.command("/incognito on", "monday")
    memory.backups.restore(snapshot.id)
    say(memory, "This is off the record.")
    assert said(memory) == []


def test_nothing_recorded_during_a_restore_is_lost(memory):
    snapshot = memory.backups.create()
    texts = [f"message {number}" for number in range(60)]
    talker = threading.Thread(target=lambda: [say(memory, text) for text in texts])
    talker.start()
    before = memory.backups.restore(snapshot.id)
    talker.join()

    later = said(memory)
    memory.backups.restore(before.id)
    assert said(memory) + later == texts


def test_no_note_written_during_a_restore_is_lost(memory):
    memory.remember("Line 0.")
    snapshot = memory.backups.create()
    writer = threading.Thread(target=lambda: [memory.remember(f"Line {n}.") for n in range(1, 60)])
    writer.start()
    before = memory.backups.restore(snapshot.id)
    writer.join()

    later = memory.read("MEMORY.md")
    memory.backups.restore(before.id)
    both = memory.read("MEMORY.md") + later
    assert [number for number in range(60) if f"Line {number}." not in both] == []


def test_a_snapshot_is_deleted_by_whose_it_is(open_local):
    owner, ana, rui = open_local(), open_local(person="ana"), open_local(person="rui")
    say(ana, "Hello.")
    whole, anas, ruis = owner.backups.create(), ana.backups.create(), rui.backups.create()
    with pytest.raises(InputError, match="only the owner"):
        ana.backups.delete(whole.id)
    with pytest.raises(NotFoundError):
        ana.backups.delete(ruis.id)
    ana.backups.delete(anas.id)
    owner.backups.delete(whole.id)
    assert (ana.backups.list(), rui.backups.list()) == ([], [ruis])


def test_a_snapshot_of_one_space_restores_no_other_wherever_it_lies(open_local, home):
    owner, ana = open_local(), open_local(person="ana")
    say(owner, "Mine.")
    snapshot = ana.backups.create()
    say(ana, "Later.")
    path_of(home, snapshot).rename(home / "backups" / f"{snapshot.id}.zip")
    owner.backups.restore(snapshot.id)
    assert (said(owner), said(ana)) == (["Mine."], [])


def test_a_snapshot_made_while_the_settings_were_broken_still_restores(local, home):
    say(local, "First.")
    (home / "oneira.json").write_text("{ session: ")
    snapshot = local.backups.create()
    with pytest.raises(InputError, match="mend the settings"):
        local.backups.restore(snapshot.id)
    (home / "oneira.json").write_text("{ /* mended */ }")
    say(local, "Later.")
    local.backups.restore(snapshot.id)
    assert said(local) == ["First."]
    assert "mended" in (home / "oneira.json").read_text()


def test_daily_snapshots_are_made_once_and_thinned(open_memory, clock):
    memory = open_memory({"oneira": {"backups": {"keep": 2}}})
    by_hand = memory.backups.create()
    for _ in range(8):
        backups.daily(memory.space)
        clock.advance(hours=12)
    backups.daily(open_memory({"oneira": {"backups": {"daily": False}}}).space)

    *days, oldest = memory.backups.list()
    assert [(s.reason, s.at.day) for s in days] == [("daily", 7), ("daily", 6)]
    assert oldest == by_hand


def test_a_snapshot_rebuilds_a_lost_home_on_either_database(local, home, tmp_path, database):
    own = {"baseUrl": "http://127.0.0.1:1", "apiKey": KEY}
    settings = {"models": {"providers": {"own": own}}, "agents": {"defaults": {"workspace": "w"}}}
    (home / "oneira.json").write_text(json.dumps(settings))
    (home / "projects").mkdir()
    (home / "projects" / "shop").write_text("/code/shop\n")
    say(local.sibling("work", "ana"), "We picked the Hotel Miradouro.")
    local.remember("I am allergic to peanuts.")
    snapshot = local.backups.create()
    new = tmp_path / "new"
    (new / "backups").mkdir(parents=True)
    (new / "oneira.json").write_text(json.dumps(database))
    path_of(home, snapshot).rename(new / "backups" / f"{snapshot.id}.zip")

    with Memory(new, schedule=False) as memory:
        memory.backups.restore(snapshot.id)
        assert "Miradouro" in found(memory.sibling("work", "ana"), "Which hotel?")
        assert "peanuts" in memory.read("MEMORY.md")
        restored = memory.space.view().settings
    assert restored.oneira.database == database.get("oneira", {}).get("database")
    assert restored.models.providers["own"].api_key is None
    assert (new / "projects" / "shop").read_text() == "/code/shop\n"


def test_a_read_only_file_stops_a_restore_before_anything_changes(local):
    local.remember("First.")
    snapshot = local.backups.create()
    local.remember("Second.")
    say(local, "Later.")
    (local.workspace / "MEMORY.md").chmod(0o400)
    with pytest.raises(StoreError, match=r"MEMORY\.md is read-only"):
        local.backups.restore(snapshot.id)
    assert said(local) == ["Later."]


def test_the_commands(oneira, local):
    local.remember("First.")
    made = json.loads(oneira("backup", "create", "--json").stdout)
    local.remember("Second.")
    assert made["id"] in oneira("backup", "list").stdout
    assert "To undo this" in oneira("backup", "restore", made["id"]).stdout
    assert "Second" not in local.read("MEMORY.md")
    oneira("backup", "delete", made["id"])
    assert "there is no snapshot" in oneira("backup", "restore", made["id"], check=False).stderr
