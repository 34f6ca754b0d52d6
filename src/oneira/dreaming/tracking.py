"""Counts recalls after the reply has gone out, and keeps the ledger file in step."""

import atexit
import logging
import os
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from oneira.background import Chores
from oneira.dreaming import ledger, ledger_file
from oneira.dreaming.entries import whole, wrong_source
from oneira.errors import OneiraError
from oneira.search.index import Index
from oneira.search.passages import Match
from oneira.search.terms import terms
from oneira.search.twins import twins_of
from oneira.space import Space, View, bounded
from oneira.store import journal
from oneira.store.database import digest
from oneira.store.rows import Rows

log = logging.getLogger("oneira")

MIN_HIT_SCORE = 0.5  # a weaker hit is no recall
NEAR_BEST = 0.9  # a hit with less than this share of the best score only came along


class _Heard(NamedTuple):
    view: View
    query: str
    found: Sequence[Match]
    injected: Sequence[Match]
    turn: str | None


# Finding twins needs the index, which the journal's transaction must not wait for.
_chores = Chores("oneira-tracking", delay=1.0)
_waiting: dict[Rows, list[_Heard]] = {}
_counting: set[Rows] = set()
_adding = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_waiting.clear)


def track(
    view: View, query: str, found: Sequence[Match], injected: Sequence[Match], turn: str | None
) -> None:
    floor = max(MIN_HIT_SCORE, NEAR_BEST * max((match.score for match in found), default=0))
    found = [match for match in found if match.score >= floor]
    injected = [match for match in injected if match.passage.promoted_from]
    if found or injected:
        with _adding:
            heard = _Heard(view, query, found, injected, turn)
            _waiting.setdefault(view.space.rows, []).append(heard)
        _chores.soon(_flush_all)


def lock(space: Space) -> AbstractContextManager[object]:
    """Keeps counting, cycles and forgetting apart, in every process."""
    return space.rows.database.lock(f"{space.rows.space}-dreams")


def flush(space: Space) -> None:
    """Count what waits. A failure loses counts, never a caller's work, and so is only logged."""
    if space.rows in _waiting or space.rows in _counting:
        try:
            with lock(space):
                settle(space)
        except (OneiraError, OSError) as error:
            _waiting.pop(space.rows, None)
            log.warning("recent recalls were not counted: %s", error)
    journal.flush(space.rows)


def settle(space: Space) -> bool:
    """Bring the ledger up to date, under the `lock`. True if its file is ours to write."""
    rows = space.rows
    _counting.add(rows)
    try:
        with _adding:
            waiting = _waiting.pop(rows, [])
        view = space.view()
        is_ours = ledger_file.adopt(view)
        if waiting:
            with view.reading() as (index, _):
                credits = [_credit(heard, index) for heard in waiting]
            for credit in credits:
                journal.add(rows, ledger.count, credit)
        journal.flush(rows)
        if waiting and is_ours:
            ledger_file.write(view)
        return is_ours
    finally:
        _counting.discard(rows)


def _credit(heard: _Heard, index: Index) -> ledger.Credit:
    view, scores, used = heard.view, dict[str, float](), dict[str, float]()
    for passage, score in (*heard.found, *heard.injected):
        if not (current := index.get(passage.id)):
            continue
        if current.promoted_from:
            used.setdefault(whole(index, current)[0].id, score)
        elif not wrong_source(current, view.audience.policy):
            # Each twin gets the recall, so they add up whichever of them a search returns.
            for twin in (current, *twins_of(index, current)):
                if not wrong_source(twin, view.audience.policy):
                    scores.setdefault(twin.id, score)
    query = digest(*terms(bounded(heard.query)))
    turn = None if heard.turn is None else digest(view.audience.session, heard.turn)
    return ledger.Credit(scores, used, query, turn, view.now.timestamp(), f"{view.now:%Y-%m-%d}")


@atexit.register
def _flush_all() -> None:
    with _adding:
        spaces = [heard[-1].view.space for heard in _waiting.values()]
    for space in spaces:
        if space.home.is_dir():
            flush(space)
        else:  # a home that was deleted stays deleted
            _waiting.pop(space.rows, None)
