"""Counts recalls after the reply has gone out, and keeps the ledger file in step."""

import atexit
import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from oneira.background import Chores, after_fork, fork_safe_lock
from oneira.dreaming import ledger, ledger_file
from oneira.dreaming.entries import asks_the_same, whole, wrong_source
from oneira.errors import OneiraError
from oneira.search.index import Index
from oneira.search.passages import Match
from oneira.search.ranker import ANSWERS
from oneira.search.terms import terms
from oneira.search.twins import twins_of
from oneira.space import Space, View, bounded
from oneira.store import journal
from oneira.store.database import digest
from oneira.store.rows import Rows, batches

log = logging.getLogger("oneira")

MIN_HIT_SCORE = 0.5  # a weaker hit is no recall
NEAR_BEST = 0.95  # a hit with less than this share of the best score only came along
MAX_BEHIND = 10_000  # spaces whose counts wait; a process that far behind counts no more
_BATCH = 8  # searches that are counted while the index is held, and other searches wait


class _Heard(NamedTuple):
    view: View
    query: str
    found: Sequence[Match]
    injected: Sequence[Match]
    turn: str | None


# Finding twins needs the index, which the journal's transaction must not wait for.
_counts = Chores("oneira-tracking", delay=1.0)
_files = Chores("oneira-ledger", delay=2.0)
_waiting: dict[Rows, list[_Heard]] = {}
_unwritten: dict[Rows, Space] = {}  # those whose ledger file lags behind
_adding = fork_safe_lock()
after_fork(_waiting.clear)
after_fork(_unwritten.clear)


def track(
    view: View, query: str, found: Sequence[Match], injected: Sequence[Match], turn: str | None
) -> None:
    found = [match for match in found if match.score >= MIN_HIT_SCORE]
    injected = [match for match in injected if match.passage.promoted_from]
    if (found or injected) and len(_unwritten) < MAX_BEHIND:
        with _adding:
            # A copy of the view, which does not keep its index in memory.
            heard = _Heard(replace(view), query, found, injected, turn)
            _waiting.setdefault(view.space.rows, []).append(heard)
            _unwritten[view.space.rows] = view.space
        _counts.soon(_count_all)


def lock(space: Space) -> AbstractContextManager[object]:
    """Keeps counting, cycles and forgetting apart, in every process."""
    return space.rows.database.lock(f"{space.rows.space}-dreams")


def flush(space: Space) -> None:
    """Count what waits, and write the ledger file."""
    if space.rows in _unwritten:
        with _quietly(space), lock(space):
            settle(space)
            write(space)
    journal.flush(space.rows)


def settle(space: Space) -> None:
    """Bring the ledger up to date, under the `lock`."""
    with _adding:
        waiting = _waiting.pop(space.rows, [])
    view = space.view()
    ledger_file.adopt(view)
    credits, kin = [], dict[str, list[str]]()
    for batch in batches(waiting, _BATCH):
        with view.reading() as (index, _):
            credits += [_credit(heard, index, kin) for heard in batch]
    for credit in credits:
        journal.add(space.rows, ledger.count, credit)
    journal.flush(space.rows)


def write(space: Space) -> None:
    """Bring the file up to date with a settled ledger, under the `lock`."""
    ledger_file.write(space.view())
    with _adding:
        if space.rows not in _waiting:
            _unwritten.pop(space.rows, None)


def _credit(heard: _Heard, index: Index, kin: dict[str, list[str]]) -> ledger.Credit:
    view, scores, used = heard.view, dict[str, float](), dict[str, float]()
    words = terms(bounded(heard.query))
    for passage, score in (*_relevant(heard, words), *heard.injected):
        if not (current := index.get(passage.id)):
            continue
        if current.promoted_from:
            used.setdefault(whole(index, current)[0].id, score)
        elif not wrong_source(current, view.audience.policy):
            # Each twin gets the recall, so they add up whichever of them a search returns.
            if current.id not in kin:
                twins = (current, *twins_of(index, current))
                kin[current.id] = [t.id for t in twins if not wrong_source(t, view.audience.policy)]
            scores = dict.fromkeys(kin[current.id], score) | scores
    turn = None if heard.turn is None else digest(view.audience.session, heard.turn)
    now = view.now
    return ledger.Credit(scores, used, digest(*words), turn, now.timestamp(), f"{now:%Y-%m-%d}")


def _relevant(heard: _Heard, words: Sequence[str]) -> Iterator[Match]:
    """The best hit, and those that answer as well. Earlier askings and replies do not count."""
    best = max((match.score for match in heard.injected if match.score >= ANSWERS), default=0)
    for match in heard.found:
        if match.score < best and match.score < max(ANSWERS, NEAR_BEST * best):
            break
        if match.passage.role != "assistant" and not asks_the_same(match.passage, words):
            best = max(best, match.score)
            yield match


@contextmanager
def _quietly(space: Space) -> Iterator[None]:
    """A failure loses counts, never a caller's work, and so is only logged."""
    try:
        yield
    except (OneiraError, OSError) as error:
        _give_up(space)
        log.warning("recent recalls were not counted: %s", error)


def _give_up(space: Space) -> None:
    with _adding:
        _waiting.pop(space.rows, None)
        _unwritten.pop(space.rows, None)


def _behind() -> Iterator[Space]:
    for space in list(_unwritten.values()):
        if space.home.is_dir():
            yield space
        else:  # a home that was deleted stays deleted
            _give_up(space)


def _count_all() -> None:
    _files.soon(_flush_all)
    for space in _behind():
        if space.rows in _waiting:
            with _quietly(space), lock(space):
                settle(space)


@atexit.register
def _flush_all() -> None:
    for space in _behind():
        flush(space)
