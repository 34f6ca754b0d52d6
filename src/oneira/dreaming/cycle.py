"""The changes that Dreaming makes to `MEMORY.md`. It touches no line but its own.

The file is changed before the database: after a crash between the two, an entry is the person's.
"""

import codecs
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from oneira.dreaming import history, ledger
from oneira.dreaming.candidates import Candidate, Signals
from oneira.dreaming.history import Cycle, Entry, Trigger
from oneira.dreaming.review import Review
from oneira.search import notes
from oneira.space import View
from oneira.store.workspace import LONG_TERM, decode

_ROOM_FOR_ONE = 200  # characters


def select(review: Review, limit: int | None, include_promoted: bool) -> list[Candidate]:
    """Those that pass every gate, best first, as many as the limit and the size budget hold."""
    rules = review.rules
    limit = rules.limit if limit is None else limit
    counts = ledger.counts(review.view.space.rows, rules.min_recall_count)
    counts = [row for row in counts if row.unique_queries >= rules.min_unique_queries]
    room, selected = rules.max_promoted_chars, list[Candidate]()
    taken = sum(map(_size, review.own.values()))
    last_cycle = review.cycles[-1].at.timestamp() if review.cycles else 0
    # One that an earlier cycle had no room for pushes no entry out until it is recalled again.
    ranked = review.best_first(counts, rules.min_score)
    wanted = (
        row
        for row in ranked
        if row.last_at >= last_cycle
        or room - taken >= _ROOM_FOR_ONE
        or row.passage in review.states
    )
    for candidate in review.judged(wanted):
        if len(selected) == limit:
            break
        if candidate.state in ("ready", "waiting"):
            if (room := room - _size(review.entry(candidate))) < 0:
                break
            selected.append(candidate)
        elif include_promoted and candidate.state in ("promoted", "edited"):
            selected.append(candidate)
    return selected


def run(review: Review, chosen: Sequence[Candidate], trigger: Trigger, waiting: int = 0) -> Cycle:
    view, rows = review.view, review.view.space.rows
    promoted = [review.entry(candidate) for candidate in chosen]
    demoted = _least_used(review, sum(map(_size, promoted)))
    number = int(review.cycles[-1].id) + 1 if review.cycles else 1
    cycle = Cycle(str(number), view.now, trigger, promoted, demoted, waiting)
    _rewrite(view, demoted, promoted)
    with rows.change(0) as (connection, _):
        for entry in demoted:
            history.set_state(view, connection, entry.id, None)
            # It has to earn its place anew, or it would push another out in the next cycle.
            if passage := review.index.get(entry.id):
                ledger.drop(rows, connection, review.family(passage))
        _note_promoted(view, connection, promoted, cycle)
        history.save(rows, connection, cycle)
    remarks = [f"Waiting for approval: {waiting}."] if waiting else []
    history.tell(
        view,
        f"cycle {cycle.id} ({trigger}, mode {review.rules.mode})",
        ("Promoted", promoted),
        ("Back to short-term memory", demoted),
        remarks=remarks or ([] if promoted else ["Nothing was ready."]),
    )
    return cycle


def undo(review: Review, cycle: Cycle) -> Cycle:
    """Take out what `cycle` promoted, as rejected, and put back what it pushed out."""
    view, rows = review.view, review.view.space.rows
    removed = [entry for entry in cycle.promoted if review.own.get(entry.id) == entry]
    restored = [entry for entry in cycle.demoted if entry.id not in review.states]
    _rewrite(view, removed, restored)
    with rows.change(0) as (connection, _):
        for entry in removed:
            history.set_state(view, connection, entry.id, "rejected")
        _note_promoted(view, connection, restored, cycle)
        history.save(rows, connection, replace(cycle, undone=True))
    history.tell(view, f"cycle {cycle.id} undone", ("Taken out", removed), ("Put back", restored))
    return replace(cycle, promoted=removed, demoted=restored, undone=True)


def reject(review: Review, passage: str) -> None:
    view = review.view
    removed = [review.own[passage]] if passage in review.own else []
    _rewrite(view, removed, [])
    with view.space.rows.change(0) as (connection, _):
        history.set_state(view, connection, passage, "rejected")
    if removed:
        history.tell(view, "rejected", ("Taken out", removed))


def _size(entry: Entry) -> int:
    return len(entry.line) + 1


def _least_used(review: Review, needed: int) -> list[Entry]:
    """The entries that must make room. One whose source is gone is the only copy, and stays."""
    own = [entry for entry in review.own.values() if review.index.get(entry.id)]
    excess = needed + sum(map(_size, own)) - review.rules.max_promoted_chars
    if excess <= 0:
        return []
    now = review.view.now.timestamp()
    counts = ledger.counts(review.view.space.rows, only=[entry.id for entry in own])
    use = {row.passage: row.recalls * Signals.of(row, now).recency for row in counts}
    leaving = []
    for entry in sorted(own, key=lambda entry: use.get(entry.id, 0)):
        if excess > 0:
            leaving.append(entry)
            excess -= _size(entry)
    return leaving


def _note_promoted(
    view: View, connection: sa.Connection, entries: Sequence[Entry], cycle: Cycle
) -> None:
    for entry in entries:
        became = notes.passages(LONG_TERM, entry.line)[0].id
        history.set_state(view, connection, entry.id, "promoted", entry=became, cycle=cycle.id)


def _rewrite(view: View, removed: Sequence[Entry], added: Sequence[Entry]) -> None:
    gone = {entry.line.encode() for entry in removed}

    def change(old: bytes) -> bytes:
        decode(LONG_TERM, old)  # mixing encodings would spoil both parts
        mark = codecs.BOM_UTF8 if old.startswith(codecs.BOM_UTF8) else b""
        lines = old.removeprefix(mark).splitlines(keepends=True)
        kept = b"".join(line for line in lines if line.rstrip(b"\r\n") not in gone)
        end = b"\r\n" if b"\r\n" in old else b"\n"
        gap = end if added and kept and not kept.endswith(b"\n") else b""
        return mark + kept + gap + b"".join(entry.line.encode() + end for entry in added)

    if removed or added:
        view.workspace.edit(LONG_TERM, change)
        view.catalog.embed_soon()
