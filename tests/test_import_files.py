"""Files as people save them, damaged ones, and ones past the limits."""

import json
import random
import re
import shutil
import tracemalloc

import pytest
from histories import chatgpt, claude, coding, line, save, texts, zipped

from oneira.errors import InputError, NotFoundError
from oneira.importers import import_path, records

LINES = [line("Café ☕ 😀"), line("Second")]
AS_LINES = "\n".join(json.dumps(item, ensure_ascii=False) for item in LINES)


@pytest.mark.parametrize("name", ["log.jsonl", "LOG.JSON", "log.txt"])
@pytest.mark.parametrize(
    "data",
    [
        AS_LINES.encode("utf-8-sig"),
        AS_LINES.encode("utf-16"),
        f"\n{AS_LINES}\n\n".replace("\n", "\r\n").encode(),
        AS_LINES.replace("é", "e\u0301").encode(),
        json.dumps(LINES, indent=2).encode("utf-8-sig"),
    ],
    ids=["bom", "utf-16", "crlf", "decomposed", "array"],
)
def test_every_way_of_saving_gives_the_same(local, tmp_path, name, data):
    (tmp_path / name).write_bytes(data)

    assert import_path(local, tmp_path / name).refused == 0
    assert texts(local, "monday") == ["Café ☕ 😀", "Second"]


def test_a_conversation_is_one_however_its_accent_is_saved(local, tmp_path):
    lines = [line("One", session="café"), line("Two", session="cafe\u0301")]
    import_path(local, save(tmp_path / "log.jsonl", lines))

    assert texts(local, "café") == ["One", "Two"]


@pytest.mark.parametrize("chunk", range(1, 14, 3))
def test_half_an_emoji_does_not_stop_an_export(local, tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(records, "_CHUNK", chunk)
    import_path(local, save(tmp_path / "a.json", [line("\udc00 😀 \ud83dé \\udc00")]))

    assert texts(local, "monday") == ["\ufffd 😀 \ufffdé \\udc00"]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.json", b'[{"mapping": {', "cut short"),
        ("a.jsonl", b'{"text": "caf\xe9"}', "UTF-8"),
        ("a.zip", b"PK\3\4 and no more", "not a zip"),
        ("a.json", b"[" * 1_000_000, "nested deeper"),
        ("a.jsonl", b'{"a":' * 100_000, "nested deeper"),
        ("a.json", b"[[" + b"0," * 2_100_000, "JSON values"),
        ("a.json", b'["' + b"a" * 65_000_000, "characters"),
        ("a.jsonl", b"a" * 65_000_000, "characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_unreadable_file_is_named_and_the_rest_go_on(local, tmp_path, name, data, cause):
    save(tmp_path / "in/b.jsonl", LINES)
    (tmp_path / "in" / name).write_bytes(data)
    report = import_path(local, tmp_path / "in")
    (tmp_path / "in" / name).unlink()

    assert report.messages == 2
    [problem] = report.problems
    assert name in problem and cause in problem


def test_a_zip_bomb_is_refused_unopened(local, tmp_path):
    with pytest.raises(InputError, match="200 times its size"):
        import_path(local, zipped(tmp_path / "a.zip", {"a.json": b" " * 51_000_000}))


def test_json_that_was_attached_is_no_history(local, tmp_path):
    files = {
        "conversations.json": [chatgpt(("user", "Look at this"))],
        "file-Ab3dEf6hIj9kLm2nOp5qRs-chats.json": LINES,
        "user-1/file_00000000a1b2c3d4e5f6a7b8c9d0e1f2-broken.json": "{",
        "s1/tool-results/1.json": LINES,
    }
    export = zipped(tmp_path / "export.zip", files)
    shutil.unpack_archive(export, tmp_path / "unpacked")
    for path in (export, tmp_path / "unpacked"):
        report = import_path(local, path)
        assert (report.messages + report.known, report.refused) == (1, 0)
        assert report.left_out == {"attachments and other files": 3}


def test_no_name_in_an_archive_leads_out_of_the_space(local, home, tmp_path):
    names = ["../a", "../../a", str(tmp_path / "a"), "..\\..\\a", "C:/a", "x/../../../a", ".."]
    files = {
        f"{name}.json": [
            line("Plain", session=name.replace(":", "")),
            chatgpt(("user", "Chat"), name=name),
            coding("user", "Code", cwd=f"/code/{name}", sessionId=name),
            coding("user", "Long", cwd="/code/" + "x" * 300, sessionId="long"),
        ]
        for name in names
    }
    export = zipped(tmp_path / "in.zip", files | {"../MEMORY.md": "- Planted"})
    report = import_path(local, export)
    for agent in report.agents:
        local.sibling(agent).note("A note")

    assert (report.messages, report.refused) == (3 * len(names) + 1, 0)
    assert set(tmp_path.iterdir()) == {home, export}
    assert not [*tmp_path.parent.glob("a*"), *home.rglob("a.json"), *home.rglob("MEMORY.md")]


def test_a_path_with_no_history_is_an_error(local, tmp_path):
    with pytest.raises(NotFoundError):
        import_path(local, tmp_path / "missing")
    with pytest.raises(InputError, match="holds no conversations"):
        import_path(local, save(tmp_path / "a.json", [{"name": "x"}]))


def test_only_one_conversation_is_in_memory_at_a_time(tmp_path):
    chats = [chatgpt(("user", "word " * 20_000), name=f"c{number}") for number in range(300)]
    with save(tmp_path / "a.json", chats).open("rb") as stream:
        tracemalloc.start()
        count = sum(1 for _ in records.records(stream, "a.json"))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()

    assert count == 300
    assert peak < (tmp_path / "a.json").stat().st_size / 5


ODD = [None, True, -1, 1e300, 10**30, "", "\0", "\ud800", "a:b", "../..", "x" * 2000, [], [[]], {}]


def mangled(value, chance):
    if chance.random() < 0.04:
        return chance.choice(ODD)
    if isinstance(value, dict):
        return {key: mangled(item, chance) for key, item in value.items() if chance.random() > 0.02}
    return [mangled(item, chance) for item in value] if isinstance(value, list) else value


def test_no_damage_crashes_an_import(local, tmp_path):
    chance, stored, refused = random.Random(7), 0, 0
    whole = [
        chatgpt(("user", "One"), ("assistant", ["Two", {"text": "Three"}])),
        claude({"sender": "human", "content": [{"type": "text", "text": "Four"}]}),
        coding("user", [{"type": "text", "text": "Five"}], promptId="p", origin={"kind": "human"}),
        line("Six", id="m", speaker="Ana"),
    ]
    for _ in range(400):
        items = [mangled(item, chance) for item in whole]
        path = tmp_path / chance.choice(["a.json", "a.jsonl", "a.zip"])
        zipped(path, {"a.json": items}) if path.suffix == ".zip" else save(path, items)
        data = bytearray(path.read_bytes())
        for _ in range(chance.choice([0, 0, 1, 5])):
            data[chance.randrange(len(data))] = chance.randrange(256)
        path.write_bytes(data)
        try:
            report = import_path(local, path)
            stored, refused = stored + report.messages, refused + report.refused
            assert all(
                re.match(r"conversation '.*': \w|.*/a\.\w+.*: \w", p) for p in report.problems
            )
        except InputError as error:
            assert path.name in str(error)
            refused += 1

    assert stored > 6 and refused > 100
