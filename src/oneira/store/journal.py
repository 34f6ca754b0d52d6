"""Bookkeeping that a reply should not wait for: gathered, then written in one transaction."""

import atexit
import logging
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from oneira.background import Chores, after_fork, fork_safe_lock
from oneira.errors import StoreError
from oneira.store.rows import Rows

log = logging.getLogger("oneira")

type Writer[Item] = Callable[[Rows, sa.Connection, list[Item]], None]

_chores = Chores("oneira-journal", delay=0.25)
_waiting: defaultdict[Rows, defaultdict[Writer[Any], list[Any]]] = defaultdict(
    lambda: defaultdict(list)
)
_adding = fork_safe_lock()
_writing = fork_safe_lock()  # a fork takes the later one first, as `flush` does
after_fork(_waiting.clear)


def add[Item](rows: Rows, writer: Writer[Item], item: Item) -> None:
    """Have `writer` store `item` soon, with the others that wait for it in this space."""
    with _adding:
        _waiting[rows][writer].append(item)
    _chores.soon(flush_all)


def flush(rows: Rows) -> None:
    """Write what waits for this space. Call it before reading or deleting its bookkeeping."""
    with _writing:
        with _adding:
            writers = _waiting.pop(rows, None)
        if not writers:
            return
        try:
            with rows.change(0) as (connection, _):
                for writer, items in writers.items():
                    writer(rows, connection, items)
        except StoreError as error:
            log.warning("recent recalls were not counted: %s", error)


@atexit.register
def flush_all() -> None:
    for rows in list(_waiting):
        flush(rows)
