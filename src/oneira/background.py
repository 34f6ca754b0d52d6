"""Work that no caller should wait for, on threads that the whole process shares."""

import atexit
import logging
import os
import threading
from collections.abc import Callable
from weakref import WeakMethod

log = logging.getLogger("oneira")


def after_fork(reset: Callable[[], object]) -> None:
    """A forked worker has none of its parent's threads, and may share none of its connections."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def fork_safe_lock() -> threading.Lock:
    """A fork waits for it, so that no child begins with it held by a thread that it lacks."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


def weakly(method: Callable[[], object]) -> Callable[[], object]:
    """A chore that does not keep its object alive while it waits."""
    reference = WeakMethod(method)
    return lambda: (alive := reference()) and alive()


class Chores:
    """Runs chores one at a time, soon. A chore that is already waiting is not queued twice."""

    _thread: threading.Thread | None

    def __init__(self, name: str, delay: float = 0.0) -> None:
        self._name = name
        self._delay = delay
        self._last_error = ""
        self._reset()
        atexit.register(self._stop)
        after_fork(self._reset)

    def soon(self, chore: Callable[[], object]) -> None:
        with self._changed:
            self._waiting[chore] = None
            if self._thread is None and not self._stopping.is_set():
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self._thread.start()
            self._changed.notify()

    def _reset(self) -> None:
        self._waiting: dict[Callable[[], object], None] = {}
        self._changed = threading.Condition()
        self._stopping = threading.Event()
        self._thread = None

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping.is_set())
            if self._stopping.wait(self._delay):
                return
            with self._changed:
                chores, self._waiting = self._waiting, {}
            while chores and not self._stopping.is_set():
                chore = next(iter(chores))
                del chores[chore]
                try:
                    chore()
                except Exception as error:
                    if str(error) != self._last_error:  # or an outage is one line a space
                        log.warning("%s failed: %s", self._name, error)
                    self._last_error = str(error)

    def _stop(self) -> None:
        # Native code that is still running when the interpreter ends would crash it.
        self._stopping.set()
        with self._changed:
            self._changed.notify()
        if self._thread:
            self._thread.join(timeout=10)
