"""What a snapshot's file may hold, and what a restore does with one that holds more."""

import json
import shutil
import zipfile
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_backups import KEY, entries, path_of, said, say

from oneira.backups import keys
from oneira.errors import InputError
from oneira.redaction import redact

PEM = "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n\n-----END PRIVATE KEY-----"


def repack(path, change):
    files = entries(path)
    manifest = json.loads(files["manifest.json"])
    change(files, manifest)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (files | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


def test_a_snapshot_has_no_secret_and_a_restore_destroys_none(open_local, home):
    settings = home / "oneira.json"
    settings.write_text(
        f"""{{ // mine
          models: {{ providers: {{ own: {{ baseUrl: "http://127.0.0.1:1", apiKey: "{KEY}" }} }} }},
          gateway: {{ auth: {{ token: 'hunter two' }} }}, session: {{ dmScope: "main" }} }}"""
    )
    memory = open_local()
    notes = memory.workspace / "MEMORY.md"
    notes.write_bytes(f"- before\r\n- key: {KEY}\r\n{PEM}\r\n- after\r\n".encode())
    first = notes.read_bytes()
    snapshot = memory.backups.create()
    notes.write_bytes(first.replace(b"before", b"changed"))
    (memory.workspace / "USER.md").write_text(f"- new\n- other key: {KEY}9\n")
    edited = settings.read_text().replace('"main"', '"per-peer"').replace("hunter", "hunted")
    settings.write_text(edited.replace(":1", ":2").replace("mine", f"was {KEY}7"))

    before = memory.backups.restore(snapshot.id)

    assert notes.read_bytes() == first
    assert memory.read("USER.md") == f"- other key: {KEY}9\n"
    now = memory.space.view().settings
    assert (now.session.dm_scope, now.gateway.auth.token) == ("main", "hunted two")
    assert now.models.providers["own"].api_key == KEY
    assert now.models.providers["own"].base_url == "http://127.0.0.1:2"
    assert "// mine" in settings.read_text() and f"{KEY}7" in settings.read_text()
    for made in (snapshot, before):
        for data in entries(path_of(home, made)).values():
            assert not any(secret in data.decode() for secret in (KEY, "MIIEvQ", "hunte"))
        assert path_of(home, made).stat().st_mode & 0o077 == 0


LINES = st.lists(st.sampled_from(["- a", "", "- b\r", f"k {KEY}", f"k {KEY}2", PEM, f"x {PEM} y"]))


@given(LINES.map("\n".join), LINES.map("\n".join))
def test_no_key_of_a_live_file_is_lost(old, live):
    assert keys.revealed(keys.hidden(live.encode()), live.encode()) == live.encode()
    restored = keys.revealed(keys.hidden(old.encode()), live.encode()).decode()
    assert redact(restored).startswith(redact(old).rstrip("\n"))
    assert [restored.count(s) for s in (KEY, PEM)] == [live.count(s) for s in (KEY, PEM)]


def test_a_secret_cannot_hide_in_utf16(local, home):
    note = local.workspace / "memory" / "notepad.md"
    note.write_text(f"- key: {KEY}", "utf-16")
    snapshot = local.backups.create()
    local.backups.restore(snapshot.id)
    assert KEY in note.read_text("utf-16")
    assert KEY.encode() not in b"".join(entries(path_of(home, snapshot)).values()).replace(
        b"\0", b""
    )


def test_a_link_neither_copies_nor_overwrites_another_space(open_local, home):
    ana, rui = open_local(person="ana"), open_local(person="rui")
    name = "memory/trip/day.md"
    ana.write(name, "- Ana's trip.\n")
    rui.write(name, "- Rui's trip.\n")
    snapshot = ana.backups.create()
    trip = ana.workspace / "memory" / "trip"
    shutil.rmtree(trip)
    trip.symlink_to(rui.workspace / "memory" / "trip")
    (trip.parent / "link.md").symlink_to(rui.workspace / name)

    assert b"Rui" not in b"".join(entries(path_of(home, ana.backups.create())).values())
    with pytest.raises(InputError, match="leads out of its folder"):
        ana.backups.restore(snapshot.id)
    assert rui.read(name) == "- Rui's trip.\n"


def test_links_odd_bytes_and_other_files_survive(local, tmp_path):
    real = tmp_path / "dotfiles.md"
    real.write_text("- first\n")
    (local.workspace / "MEMORY.md").symlink_to(real)
    (local.workspace / "memory" / "latin.md").write_bytes(b"- caf\xe9\n")
    (local.workspace / "memory" / "out.md").symlink_to(real)
    snapshot = local.backups.create()
    real.write_text("- second\n")
    (local.workspace / "memory" / "latin.md").unlink()
    (local.workspace / "SOUL.md").write_text("not memory's")

    local.backups.restore(snapshot.id)

    assert (local.workspace / "MEMORY.md").is_symlink() and real.read_text() == "- first\n"
    assert (local.workspace / "memory" / "latin.md").read_bytes() == b"- caf\xe9\n"
    assert (local.workspace / "memory" / "out.md").is_symlink()
    assert (local.workspace / "SOUL.md").exists()


def _edited(files, manifest):
    name = next(name for name in files if name.endswith("MEMORY.md"))
    files[name] = b"- something else\n"


def _incomplete(files, manifest):
    del files[next(name for name in files if name.endswith("rows.json"))]


def _with_odd_rows(files, manifest):
    name = next(name for name in files if name.endswith("rows.json"))
    files[name] = json.dumps({"rows": {"messages": [{"text": "Hello."}]}}).encode()
    manifest["spaces"][0]["rows"] = sha256(files[name]).hexdigest()


def _outside_the_space(files, manifest):
    name = next(name for name in files if name.endswith("MEMORY.md"))
    files[name.replace("MEMORY.md", "memory/../../out.md")] = files[name]
    listed = manifest["spaces"][0]["files"]
    listed["memory/../../out.md"] = listed["MEMORY.md"]


def _outside_the_home(files, manifest):
    files["home/projects/../out.md"] = files[next(n for n in files if n.endswith("MEMORY.md"))]
    manifest["home"]["projects/../out.md"] = manifest["spaces"][0]["files"]["MEMORY.md"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "damaged"),
        (_edited, "does not match its checksum"),
        (_incomplete, "damaged"),
        (_with_odd_rows, "damaged"),
        (lambda files, manifest: manifest.update(format=99), "newer oneira"),
        (_outside_the_space, "not a workspace file"),
        (_outside_the_home, "no file of a home"),
    ],
)
def test_a_bad_snapshot_is_refused_and_nothing_changes(local, home, tmp_path, change, message):
    local.remember("First.")
    snapshot = local.backups.create()
    say(local, "Later.")
    path = path_of(home, snapshot)
    repack(path, change) if change else path.write_bytes(path.read_bytes()[:-40])

    with pytest.raises(InputError, match=message):
        local.backups.restore(snapshot.id)

    assert said(local) == ["Later."]
    assert [listed.id for listed in local.backups.list()] == [snapshot.id]
    assert not list(tmp_path.rglob("out.md"))
