"""Several processes on one database, and the move to PostgreSQL."""

import gc
import json
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event
from urllib.request import Request, urlopen

import pytest
from conftest import dreaming, free_port

from oneira import Memory, Message
from oneira.dreaming import tracking
from oneira.errors import ConfigError, OneiraError, StoreError
from oneira.search import catalog
from oneira.store import tokens

TOKEN = "a token for the tests"
HOTEL = "We picked the Hotel Miradouro for Lisbon."
EAGER = dreaming(mode="core", minScore=0, minRecallCount=1, minUniqueQueries=1)


@pytest.fixture
def python():
    """Starts programs, each of which prints a line once it is ready."""
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, *map(str, arguments)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command, **pipes))
            stack.callback(process.kill)
            assert process.stdout.readline()
            return process

        yield start


@pytest.fixture
def shared(postgres, home):
    """Ana's space, in a home on PostgreSQL."""
    settings = {"database": postgres.new_database(), "backups": {"daily": False}}
    (home / "oneira.json").write_text(json.dumps({"oneira": settings}))
    with Memory(home, person="ana") as memory:
        yield memory
    memory.space.rows.database.close()


def test_a_change_in_one_process_is_seen_by_the_next_call_on_another(
    python, memory, database, home, tmp_path
):
    elsewhere = tmp_path / "elsewhere" if database else home  # on PostgreSQL, no disk is shared
    settings, port = tmp_path / "settings.json", free_port()
    settings.write_text(json.dumps(database | {"gateway": {"auth": {"token": TOKEN}}}))
    python("-m", "oneira", "gateway", "--home", elsewhere, "--config", settings, "--port", port)
    ana = memory.sibling("main", "ana")

    def call(name, **body):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        data = json.dumps({"person": "ana"} | body).encode()
        with urlopen(Request(f"http://127.0.0.1:{port}/v1/{name}", data, headers)) as response:
            return json.load(response)

    def seen(query):
        here = {hit.text: hit.id for hit in ana.search(query)}
        assert here == {hit["text"]: hit["id"] for hit in call("search", query=query)}
        return here

    assert not seen("Miradouro")
    call("record", session="monday", messages=[{"role": "user", "text": HOTEL}])
    ana.remember("The plumber is called Duarte.")
    assert call("search", query="Miradouro plumber", person="rui") == []

    ana.forget(seen("Miradouro")[HOTEL])
    assert HOTEL not in seen("Miradouro")

    snapshot = ana.backups.create()
    ana.record("tuesday", [Message("user", "The ferry leaves from Cacilhas.")])
    assert "Cacilhas" in str(seen("Cacilhas"))
    ana.backups.restore(snapshot.id)
    assert "Cacilhas" not in str(seen("Cacilhas"))

    call("forget", id=seen("plumber")["The plumber is called Duarte."])
    assert not seen("plumber")


DREAMER = """
import json, sys
from datetime import UTC, datetime
from oneira import Memory

home, config = sys.argv[1], json.loads(sys.argv[2])
with Memory(home, config=config, clock=lambda: datetime(2027, 1, 6, tzinfo=UTC)) as memory:
    print("ready", flush=True)
    input()
    print(memory.dream() is not None)
"""


def test_exactly_one_process_dreams(python, open_memory, database, home):
    memory = open_memory(EAGER)
    memory.note("My dentist is Dr. Okafor in Ghent.")
    memory.search("Who is my dentist?")
    memory.sync()
    arguments = "-c", DREAMER, home, json.dumps(EAGER | database)
    dreamers = [python(*arguments) for _ in range(3)]

    for dreamer in dreamers:
        print(file=dreamer.stdin, flush=True)

    assert sorted(dreamer.stdout.read() for dreamer in dreamers) == ["False\n"] * 2 + ["True\n"]
    assert memory.read("MEMORY.md").count("Okafor") == len(memory.dreams.cycles()) == 1


HOLDER = """
import sys
from oneira import Memory

with Memory(sys.argv[1]).space.rows.database.lock("work"):
    print("held", flush=True)
    input()
"""


def test_a_lock_ends_with_its_holder_and_waiters_do_not_starve_other_work(python, shared, home):
    holder = python("-c", HOLDER, home)

    def work(number):
        with shared.space.rows.database.lock("work"):
            return shared.record("monday", [Message("user", f"Line {number}.")])

    with ThreadPoolExecutor(40) as pool:
        waiting = [pool.submit(work, number) for number in range(40)]
        time.sleep(0.3)
        meanwhile = shared.transcript("monday")
        holder.kill()
    assert meanwhile == []
    assert [future.result() for future in waiting] == [1] * 40


def test_writers_that_wait_do_not_starve_the_one_that_they_wait_for(shared):
    with ThreadPoolExecutor(40) as pool, shared.space.rows.change():
        lines = [[Message("user", f"Line {number}.")] for number in range(40)]
        waiting = [pool.submit(shared.record, "monday", line) for line in lines]
        time.sleep(0.5)
        with shared.space.rows.database.read() as connection:
            opened = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            assert connection.exec_driver_sql(opened).scalar() < 30
    assert [future.result() for future in waiting] == [1] * 40


@pytest.mark.parametrize("manner", ["fast", "immediate"])
def test_no_call_fails_once_a_restarted_server_is_back(shared, postgres, manner):
    shared.command("/verbose on", "monday")
    postgres.run("pg_ctl", "restart", "-m", manner, "-l", postgres.folder / "log")
    assert shared.record("monday", [Message("user", HOTEL)]) == 1


def test_the_first_call_after_a_crash_of_the_server_works(shared, postgres):
    shared.record("monday", [Message("user", HOTEL)])
    postgres.run("pg_ctl", "stop", "-m", "immediate")
    try:
        with pytest.raises(StoreError, match="the database refused"):
            shared.record("monday", [Message("user", "Is anyone there?")])
    finally:
        postgres.run("pg_ctl", "restart", "-l", postgres.folder / "log")
    assert [hit.text for hit in shared.search("Miradouro")] == [HOTEL]


@pytest.mark.parametrize("url", ["mysql://host/db", "postgresql://me:hunter2@host:port/db", "db"])
def test_a_wrong_url_is_named_without_its_password(home, url):
    with pytest.raises(ConfigError, match="must be a postgresql:// URL") as caught:
        Memory(home, config={"oneira": {"database": url}})
    assert "hunter2" not in str(caught.value)


def test_a_home_moves_to_postgresql(oneira, home, postgres, monkeypatch):
    (home / "oneira.json").write_text(f"// mine\n{json.dumps(EAGER)}")
    owner = Memory(home, schedule=False)
    ana = owner.sibling("work", "ana")
    ana.record("monday", [Message("user", HOTEL), Message("user", "My code is 4417.", id="1")])
    ana.forget(ana.search("code 4417")[0].id)
    owner.note("My dentist is Dr. Okafor in Ghent.")
    owner.search("Who is my dentist?")
    owner.promote(apply=True)
    secret, _ = tokens.create(ana.space.rows)
    files = {name: owner.read(name) for name in (*owner.files(), "DREAMS.md")}
    (ana.workspace / "USER.md").write_text(f"- My key is sk-proj-{'A1b2' * 8}\n")
    owner.close(), ana.close()
    monkeypatch.setenv("DATABASE_URL", postgres.new_database())

    moved = json.loads(oneira("database", "move", "${DATABASE_URL}", "--json").stdout)

    assert (moved["spaces"], moved["messages"], moved["files"]) == (2, 1, 4)
    assert (home / "oneira.json").read_text().startswith("// mine")
    for write in (lambda: ana.record("monday", [Message("user", "Late.")]), lambda: ana.note("A")):
        with pytest.raises(OneiraError, match="restart oneira"):
            write()
    with Memory(home, schedule=False) as owner:
        assert not owner.space.rows.database.is_local
        assert {name: owner.read(name) for name in files} == files
        assert owner.dreams.status().promoted == 1
        assert tokens.find(owner.space.rows.database, secret).person == "ana"
        ana = owner.sibling("work", "ana")
        assert ana.read("USER.md") == "- My key is [redacted]\n"
        assert ana.search("Which hotel?")[0].text == HOTEL
        assert ana.record("monday", [Message("user", "My code is 4417.", id="1")]) == 0


def test_only_the_latest_indexes_stay_in_memory(shared, monkeypatch, request):
    caught_up = Event()  # under load, the background falls behind
    request.addfinalizer(caught_up.set)
    for chores in (catalog._embedding, tracking._counts):
        chores.soon(caught_up.wait)
    monkeypatch.setattr(catalog, "MAX_CACHED_BYTES", 200_000)
    people, held = [shared.sibling("main", f"person-{n}") for n in range(40)], weakref.WeakSet()
    for number, person in enumerate(people):
        person.remember(f"My locker is number {number}.")
        person.search("locker")
        held.add(person.space.view().catalog)
    gc.collect()
    assert len(held) < 20
    assert people[0].search("locker")[0].text == "My locker is number 0."


def test_an_overloaded_process_answers_and_stops_counting(shared, monkeypatch):
    shared.note(HOTEL)
    for limit, counted in (0, 0), (tracking.MAX_BEHIND, 1):
        monkeypatch.setattr(tracking, "MAX_BEHIND", limit)
        assert shared.search("Which hotel did we pick?")[0].text == HOTEL
        assert shared.dreams.status().short_term == counted


def test_a_move_overwrites_nobody(oneira, shared, tmp_path):
    shared.remember("I keep bees.")
    url = shared.space.view().settings.oneira.database
    other = oneira("database", "move", url, "--home", tmp_path / "other", check=False)
    assert "already holds memories" in other.stderr
    assert "on PostgreSQL already" in oneira("database", "move", url, check=False).stderr
    assert "bees" in shared.read("MEMORY.md")
