import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from conftest import dreaming
from test_dreaming import DENTIST, GARAGE, LEDGER, ask

from oneira.dreaming import scheduler


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def cycle_times(memory, clock, hours):
    """With a recall every half hour, when cycles run."""
    memory.note(GARAGE)
    for _ in range(hours * 2):
        memory.search("garage code")
        clock.advance(minutes=30)
        memory.dream()
    return [f"{cycle.at.astimezone(UTC):%d %H:%M}" for cycle in reversed(memory.dreams.cycles())]


@pytest.mark.parametrize(
    ("config", "times"),
    [
        ({}, []),
        ({"mode": "off", "enabled": True, "frequency": "0 * * * *"}, []),
        ({"enabled": True}, ["05 03:00"]),
        ({"mode": "rem"}, ["04 12:00", "04 18:00", "05 00:00", "05 06:00"]),
        ({"mode": "deep"}, ["04 12:00", "05 00:00"]),
        ({"mode": "core", "timezone": "Asia/Tokyo"}, ["04 18:00"]),
        ({"mode": "core", "frequency": "30 22 * * *"}, ["04 22:30"]),
    ],
)
def test_each_mode_keeps_its_times(open_local, clock, config, times):
    assert cycle_times(open_local(dreaming(**config)), clock, 21) == times


@pytest.mark.parametrize("night", ["2027-03-27T23:00Z", "2027-10-30T23:00Z"])
def test_one_cycle_runs_on_the_night_that_the_clocks_change(open_local, clock, night):
    clock.now = datetime.fromisoformat(night)
    memory = open_local(dreaming(mode="core", frequency="30 2 * * *", timezone="Europe/Berlin"))
    assert len(cycle_times(memory, clock, 6)) == 1


def test_a_gap_is_caught_up_once_by_one_of_many(open_memory, clock):
    memories = [open_memory(dreaming(mode="core")) for _ in range(4)]
    memories[0].note(DENTIST)
    ask(memories[0], DENTIST)
    assert memories[0].dream() is None
    clock.advance(days=4)
    with ThreadPoolExecutor() as pool:
        assert sum(map(bool, pool.map(lambda memory: memory.dream(), memories))) == 1
    assert memories[0].read("MEMORY.md").count(DENTIST) == 1


def test_a_space_is_visited_only_after_new_recalls_and_then_on_time(open_local, clock):
    memory = open_local(dreaming(mode="core"))
    memory.note(DENTIST)
    ask(memory, DENTIST)
    clock.advance(days=1)
    assert memory.dream()
    clock.advance(days=7)
    assert memory.dream() is None
    memory.search("Who is my dentist?")
    assert memory.dream() is None
    assert memory.dreams.status().next_cycle == datetime(2027, 1, 13, 3, tzinfo=UTC)


def test_a_mode_change_takes_effect_at_once(local, home):
    assert local.dreams.status().next_cycle is None
    (home / "oneira.json").write_text(json.dumps(dreaming(mode="rem")))
    assert local.dreams.status().next_cycle == datetime(2027, 1, 4, 12, tzinfo=UTC)


def test_the_lock_goes_with_a_holder_that_is_killed(local, home):
    local.note(DENTIST)
    ask(local, DENTIST)
    local.sync()
    hold = (
        "import sys; from oneira import Memory; from oneira.dreaming.tracking import lock\n"
        "with lock(Memory(sys.argv[1]).space): print(flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen([sys.executable, "-c", hold, home], **pipes) as holder,
    ):
        holder.stdout.readline()
        cycle = pool.submit(local.promote, apply=True)
        with pytest.raises(TimeoutError):
            cycle.result(0.3)
        holder.kill()
        assert len(cycle.result(30)) == 1


def test_an_open_memory_serves_every_space_of_its_home(open_memory, clock, monkeypatch):
    visited = []
    monkeypatch.setattr(scheduler, "JOBS", [visited.append])
    monkeypatch.setattr(scheduler, "GRACE_S", 0)
    clock.now = datetime.now(UTC) - timedelta(days=2)
    ann = open_memory(person="ann")
    ann.note(DENTIST)
    ask(ann, DENTIST)
    ann.close()
    owner = open_memory(dreaming(mode="core"), clock=None)
    soon(lambda: owner.space in visited)
    assert DENTIST in ann.read("MEMORY.md")
    assert owner.read("MEMORY.md") == ""


def test_what_a_program_sets_for_one_person_holds_for_no_other(open_local, clock, monkeypatch):
    visited = []
    monkeypatch.setattr(scheduler, "JOBS", [visited.append])
    monkeypatch.setattr(scheduler, "GRACE_S", 0)
    clock.now = datetime.now(UTC) - timedelta(days=2)
    with open_local(person="ann") as ann:
        ann.note(DENTIST)
        ask(ann, DENTIST)
    ben = open_local(dreaming(mode="core"), person="ben", clock=None)
    soon(lambda: ben.space in visited)
    assert ann.read("MEMORY.md") == ""


def test_the_ledger_file_follows_by_itself(local):
    local.note(DENTIST)
    ask(local, DENTIST)
    soon((local.workspace / LEDGER).exists)
    assert DENTIST in local.read(LEDGER)
