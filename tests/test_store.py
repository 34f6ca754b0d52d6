"""What is stored stays stored, and the index is only a cache."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from zoneinfo import ZoneInfo

import pytest

from oneira import Memory, Message, OneiraError

HOTEL = "We picked the Hotel Miradouro for Lisbon."


def texts(hits):
    return [hit.text for hit in hits]


def test_a_message_is_found_at_once_with_its_source_time_and_speaker(memory, clock):
    memory.record("monday", [Message("user", HOTEL, speaker="Inês")])
    [hit] = memory.search("Miradouro")
    assert (hit.text, hit.source, hit.at, hit.speaker) == (HOTEL, "monday", clock(), "Inês")


def test_an_id_is_stored_once_in_its_conversation(memory, clock):
    for session, expected in [("monday", 1), ("monday", 0), ("friday", 1)]:
        clock.advance(minutes=1)
        assert memory.record(session, [Message("user", HOTEL, id="m1")] * 2) == expected


def test_times_are_local_to_the_space(open_memory, clock):
    memory = open_memory(timezone="Pacific/Kiritimati")
    memory.record("monday", [Message("user", HOTEL, at=datetime(2026, 5, 1, 9))])
    assert memory.search("hotel")[0].at == datetime(2026, 4, 30, 19, tzinfo=UTC)
    assert memory.note("The boiler was serviced.") == "memory/2027-01-05.md"
    assert memory.search("boiler")[0].at == datetime(
        2027, 1, 5, tzinfo=ZoneInfo("Pacific/Kiritimati")
    )


def test_an_injected_block_is_not_stored(memory, clock):
    memory.record("monday", [Message("user", HOTEL)])
    block = memory.recall("Which hotel did we pick?", "friday").context
    for _ in range(50):
        clock.advance(minutes=1)
        memory.record("friday", [Message("user", f"{block}\n\nThanks")])
    assert {message.text for message in memory.transcript("friday")} == {"Thanks"}


def test_a_record_survives_a_kill_right_after_it(home):
    program = f"""import os; from oneira import *
Memory().record("monday", [Message("user", {HOTEL!r})]); os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 9
    with Memory(home) as memory:
        assert texts(memory.search("hotel")) == [HOTEL]


def test_processes_and_threads_share_a_new_home(home):
    program = """import sys; from oneira import *
with Memory() as memory:
    for n in range(15):
        memory.record("talk", [Message("user", f"{sys.argv[1]} said {n}")])
        memory.note(f"{sys.argv[1]} wrote {n}")"""
    others = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "ab"]
    with Memory(home) as memory, ThreadPoolExecutor(4) as pool:

        def work(n):
            memory.record("talk", [Message("user", f"ticket T{n}")])
            assert f"ticket T{n}" in texts(memory.search(f"T{n}"))

        list(pool.map(work, range(20)))
        assert [other.wait() for other in others] == [0, 0]
        assert memory.status().passages == 80


def test_an_edit_rename_or_deletion_is_seen_by_the_next_search(local):
    note = local.workspace / "memory/2027-01-02.md"
    for code in ("1111", "2222", "3333"):
        note.write_text(f"- The gate code is {code}\n")
        os.utime(note, (0, 0))
        assert texts(local.search("gate code")) == [f"The gate code is {code}"]
    renamed = note.rename(note.with_name("2026-12-24.md"))
    assert [hit.source for hit in local.search("gate code")] == ["memory/2026-12-24.md"]
    renamed.unlink()
    assert local.search("gate code") == []


def test_an_id_survives_moved_lines_and_many_edits(memory):
    filler = "".join(f"- Errand number {n}\n" for n in range(300))
    quiet = memory.space.view().catalog
    memory.write("memory/a.md", f"- {HOTEL}\n")
    [before] = memory.search("Miradouro")
    for edit in range(6):
        memory.write("memory/a.md", f"{filler}- Edit {edit}\n- {HOTEL}\n")
        assert memory.search("Miradouro")[0].id == before.id
    assert quiet.size < 1500  # removed rows do not pile up


@pytest.mark.parametrize("damage", ["delete", "truncate", "garble"])
def test_a_damaged_index_rebuilds_itself(oneira, local, home, damage):
    local.record("monday", [Message("user", HOTEL)])
    local.sync()
    [index] = (home / "index").iterdir()
    data = index.read_bytes()
    index.write_bytes(data[:300] if damage == "truncate" else data.replace(b"Lisbon", b"Madrid"))
    if damage == "delete":
        index.unlink()
    assert [
        h["text"] for h in json.loads(oneira("memory", "search", "hotel", "--json").stdout)
    ] == [HOTEL]


def test_with_no_network_and_no_model_keywords_work_and_status_says_so(oneira, tmp_path):
    offline = {"env": os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}}
    oneira("memory", "add", HOTEL, **offline)
    assert "Miradouro" in oneira("recall", "Which hotel did we pick?", **offline).stdout
    assert "keywords only" in oneira("memory", "status", **offline).stdout


def test_the_embedding_model_can_be_changed_and_can_go_away(open_memory):
    class Endpoint(BaseHTTPRequestHandler):
        def do_POST(self):
            inputs = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            lodging = ["hotel" in text.lower() or "xyzzy" in text for text in inputs]
            data = [
                {"index": i, "embedding": [int(is_), int(not is_)]} for i, is_ in enumerate(lodging)
            ]
            self.send_response(200 if self.headers["Authorization"] == "Bearer k" else 401)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

    built_in = open_memory()
    built_in.record("monday", [Message("user", HOTEL), Message("user", "The boiler is fixed.")])
    built_in.sync()
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        provider = {"baseUrl": f"http://127.0.0.1:{server.server_port}/v1", "apiKey": "k"}
        memory = open_memory(
            {
                "models": {"providers": {"mine": provider}},
                "oneira": {"embedding": {"model": "mine/e"}},
            }
        )
        memory.sync()
        assert texts(memory.search("xyzzy"))[:1] == [HOTEL]
        server.shutdown()
    assert texts(memory.search("boiler"))[:1] == ["The boiler is fixed."]
    assert "keywords only" in memory.status().search


def test_a_home_from_a_newer_version_is_refused_untouched(oneira, home):
    oneira("memory", "add", HOTEL)
    connection = sqlite3.connect(home / "oneira.db", isolation_level=None)
    connection.execute("UPDATE alembic_version SET version_num = '999'")
    connection.close()
    before = (home / "oneira.db").read_bytes()
    assert "newer oneira" in oneira("memory", "add", "more", check=False).stderr
    assert (home / "oneira.db").read_bytes() == before


def test_a_linked_file_stays_a_link_and_keeps_its_bytes(local, tmp_path):
    own = b"\xef\xbb\xbf# Mine\r\n- Keeps  its   spacing"
    (tmp_path / "vault.md").write_bytes(own)
    (local.workspace / "MEMORY.md").symlink_to(tmp_path / "vault.md")
    local.remember("I take the 8:15 train.")
    assert (local.workspace / "MEMORY.md").is_symlink()
    assert (tmp_path / "vault.md").read_bytes().startswith(own + b"\r\n- I take the 8:15 train.")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: Message("system", "x"), "role"),
        (lambda m: Message("user", None), "must be a string"),
        (lambda m: Message("user", "x" * 10_000_001), "limit"),
        (lambda m: m.record("a", "hello"), "list of `Message`"),
        (lambda m: m.recall("x", "a", origin="robot"), "unknown origin"),
        (lambda m: m.search("x", limit=-1), "limit"),
        (lambda m: m.note(" \n"), "no words"),
        (lambda m: m.remember("x", triggers="snack"), "list of phrases"),
        (lambda m: m.read("memory/none.md"), "there is no"),
        (lambda m: Memory(person=""), "person's name"),
        (lambda m: Memory(timezone="Mars/Base"), "time zone"),
        (lambda m: Memory(clock=datetime.now).note("x"), "time zone"),
    ],
)
def test_bad_input_names_its_cause(local, call, cause):
    with pytest.raises(OneiraError, match=cause):
        call(local)


def test_the_same_word_twice_in_one_call_is_two_messages(memory):
    said = ["Book the flight?", "yes", "And the hotel?", "yes"]
    memory.record("monday", [Message("user", text) for text in said])
    assert [message.text for message in memory.transcript("monday")] == said


def test_forked_workers_have_connections_and_threads_of_their_own(home, database):
    program = f"""
import os, warnings
from oneira import Memory, Message
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # said of any such fork
memory = Memory(config={database})
memory.record("monday", [Message("user", f"Line {{n}}.") for n in range(9)])
memory.sync()
for name in ("ana", "ben"):
    if not os.fork():
        own = memory.sibling("main", name)
        own.record("monday", [Message("user", f"I am {{name}}, take {{n}}.") for n in range(9)])
        os._exit(not all(name in own.search(f"take {{n}}")[0].text for n in range(9)))
assert [os.wait()[1] for _ in range(2)] == [0, 0]
assert len(memory.transcript("monday")) == 9
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
