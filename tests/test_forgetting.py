import json
from zipfile import ZipFile

import pytest
from test_dreaming import DENTIST, GARAGE, ask, promoted

from oneira import Message
from oneira.errors import InputError, NotFoundError
from oneira.forgetting import without
from oneira.store.tables import metadata, vectors


def traces(memory, word):
    """The files of the home and the tables that hold `word`, in any case."""
    memory.sync()
    space = memory.space
    files = {path.name: path.read_bytes() for path in space.home.rglob("*") if path.is_file()}
    files |= {t.name: repr(space.rows.select(t)).encode() for t in metadata.sorted_tables}
    return [name for name, data in files.items() if word.lower().encode() in data.lower()]


def first(memory, query, source=None):
    return next(h for h in memory.search(query, track=False) if source in (None, h.source))


@pytest.mark.parametrize("source", ["monday", "MEMORY.md"])
def test_a_promoted_fact_is_forgotten_down_to_the_last_byte(memory, clock, source):
    said = [
        Message("user", DENTIST, clock.now, id="1"),
        Message("assistant", "Noted: Okafor.", clock.now, id="2"),
        Message("user", GARAGE, clock.now, id="3"),
    ]
    memory.recall(DENTIST, "monday")
    memory.record("monday", said)
    ask(memory, DENTIST, GARAGE)
    memory.recall("Who is my dentist?", "friday")
    assert len(memory.promote(apply=True)) == 2
    assert len(traces(memory, "Okafor")) >= 3
    before = len(memory.space.rows.select(vectors))

    with memory.space.view().reading() as (index, _):
        target = next(p for p in index.passages if (p.source, p.text) == (source, DENTIST))

    gone = memory.forget(target.id)
    assert (gone.messages, gone.notes, gone.promoted, gone.remaining) == (2, 0, 1, [])
    assert traces(memory, "Okafor") == []
    assert len(memory.space.rows.select(vectors)) == before - 2
    assert GARAGE in memory.read("MEMORY.md") and GARAGE in memory.read("DREAMS.md")

    assert memory.record("monday", said) == 0
    assert memory.record("imported", [Message("user", DENTIST, clock.now)]) == 0
    clock.advance(days=1)
    assert memory.record("tuesday", [Message("user", DENTIST)]) == 1
    ask(memory, DENTIST)
    assert [candidate.text for candidate in memory.promote()] == [DENTIST]


def test_only_the_item_and_its_copies_leave_a_note(local):
    file = local.workspace / "memory/2027-01-02.md"
    item = "* The safe word is\r\n  zanzibar.\r\n"
    rest = "* Tea  at five \r\n\r\n", "\r\nThe end"
    data = f"\ufeff{item}{rest[0]}{item}{rest[1]}".encode()
    file.write_bytes(data)
    gone = local.forget(first(local, "safe word").id)
    assert gone.notes == 2
    assert file.read_bytes() == f"\ufeff{''.join(rest)}".encode()
    assert traces(local, "zanzibar") == []
    assert without("memory/imported/2027-01-02.md", data, set(gone.marks)) == file.read_bytes()


def test_a_long_message_goes_whole_and_an_unrelated_reply_stays(local):
    long = f"{'The orchard has many old apple trees. ' * 30}{GARAGE}"
    local.record("monday", [Message("user", long), Message("assistant", "Anything else?")])
    local.forget(first(local, "garage door code").id)
    assert [message.text for message in local.transcript("monday")] == ["Anything else?"]
    assert traces(local, "orchard") == []


def test_near_duplicates_and_later_echoes_are_listed_and_kept(local):
    name = local.note(GARAGE)
    others = [
        "The code for the garage door is 4471.",
        "You said that 4471 is the garage door code.",
    ]
    local.record("monday", [Message("user", others[0]), Message("user", DENTIST)])
    local.record("friday", [Message("assistant", others[1])])
    with local.space.view().reading() as (index, _):
        target = index.passages[index.rows_of((True, name))[0]]
    assert sorted(hit.text for hit in local.forget(target.id).remaining) == others
    assert len(local.transcript("monday")) == 2


def test_an_entry_goes_even_when_edited_or_only_left_in_the_diary(local):
    found = {candidate.text: candidate.id for candidate in promoted(local, DENTIST, GARAGE)}
    local.dreams.reject(found[GARAGE])
    local.write("MEMORY.md", local.read("MEMORY.md").replace("Street.", "Street, upstairs."))
    local.forget(found[GARAGE])
    assert "upstairs" in local.read("MEMORY.md")
    local.forget(found[DENTIST])
    assert traces(local, "garage") == traces(local, "Okafor") == []


def test_a_conversation_is_forgotten_with_what_was_promoted_from_it(memory):
    memory.record("monday", [Message("user", DENTIST), Message("assistant", "Mind the quokka.")])
    memory.record("friday", [Message("user", GARAGE)])
    ask(memory, DENTIST, GARAGE)
    memory.promote(apply=True)
    gone = memory.forget_conversation("monday")
    assert (gone.messages, gone.promoted) == (2, 1)
    assert traces(memory, "Okafor") == traces(memory, "quokka") == []
    assert GARAGE in memory.read("MEMORY.md")
    with pytest.raises(NotFoundError, match="monday"):
        memory.forget_conversation("monday")


def test_one_person_is_erased_and_another_is_not(open_memory, clock):
    ann, ben = open_memory(person="ann"), open_memory(person="ben")
    said = [Message("user", "I keep a quokka.", clock.now)]
    ann.record("monday", said)
    promoted(ann, DENTIST)
    promoted(ben, GARAGE)
    with pytest.raises(NotFoundError):
        ben.forget(first(ann, "quokka").id)
    ann.recall("Do I keep a quokka?", "friday")
    gone = ann.erase()
    assert (gone.messages, gone.notes, gone.promoted) == (1, 1, 1)
    assert traces(ann, "Okafor") == traces(ann, "quokka") == []
    assert ann.record("monday", said) == 0
    assert GARAGE in ben.read("MEMORY.md")
    assert len(promoted(ann, GARAGE)) == 1


def test_erasing_a_configured_workspace_takes_only_memorys_files(open_local, tmp_path):
    folder = tmp_path / "project"
    memory = open_local({"agents": {"defaults": {"workspace": str(folder)}}})
    promoted(memory, DENTIST)
    for name in ("AGENTS.md", "memory/photo.jpg"):
        (folder / name).write_text("not memory")
    memory.erase()
    assert {p.name for p in folder.rglob("*") if p.is_file()} == {"AGENTS.md", "photo.jpg"}


def test_an_export_holds_the_whole_space_and_overwrites_nothing(open_memory, tmp_path):
    memory = open_memory()
    open_memory(person="ann").note("Ann keeps a quokka.")
    memory.record("monday", [Message("user", GARAGE)])
    promoted(memory, DENTIST)
    folder = memory.export(tmp_path / "out")
    with ZipFile(memory.export(tmp_path / "out.zip")) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert all((folder / name).read_text() == text for name, text in files.items())
    assert DENTIST in files["MEMORY.md"] and DENTIST in files["memory/2027-01-04.md"]
    assert json.loads(files["conversations.jsonl"])["text"] == GARAGE
    assert "quokka" not in str(files)
    with pytest.raises(InputError, match="exists already"):
        memory.export(folder)


def test_a_message_that_was_stored_under_two_ids_goes_whole(memory):
    for id in "ab":
        memory.record("monday", [Message("user", "The safe opens with 731942.", id=id)])
    memory.record("tuesday", [Message("assistant", "No problem, 731942 stays between us.")])
    forgotten = memory.forget(memory.search("what opens the safe")[0].id)
    assert memory.transcript("monday") == []
    assert [hit.source for hit in forgotten.remaining] == ["tuesday"]


def test_of_lines_without_bullets_only_the_one_goes(memory):
    lines = ["My dentist is Dr. Rao\n", "The alarm code is 4471\n", "Mum lives in Cork\n"]
    memory.write("MEMORY.md", "".join(lines))
    memory.forget(memory.search("alarm code")[0].id)
    assert memory.read("MEMORY.md") == lines[0] + lines[2]


def test_a_forgotten_item_leaves_the_entry_that_was_promoted_from_below_it(memory):
    memory.write("memory/2027-01-02.md", "- My alarm word is zebra\n  - The landlord is Mr Holt.\n")
    parent, child = memory.get("memory/2027-01-02.md")
    memory.dreams.approve(child.id)
    memory.forget(parent.id)
    assert "zebra" not in memory.read("MEMORY.md") + memory.read("DREAMS.md")


def test_a_conversation_that_was_only_recalled_for_is_forgotten_too(memory):
    memory.recall("Is my rash serious?", "worry")
    memory.forget_conversation("worry")
    assert memory.recalls() == []


def test_links_stop_neither_an_export_nor_an_erasure(local, tmp_path):
    outside, linked = tmp_path / "outside.md", tmp_path / "linked.md"
    for path in (outside, linked):
        path.write_text("- I keep bees.\n")
    (local.workspace / "memory/out.md").symlink_to(outside)
    (local.workspace / "MEMORY.md").symlink_to(linked)
    assert "bees" in (local.export(tmp_path / "export") / "MEMORY.md").read_text()
    local.erase()
    assert (local.files(), linked.read_text(), outside.read_text()) == ([], "", "- I keep bees.\n")
