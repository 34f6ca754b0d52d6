"""What goes when something is forgotten: the whole of it, its echo, and what it became."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import sqlalchemy as sa

from oneira.dreaming import entries, history, tracking
from oneira.dreaming.history import Entry
from oneira.errors import NotFoundError
from oneira.forgetting import traces
from oneira.forgetting.marks import ERASED, bury, mark, marks_in, without
from oneira.messages import check_name, check_text
from oneira.recall import log
from oneira.search import notes, twins
from oneira.search.index import Index
from oneira.search.passages import Hit, Match, Passage
from oneira.search.wording import sentences
from oneira.space import Space, View
from oneira.store import disk, tables, transcripts
from oneira.store.rows import batches
from oneira.store.workspace import DIARY, LONG_TERM, Folder, own_folder

_ECHO = 0.33  # the share of a sentence's words with which the reply to it repeats it
_CODE = re.compile(r"\b(?!(?:19|20)\d\d\b)\d{4,}\b")  # a long number, but no year
_MAX_LISTED = 200  # the passages whose near-duplicates are looked for


@dataclass
class Forgotten:
    messages: int
    notes: int  # items of the person's files
    promoted: int  # entries that Dreaming had written
    removed: list[Hit] = field(default_factory=list)  # not listed for a whole space
    remaining: list[Hit] = field(default_factory=list)  # near-duplicates, which were kept
    snapshots: list[str] = field(default_factory=list)  # those that still hold it
    marks: list[str] = field(default_factory=list)  # its tombstones


def forget(space: Space, id: str) -> Forgotten:
    """Remove the message or note item behind a hit; behind a promoted entry, its source too."""
    check_text(id, "the id")

    def choose(index: Index, written: Sequence[Entry]) -> list[Passage]:
        if not (passage := index.get(id)):
            raise NotFoundError(f"no passage has the id {id!r}")
        return [
            piece
            for named in (passage, *_sources(index, passage, written))
            for piece in _with_repeats(index, named)
        ]

    return _remove(space, choose)


def forget_conversation(space: Space, session: str) -> Forgotten:
    check_name(session, "the session key")
    was_logged = log.scrub(space, sessions=[session])  # also when nothing was recorded

    def choose(index: Index, written: Sequence[Entry]) -> list[Passage]:
        if not (rows := index.rows_of((False, session))) and not was_logged:
            raise NotFoundError(f"there is no conversation {session!r}")
        return [index.passages[row] for row in rows]

    return _remove(space, choose)


def erase(space: Space) -> Forgotten:
    """Remove all that the space holds. Of a configured workspace, only memory's files go."""
    rows = space.rows
    with tracking.lock(space):
        tracking.settle(space)
        view = space.view()
        with view.reading() as (index, _):
            items = [p for p in map(index.get, index.row_of) if p and p.role is None]
            with rows.change() as (connection, _):
                said = rows.select(tables.messages)
                marks = {ERASED, *map(mark, items)}
                marks.update(*(transcripts.marks(m.session, m.key, m.at, m.text) for m in said))
                bury(rows, connection, marks)
                traces.owe(rows, connection)
                kept = (tables.spaces, tables.tombstones, tables.tokens, tables.conversations)
                for table in tables.metadata.sorted_tables:
                    if table not in kept:
                        rows.delete(connection, table)
                # A conversation that asked not to be recorded still does.
                switch = tables.conversations.c.switch
                rows.delete(connection, tables.conversations, switch != "incognito")
                rows.update(connection, last_recalled=None)
                rows.new_epoch(connection)
        try:
            if isinstance(view.workspace, Folder):
                view.workspace.clear()
        finally:
            traces.clear_caches(view)
        if (folder := own_folder(space.home, rows)) != space.home and folder.is_dir():
            with disk.explained():
                shutil.rmtree(folder)
    return Forgotten(len(said), *_count_items(items), marks=[ERASED])


def _remove(space: Space, choose: Callable[[Index, Sequence[Entry]], list[Passage]]) -> Forgotten:
    rows = space.rows
    traces.sweep(space)
    with tracking.lock(space):
        tracking.settle(space)
        view = space.view()
        written = [entry for cycle in history.read(space) for entry in cycle.promoted]
        with view.reading() as (index, _):
            doomed = {passage.id: passage for passage in choose(index, written)}
            doomed |= {p.id: p for p in _promoted_from(index, [*doomed.values()], written)}
            passages = list(doomed.values())
            remaining = [p for p in _near_duplicates(index, passages) if p.id not in doomed]
            items = [passage for passage in passages if passage.role is None]
            said = _messages(space, passages)
            marks = {*map(mark, items), *_marks_as_entries(view, index, passages)}
            marks.update(*(transcripts.marks(m.session, m.key, m.at, m.text) for m in said))
            # An entry that has left MEMORY.md is still in the diary, and in snapshots.
            past = [e for e in written if e.id in doomed or marks & _marks_of(e.line)]
            marks.update(*(_marks_of(entry.line) for entry in past))
        with rows.change(0) as (connection, _):
            bury(rows, connection, marks)
            traces.owe(rows, connection)
        # The named passage's own file is last: after a failure, its id is good for another try.
        for name in dict.fromkeys((DIARY, *(item.source for item in reversed(items)))):
            if view.workspace.read(name):
                view.workspace.edit(name, partial(without, name, marks=marks))
        with space.view().reading() as (index, _), rows.change() as (connection, _):
            for batch in batches([message.number for message in said]):
                rows.delete(connection, tables.messages, tables.messages.c.number.in_(batch))
            traces.clear_rows(view, connection, index, doomed.keys() | {e.id for e in past})
        texts, sessions = [p.text for p in passages], {message.session for message in said}
        traces.clear_caches(view, doomed, texts, sessions)
    removed, left = ([Match(p, 1.0).hit(space.zone) for p in ps] for ps in (passages, remaining))
    return Forgotten(len(said), *_count_items(items), removed, left, marks=sorted(marks))


def _messages(space: Space, passages: Sequence[Passage]) -> list[sa.Row[Any]]:
    """The rows behind `passages`. One that was stored under two ids is one passage, in two rows."""
    numbers = {passage.unit for passage in passages if passage.role}
    sessions = {passage.source for passage in passages if passage.role}
    stored = [row for session in sessions for row in transcripts.of_session(space.rows, session)]
    named = {(m.session, m.role, m.at, m.text) for m in stored if m.number in numbers}
    return [m for m in stored if (m.session, m.role, m.at, m.text) in named]


def _of_source(index: Index, *sources: tuple[bool, str]) -> list[Passage]:
    return [index.passages[row] for source in sources for row in index.rows_of(source)]


def _text(pieces: Iterable[Passage]) -> str:
    return " ".join(piece.text for piece in pieces)


def _with_repeats(index: Index, passage: Passage) -> list[Passage]:
    """All pieces of it; and of a note's copies in its file, or of a message's echo in the reply."""
    pieces = entries.whole(index, passage)
    beside = _of_source(index, (passage.role is None, passage.source))
    units = [list(unit) for _, unit in groupby(beside, lambda other: other.unit)]
    if passage.role is None:
        marks = set(map(mark, pieces))
        return [piece for unit in units if marks & set(map(mark, unit)) for piece in unit]
    text = _text(pieces)
    claims = [part for part in sentences(text) if twins.weight(part) > 1][:_MAX_LISTED] or [text]
    for unit in (unit for unit in units if unit[0].unit > passage.unit):
        if passage.role == "assistant" or unit[0].role == "user":
            break
        reply = _text(unit)
        echoes = any(twins.repeats(reply, part, _ECHO) for part in claims)
        if echoes or twins.quotes_detail(reply, text):
            pieces += unit
    return pieces


def _sources(index: Index, entry: Passage, written: Sequence[Entry]) -> list[Passage]:
    """The passages that `entry` was promoted from, if it was."""
    if not (name := entry.promoted_from):
        return []
    if known := {e.id for e in written if mark(entry) in _marks_of(e.line)}:
        return list(filter(None, map(index.get, known)))
    # It was edited since, or OpenClaw promoted it.
    text = _text(entries.whole(index, entry))
    there = _of_source(index, (True, name), (False, name))
    return [p for p in there if p.role != "assistant" and _restates(text, p)]


def _promoted_from(
    index: Index, sources: Sequence[Passage], written: Sequence[Entry]
) -> Iterator[Passage]:
    """The entries that `sources` became."""
    origins: dict[str, set[str]] = {}
    for entry in written:
        for sign in _marks_of(entry.line):
            origins.setdefault(sign, set()).add(entry.id)
    for row in (index.rows["curated"] & index.rows["alive"]).nonzero()[0]:
        passage = index.passages[row]
        if there := [source for source in sources if source.source == passage.promoted_from]:
            known = origins.get(mark(passage))
            # An item's entry begins with the words of the items above it.
            is_below = any(
                f"{s.text[:80].rstrip(':')}{end}" in passage.text
                for s in there
                if not s.role
                for end in (": ", " › ")
            )
            if is_below or any(
                s.id in known if known else _restates(passage.text, s) for s in there
            ):
                yield from entries.whole(index, passage)


def _restates(text: str, source: Passage) -> bool:
    return twins.repeats(text, source.text) or twins.repeats(source.wording, text)


def _marks_of(line: str) -> set[str]:
    return marks_in(LONG_TERM, line.encode())


def _marks_as_entries(view: View, index: Index, passages: Sequence[Passage]) -> Iterator[str]:
    """A snapshot may hold an entry of which the live space knows nothing."""
    for passage in passages:
        if not entries.wrong_source(passage, view.audience.policy):
            said = entries.statement(passage, entries.whole(index, passage))
            if twins.weight(said):
                line = notes.promoted_item(passage, entries.worded(passage, said), view.now)
                yield from _marks_of(line)


def _near_duplicates(index: Index, passages: Sequence[Passage]) -> Iterable[Passage]:
    telling = [passage for passage in passages if twins.weight(passage.wording) > 1]
    found = {
        other.id: other
        for passage in telling[:_MAX_LISTED]
        for other in twins.alike(index, passage)
        if twins.repeats(other.wording, passage.wording) or twins.twins(passage, other, index)
    }
    for code in set(_CODE.findall(_text(telling[:_MAX_LISTED]))):
        rows = index.postings(code)
        quoting = (index.passages[row] for row in rows[index.rows["alive"][rows]][:_MAX_LISTED])
        found |= {other.id: other for other in quoting}
    return found.values()


def _count_items(passages: Sequence[Passage]) -> tuple[int, int]:
    """How many whole items are the person's, and how many were promoted."""
    items = {(p.source, p.unit): p.promoted_from is not None for p in passages}
    return len(items) - sum(items.values()), sum(items.values())
