"""Kills at seeded random points, a full disk and read-only files.

ONEIRA_KILLS=200 pytest tests/test_crashes.py

A limit on the size of files stands in for the full disk, unless `--basetemp` is on a disk of under
100 MB. That one is filled.
"""

import json
import math
import os
import random
import shutil
import signal
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import pytest
import victim
from conftest import dreaming
from victim import Mishap, open_home

from oneira import Message
from oneira.errors import NotFoundError

KILLS = int(os.environ.get("ONEIRA_KILLS", "20"))
CASES = [(work, "sqlite") for work in victim.WORK]
CASES += [(work, "postgres") for work in victim.WORK if work not in ("move", "note")]
PARTS = ["oneira.db", "workspace", "workspace/MEMORY.md", "workspace/memory", "locks", "index"]
PARTS += ["oneira.json", "backups", "spaces"]
SECRET = "My therapist is Dr. Okafor in Ghent."
ENTRY = "I am allergic to peanuts."


class Trials:
    """Fresh copies of one small home, and what one piece of work has to leave in them."""

    def __init__(self, work, database, folder, request):
        self.work, self.folder, self.numbers = work, folder, count()
        self.postgres = request.getfixturevalue("postgres")
        self.is_local = database == "sqlite"
        home, argument = self.prepare()
        self.before = state(home)
        outcome = victim.run(home, work, argument, Mishap())
        self.effects, self.after = outcome.effects, state(home)
        assert self.effects, outcome
        assert (self.after == self.before) == (work in ("index", "snapshot", "move"))

    def prepare(self):
        home = self.folder / str(next(self.numbers))
        home.mkdir()
        settings = dreaming(minScore=0, minRecallCount=1, minUniqueQueries=1) | {"oneira": {}}
        if self.work != "index":  # the model takes longer to load than all the rest
            settings["oneira"]["embedding"] = {"model": "none"}
        if not self.is_local:
            settings["oneira"]["database"] = self.postgres.new_database()
        (home / "oneira.json").write_text(json.dumps(settings))
        with opened(home) as memory:
            memory.record("monday", [Message("user", "We picked the Hotel Miradouro.")])
            memory.sibling("main", "ana").remember("My bike is green.")
            memory.write("MEMORY.md", "# Mine\r\n\r\n* I keep bees.\r\n")
            memory.note(SECRET)
            memory.note("The plumber is called Duarte.")
            return home, self.argument(memory, settings)

    def argument(self, memory, settings):
        if self.work in ("promote", "forget", "erase"):
            hit, *_ = memory.search("therapist Okafor Ghent")
            assert memory.promote(apply=self.work != "promote")
            return hit.id
        if self.work == "index":
            memory.close()
            lines = "".join(f"- Shelf {number} holds jam.\n" for number in range(70))
            memory.space.view().workspace.edit("memory/jam.md", lambda old: lines.encode())
        if self.work == "import":
            said = {"role": "user", "at": "2026-05-01T10:00:00Z"}
            lines = (said | {"session": f"old{n % 4}", "text": f"Line {n}."} for n in range(20))
            path = memory.space.home.with_suffix(".jsonl")
            path.write_text("\n".join(map(json.dumps, lines)))
            return path
        if self.work == "restore":
            snapshot = memory.backups.create()
            memory.record("tuesday", [Message("user", "The ferry leaves from Cacilhas.")])
            memory.sibling("main", "ana").remember("My bike was stolen.")
            memory.write("MEMORY.md", "- Rewritten.\n")
            memory.write("memory/new.md", "- New.\n")
            changed = settings | {"session": {"dmScope": "per-peer"}}
            memory.space.settings_file.path.write_text(json.dumps(changed))
            return snapshot.id
        return self.postgres.new_database() if self.work == "move" else ENTRY

    def check(self, home, argument, outcome):
        now = state(home)
        assert set(outcome.acknowledged) <= set(now.get((None, "parcels"), ()))
        assert len(now.get((None, "parcels"), ())) % 2 == 0
        if outcome.effects is not None:
            assert now == self.after
        if self.work == "restore":
            assert now in (self.before, self.after)
        for key in {*self.before, *self.after, *now} - {(None, "parcels")}:
            assert now.get(key) in (self.before.get(key), self.after.get(key)), key

        # The next start needs no repair, and can finish the work.
        with opened(home) as memory, suppress(NotFoundError):
            moved = self.work == "move" and not memory.space.rows.database.is_local
            if not moved and (self.work != "note" or now == self.before):
                victim.WORK[self.work](memory, argument, lambda text: None)
        assert state(home) == self.after
        with opened(home) as memory:
            if self.work in ("forget", "erase"):
                assert not memory.search("therapist Okafor")
                assert "Okafor" not in repr(memory.dreams.cycles()) + memory.read("DREAMS.md")
                files = (path for path in home.rglob("*") if path.is_file())
                assert not [path for path in files if b"Okafor" in path.read_bytes()]
            else:
                assert memory.search("Miradouro")[0].text == "We picked the Hotel Miradouro."
            for snapshot in memory.backups.list() if self.work in ("snapshot", "restore") else ():
                memory.backups.restore(snapshot.id)
                assert _state(memory) in (self.before, self.after)


@contextmanager
def opened(home):
    with open_home(home) as memory:
        yield memory
    memory.space.rows.database.close()


def state(home):
    with opened(home) as memory:
        return _state(memory)


def _state(owner):
    found = {"dmScope": owner.space.view().settings.session.dm_scope}
    for person in (None, "ana"):
        memory = owner.sibling("main", person)
        found |= {(person, name): memory.read(name) for name in memory.files()}
        for session in (conversation["session"] for conversation in memory.conversations()):
            found[person, session] = [message.text for message in memory.transcript(session)]
    return found


@pytest.mark.parametrize(("work", "database"), CASES)
def test_a_kill_loses_nothing_and_needs_no_repair(work, database, tmp_path, request):
    trials, chance = Trials(work, database, tmp_path, request), random.Random(work + database)
    kills = 0
    while kills < math.ceil(KILLS / len(CASES)):
        home, argument = trials.prepare()
        mishap = Mishap(
            chance.randint(1, trials.effects), chance.choice([0, chance.random() / 1e3])
        )
        outcome = victim.run(home, work, argument, mishap)
        assert outcome.exit_code in (0, -signal.SIGKILL, -signal.SIGALRM) and not outcome.refusal
        kills += outcome.effects is None
        trials.check(home, argument, outcome)
        shutil.rmtree(home)


def test_the_traces_of_a_forget_that_was_cut_short_go_unasked(tmp_path, request):
    trials = Trials("forget", "sqlite", tmp_path, request)
    for tenths in (7, 8, 9):  # the text is gone by then, so its id is good for no second try
        home, id = trials.prepare()
        victim.run(home, "forget", id, Mishap(trials.effects * tenths // 10))
        assert state(home) == trials.after
        assert not [p for p in home.rglob("*") if p.is_file() and b"Okafor" in p.read_bytes()]


def test_a_move_that_was_killed_before_it_named_the_database_needs_no_restart(tmp_path, request):
    trials = Trials("move", "sqlite", tmp_path, request)
    for short in (16, 22, 28):  # between the commit and the change of settings
        home, url = trials.prepare()
        trials.check(home, url, victim.run(home, "move", url, Mishap(trials.effects - short)))


@contextmanager
def read_only(home, part):
    paths = [path for path in (home / part, *(home / part).rglob("*")) if path.exists()]
    modes = {path: path.stat().st_mode for path in paths}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    yield Mishap(obey_modes=True)
    for path, mode in modes.items():
        with suppress(FileNotFoundError):
            path.chmod(mode)


@contextmanager
def little_room(home, room):
    if shutil.disk_usage(home).total > 100e6:
        yield Mishap(room=room)
        return
    ballast = home.with_suffix(".ballast")
    ballast.write_bytes(bytes(shutil.disk_usage(home).free - room))
    yield Mishap()
    ballast.unlink()


def survives(trials, circumstance):
    """Returns the error, if the work was refused."""
    home, argument = trials.prepare()
    with circumstance(home) as mishap:
        outcome = victim.run(home, trials.work, argument, mishap)
    assert outcome.exit_code == 0
    trials.check(home, argument, outcome)
    shutil.rmtree(home)
    return outcome.refusal


@pytest.mark.parametrize("work", victim.WORK)
def test_a_disk_that_refuses_gives_a_clear_error_and_loses_nothing(work, tmp_path, request):
    trials, chance = Trials(work, "sqlite", tmp_path, request), random.Random(work)
    times = max(1, KILLS // 20)
    # SQLite's own index of its log takes 32 kB: with less room, nothing at all is written.
    rooms = [0, *(chance.randint(33_000, 120_000) for _ in range(times))]
    parts = [".", *chance.sample(PARTS, min(times, len(PARTS)))]
    refusals = [
        *(survives(trials, partial(little_room, room=room)) for room in rooms),
        *(survives(trials, partial(read_only, part=part)) for part in parts),
    ]
    assert any(refusals) or work == "index"  # which is only a cache, and goes on in memory


def test_making_the_database_writable_again_is_enough(tmp_path, request):
    trials = Trials("record", "sqlite", tmp_path, request)
    home, argument = trials.prepare()
    with read_only(home, "oneira.db") as mishap:
        assert "readonly database" in victim.run(home, "record", argument, mishap).refusal
    assert victim.run(home, "record", argument, mishap).refusal is None
