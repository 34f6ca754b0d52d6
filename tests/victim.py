"""Runs one piece of work in a process of its own, which is killed or refused on the way."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
from datetime import UTC, datetime
from typing import NamedTuple

from oneira import Memory, Message, OneiraError
from oneira.backups.moving import move
from oneira.importers import import_path

# The calls that reach the disk or the database.
EFFECTS = {"do_execute", "do_executemany", "do_commit", "open", "write", "fsync", "chmod", "mkdir"}
EFFECTS |= {"_exec_insertmany_context", "unlink", "rmdir", "flock"}

# Forked from a server that has the imports, a victim starts in milliseconds.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["oneira.memory", "oneira.importers", "oneira.backups.moving", "markdown_it", "psycopg"]
)


def open_home(home):
    return Memory(home, clock=lambda: datetime(2027, 1, 4, 10, tzinfo=UTC), timezone="UTC")


def record(memory, argument, acknowledge):
    for number in range(3):
        question = Message("user", f"Parcel {number} has arrived.", id=f"q{number}")
        memory.record("parcels", [question, Message("assistant", "Good.", id=f"a{number}")])
        acknowledge(question.text)


WORK = {
    "record": record,
    "note": lambda memory, text, _: memory.remember(text),
    "index": lambda memory, *_: memory.sync(),
    "promote": lambda memory, *_: memory.promote(apply=True),
    "forget": lambda memory, id, _: memory.forget(id),
    "erase": lambda memory, *_: memory.erase(),
    "import": lambda memory, path, _: import_path(memory, path),
    "snapshot": lambda memory, *_: memory.backups.create(),
    "restore": lambda memory, id, _: memory.backups.restore(id),
    "move": lambda memory, url, _: move(memory.space, url),
}


class Mishap(NamedTuple):
    kill_at: int | None = None  # the number of an effect
    kill_delay: float = 0  # so that some kills land inside a native call
    room: int | None = None  # the size past which no file can grow
    obey_modes: bool = False


class Outcome(NamedTuple):
    acknowledged: list[str]
    effects: int | None  # how many there were, if the work was finished
    refusal: str | None
    exit_code: int


def run(home, work, argument, mishap):
    reading, writing = _context.Pipe(duplex=False)
    process = _context.Process(target=_suffer, args=(home, work, argument, mishap, writing))
    process.start()
    writing.close()
    heard = {"acknowledged": [], "effects": [None], "refusal": [None]}
    try:
        while reading.poll(60):
            kind, value = reading.recv()
            heard[kind].append(value)
        process.kill()
        raise TimeoutError(f"{work} hangs")
    except EOFError:
        process.join()
    acknowledged, effects, refusal = heard.values()
    return Outcome(acknowledged, effects[-1], refusal[-1], process.exitcode)


def _suffer(home, work, argument, mishap, pipe):
    effects = 0

    def count(frame, event, function):
        nonlocal effects
        name = function.__name__ if event.startswith("c_") else frame.f_code.co_name
        if name in EFFECTS or function is os.replace:
            effects += 1
            if effects == mishap.kill_at and mishap.kill_delay:
                signal.setitimer(signal.ITIMER_REAL, mishap.kill_delay)  # unhandled, and so fatal
            elif effects == mishap.kill_at:
                os.kill(os.getpid(), signal.SIGKILL)

    if mishap.room is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (mishap.room, mishap.room))
    if mishap.obey_modes and os.geteuid() == 0:
        _give_up_capabilities()
    try:
        with open_home(home) as memory:
            sys.setprofile(count)
            WORK[work](memory, argument, lambda text: pipe.send(("acknowledged", text)))
            sys.setprofile(None)
        pipe.send(("effects", effects))
    except OneiraError as error:
        pipe.send(("refusal", str(error)))


def _give_up_capabilities():
    """Without them root is an ordinary owner of its files."""
    version_3, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(version_3, none) == 0
