"""One deadline for a whole recall: it runs on another thread, and the caller stops waiting."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any

_UNTIL_KNOWN_S = 15.0
_POLL_S = 0.1  # how soon a waiting caller notices the limit that the settings give
_RETURN_S = 0.02  # kept for the caller to deliver what has been found
_WRAP_UP_S = 0.03  # and before that, for the work to end by itself


class Deadline:
    def __init__(self) -> None:
        self.is_abandoned = False
        self._began = time.perf_counter()
        self._seconds = _UNTIL_KNOWN_S
        self._callers_loop: asyncio.AbstractEventLoop | None = None
        self._request: Future[Any] | None = None

    def allow(self, milliseconds: float) -> None:
        self._seconds = milliseconds / 1000

    def elapsed_ms(self) -> float:
        return (time.perf_counter() - self._began) * 1000

    def left(self) -> float:
        return max(0.0, self._began + self._seconds - _RETURN_S - time.perf_counter())

    def wait_for[Result](self, work: Callable[[], Result]) -> Result | None:
        """The result of `work`, or `None` if it is late."""
        future = _started(work)
        try:
            while left := self.left():
                try:
                    return future.result(min(left, _POLL_S))
                except TimeoutError:
                    continue
            return None
        finally:
            self._abandon()

    async def await_for[Result](self, work: Callable[[], Result]) -> Result | None:
        self._callers_loop = asyncio.get_running_loop()
        future = asyncio.wrap_future(_started(work))
        try:
            while not future.done() and (left := self.left()):
                await asyncio.wait([future], timeout=min(left, _POLL_S))
            return future.result() if future.done() else None
        finally:
            future.cancel()
            self._abandon()

    def request[Result](
        self, ask: Coroutine[Any, Any, Result], *, is_callers: bool = False
    ) -> Result:
        """From the work's thread, run `ask`; raises `TimeoutError` and cancels it when time is up.

        A model that `is_callers` runs on the caller's event loop, where its connections live.
        """
        if self.is_abandoned or self.left() <= _WRAP_UP_S:
            ask.close()
            raise TimeoutError
        loop = (is_callers and self._callers_loop) or _shared_loop(os.getpid())
        request = asyncio.run_coroutine_threadsafe(ask, loop)
        self._request = request
        try:
            return request.result(0 if self.is_abandoned else self.left() - _WRAP_UP_S)
        except Exception:
            if request.cancel():
                raise TimeoutError from None
            raise

    def _abandon(self) -> None:
        self.is_abandoned = True
        if self._request:
            self._request.cancel()


def _started[Result](work: Callable[[], Result]) -> Future[Result]:
    """On a new thread: in a pool, stalled recalls would hold up the sound ones."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="oneira-recall", daemon=False).start()
    return future


_starting = threading.Lock()


def _shared_loop(process: int) -> asyncio.AbstractEventLoop:
    with _starting:
        return _loop_of(process)


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """One loop a process, so that connections to providers are used again."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="oneira-models", daemon=True).start()
    return loop
