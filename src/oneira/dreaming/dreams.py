"""Dreaming for one space: track recalls, preview, explain, promote, and take it back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

from oneira.dreaming import cycle, history, ledger, ledger_file, tracking
from oneira.dreaming.candidates import OPEN, Candidate
from oneira.dreaming.entries import wrong_source
from oneira.dreaming.history import Cycle, Trigger
from oneira.dreaming.modes import Rules
from oneira.dreaming.review import Review
from oneira.dreaming.scheduler import Scheduler
from oneira.errors import InputError, NotFoundError
from oneira.messages import check_text
from oneira.search.passages import Match, Passage
from oneira.search.ranker import RELATED
from oneira.space import Space, View
from oneira.store.tables import promotions, spaces


@dataclass(frozen=True)
class Status:
    mode: str
    frequency: str | None
    timezone: str
    min_score: float
    min_recall_count: int
    min_unique_queries: int
    limit: int | None
    require_approval: bool
    short_term: int  # recalled passages that are not promoted
    long_term: int  # entries of the curated files
    promoted: int  # those of them that Dreaming wrote
    next_cycle: datetime | None
    last_cycle: datetime | None


class Dreams:
    def __init__(self, space: Space) -> None:
        self._space = space

    # Short-term memory

    def track(
        self,
        view: View,
        query_text: str,
        found: Sequence[Match],
        injected: Sequence[Match] = (),
        turn: str | None = None,
    ) -> None:
        """Count, soon, what a search `found` and the use of the `injected` entries."""
        tracking.track(view, query_text, found, injected, turn)

    def flush(self) -> None:
        tracking.flush(self._space)

    def take_in(self, entries: Mapping[str, Any] | Iterable[Any]) -> int:
        """Add the entries of an OpenClaw ledger, and count those whose text is in a note."""
        with self._changing() as view:
            return ledger_file.take_in(view, entries)

    def candidates(self, limit: int | None = 50) -> list[Candidate]:
        """The best that may yet be promoted, whether or not they pass the gates."""
        _check_limit(limit)
        with self._reviewing() as review:
            judged = review.judged(review.best_first(ledger.counts(self._space.rows)))
            return list(islice((c for c in judged if c.state in OPEN), limit))

    def explain(self, query: str, limit: int = 5) -> list[Candidate]:
        """Where the passages stand that `query` finds, or names by id. It counts as no recall."""
        check_text(query, "the query")
        matches = self._space.view().search(query, limit)
        with self._reviewing() as review:
            named = [query] if review.index.get(query) else []
            keys = named or [match.passage.id for match in matches if match.score >= RELATED]
            found = (self._behind(review, key) for key in keys if review.index.get(key))
            return review.explain(list({passage.id: passage for passage in found}.values()))

    def status(self) -> Status:
        with self._reviewing() as review:
            rules, index, now = review.rules, review.index, review.view.now
            tracked = {row.passage for row in ledger.counts(self._space.rows)} - set(review.states)
            rows = (index.rows["curated"] & index.rows["alive"]).nonzero()[0]
            entries = {(p.source, p.unit): p for p in map(index.passages.__getitem__, rows)}
            served = self._owed_since()
            due = rules.due_after(now.timestamp() if served is None else served)
            return Status(
                rules.mode,
                rules.frequency,
                str(rules.timezone),
                rules.min_score,
                rules.min_recall_count,
                rules.min_unique_queries,
                rules.limit,
                rules.require_approval,
                len(tracked & index.row_of.keys()),
                len(entries),
                sum(entry.promoted_from is not None for entry in entries.values()),
                due and max(due, now),
                review.cycles[-1].at if review.cycles else None,
            )

    # Cycles

    def promote(
        self, apply: bool = False, limit: int | None = None, include_promoted: bool = False
    ) -> list[Candidate]:
        """The candidates that pass every gate, best first. With `apply`, run the cycle."""
        _check_limit(limit)
        if not apply:
            with self._reviewing() as review:
                return cycle.select(review, limit, include_promoted)
        with self._changing() as view, _review(view) as review:
            selected = cycle.select(review, limit, include_promoted)
            _run(review, selected, "manual")
        return [
            replace(c, state="promoted", reason="it was promoted") if c.state == "ready" else c
            for c in selected
        ]

    def dream(self) -> Cycle | None:
        """Run a cycle if a due time has passed since there are new recalls; once, however many."""
        with self._locked():
            view, served = self._space.view(), self._owed_since()
            rules = Rules.of(view.settings.dreaming, self._space.zone)
            if served is None or not rules.is_due(served, view.now):
                return None
            with _review(view) as review:
                done = _run(review, cycle.select(review, None, False), "schedule")
            rows, now = self._space.rows, view.now.timestamp()
            held_back = len(done.promoted) == rules.limit  # and so is news for the next
            with rows.change(0) as (connection, _):
                rows.update(connection, last_due=now, last_recalled=now if held_back else None)
            tracking.write(self._space)
            return done

    def cycles(self) -> list[Cycle]:
        """Newest first."""
        return history.read(self._space)[::-1]

    def reschedule(self) -> None:
        """After a change of mode: look at this space at the new mode's next due time."""
        self.flush()
        rows, now = self._space.rows, self._space.now().timestamp()
        with rows.change(0) as (connection, _):
            rows.update(connection, last_due=now, last_recalled=now)

    def watch(self) -> None:
        """Keep the schedule of every space in this home, until `unwatch`."""
        _scheduler.watch(self._space)

    def unwatch(self) -> None:
        _scheduler.unwatch(self._space)

    # The person's word

    def approve(self, id: str) -> Cycle:
        """Promote a passage now, whatever the gates say."""
        with self._changing() as view, _review(view) as review:
            passage = self._behind(review, id)
            [candidate] = review.explain([passage])
            reason = wrong_source(passage, view.audience.policy)
            if reason or candidate.state in ("promoted", "edited"):
                raise InputError(f"{id} cannot be promoted: {reason or candidate.reason}")
            return cycle.run(review, [candidate], "approval")

    def reject(self, id: str) -> Candidate:
        """Never promote a passage or its twins, and take out the entry that it became."""
        with self._changing() as view, _review(view) as review:
            passage = self._behind(review, id)
            if passage.is_curated:
                raise InputError(f"{id} is yours, in {passage.source}: edit the file, or forget it")
            cycle.reject(review, passage.id)
            review.states[passage.id] = "rejected"
            return review.explain([passage])[0]

    def undo(self, cycle_id: str | None = None) -> Cycle:
        """Undo a cycle; by default, the last that changed anything. Returns what was reversed."""
        with self._changing() as view, _review(view) as review:
            for past in reversed(review.cycles):
                changed = (past.promoted or past.demoted) and not past.undone
                if changed if cycle_id is None else past.id == str(cycle_id):
                    if past.undone:
                        raise InputError(f"cycle {past.id} is undone already")
                    return cycle.undo(review, past)
        raise NotFoundError(f"there is no cycle {'to undo' if cycle_id is None else cycle_id}")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with tracking.lock(self._space):
            tracking.settle(self._space)
            yield

    @contextmanager
    def _reviewing(self) -> Iterator[Review]:
        with self._locked(), _review(self._space.view()) as review:
            yield review

    @contextmanager
    def _changing(self) -> Iterator[View]:
        with self._locked():
            yield self._space.view()
            tracking.write(self._space)

    def _owed_since(self) -> float | None:
        owed = self._space.rows.select(spaces, spaces.c.last_recalled.is_not(None))
        return owed[0].last_due if owed else None

    def _behind(self, review: Review, id: str) -> Passage:
        """The passage with this id; for a promoted entry, the one that it came from."""
        check_text(id, "the id")
        if not (passage := review.index.get(id)):
            raise NotFoundError(f"no passage has the id {id!r}")
        sources = self._space.rows.select(promotions, promotions.c.entry == id)
        return (sources and review.index.get(sources[0].passage)) or passage


@contextmanager
def _review(view: View) -> Iterator[Review]:
    view.catalog.embedder.ready(8)  # so that a verdict does not depend on how soon it is asked
    with view.reading() as (index, _):
        yield Review(view, index)


def _run(review: Review, selected: Sequence[Candidate], trigger: Trigger) -> Cycle:
    ready = [candidate for candidate in selected if candidate.state == "ready"]
    return cycle.run(review, ready, trigger, sum(c.state == "waiting" for c in selected))


def _check_limit(limit: int | None) -> None:
    if limit is not None and not (isinstance(limit, int) and limit >= 0):
        raise InputError(f"limit must be a whole number, 0 or more, not {limit!r}")


_scheduler = Scheduler(lambda space: Dreams(space).dream())
