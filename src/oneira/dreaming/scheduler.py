"""The process's one timer. It serves every home that a long-lived `Memory` has open."""

import atexit
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from copy import copy
from datetime import datetime
from functools import cache, partial
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from oneira.background import after_fork
from oneira.dreaming.modes import Rules
from oneira.space import Space
from oneira.store.database import Database
from oneira.store.tables import spaces

log = logging.getLogger("oneira")

Job = Callable[[Space], object]

JOBS: list[Job] = []
"""Other work that is due by the clock. Each is called once a minute with a space of each home."""

GRACE_S = 3.0  # a program that closes its `Memory` sooner is never made to wait for a cycle
TICK_S = 1.0
PAUSE_S = 60.0  # between two calls of a job, and after a failure


class Scheduler:
    _thread: threading.Thread | None

    def __init__(self, dream: Job) -> None:
        self._dream = dream
        self._watched: WeakKeyDictionary[Space, float] = WeakKeyDictionary()  # and since when
        self._paused: dict[object, float] = {}
        self._reset()
        atexit.register(self._stop)
        after_fork(self._reset)

    def watch(self, space: Space) -> None:
        with self._changing:
            self._watched.setdefault(space, time.monotonic())
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="oneira-dreams", daemon=True)
                self._thread.start()

    def unwatch(self, space: Space) -> None:
        """The last to close a home waits for the work that is under way in it."""
        database = space.rows.database
        with self._changing:
            self._watched.pop(space, None)
            self._changing.wait_for(
                lambda: self._working is not database or self._is_watched(database)
            )

    def _reset(self) -> None:
        self._changing = threading.Condition()
        self._working: Database | None = None
        self._thread = None

    def _stop(self) -> None:
        with self._changing:
            self._watched.clear()
            self._changing.wait_for(lambda: self._working is None, timeout=60)

    def _is_watched(self, database: Database) -> bool:
        return any(space.rows.database is database for space in self._watched)

    def _run(self) -> None:
        while True:
            began = time.thread_time()
            self._tick()
            # In a home of very many spaces, looking must not take a core.
            time.sleep(min(TICK_S + 20 * (time.thread_time() - began), PAUSE_S))

    def _tick(self) -> None:
        homes: defaultdict[Database, list[Space]] = defaultdict(list)
        with self._changing:
            for space, since in self._watched.items():
                if time.monotonic() - since >= GRACE_S:
                    homes[space.rows.database].append(space)
        self._paused = {key: end for key, end in self._paused.items() if end > time.monotonic()}
        for database, opened in homes.items():
            due: list[Space] = []
            self._do(database, opened[0], partial(due.extend, _due(opened)))
            for space in due:
                self._do(space.rows, space, partial(self._dream, space))
            for job in JOBS:
                self._do((database, job), opened[0], partial(job, opened[0]))
                self._paused.setdefault((database, job), time.monotonic() + PAUSE_S)

    def _do(self, key: object, space: Space, work: Callable[[], object]) -> None:
        database = space.rows.database
        with self._changing:
            if key in self._paused or not (self._is_watched(database) and space.home.is_dir()):
                return
            self._working = database
        try:
            work()
        except Exception as error:
            self._paused[key] = time.monotonic() + PAUSE_S
            log.warning("scheduled work in %s failed: %s", space.home, error)
        finally:
            with self._changing:
                self._working = None
                self._changing.notify_all()


def _due(opened: list[Space]) -> Iterator[Space]:
    """The home's spaces that have new recalls and a due time behind them."""
    by_key = {space.rows.space: space for space in opened}
    # What a program sets for the owner holds for the home; what it sets for a person does not.
    usual = copy(min(opened, key=lambda space: space.rows.person is not None))
    if usual.rows.person is not None:
        usual.settings_file = usual.settings_file.for_others()

    @cache
    def rules(lender: Space, choices: str) -> tuple[Rules, datetime]:
        return Rules.of(lender.settings_file.current(choices).dreaming, lender.zone), lender.now()

    with usual.rows.database.read() as connection:
        owed = connection.execute(sa.select(spaces).where(spaces.c.last_recalled.is_not(None)))
        rows = owed.all()
    for row in rows:
        lender = by_key.get(row.space, usual)
        in_force, now = rules(lender, row.settings)
        if in_force.is_due(row.last_due, now):
            yield lender.sibling(row.agent, row.person)
