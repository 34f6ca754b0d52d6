"""Entries that reach a reply with no model call."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple
from weakref import WeakKeyDictionary

from oneira.recall import gate
from oneira.recall.preferences import Preferences
from oneira.recall.triggers import Triggers
from oneira.search.index import Index, Mask
from oneira.search.passages import Match, Passage
from oneira.search.ranker import ANSWERS, Query
from oneira.search.twins import repeats, twins

MAX_ENTRIES = 3

_CLOSE = 0.65  # from this score of the ranker's on, a standing fact is about the message's subject
_TIE = 0.015  # between two scores
_HALF_DAY = 43_200


class Lane(NamedTuple):
    entries: list[Match]  # in the context whatever the status, in this order
    strong: str | None = None  # why no deep recall is needed, if none is


# What has been picked out of each index, whose rows are only ever appended.
_shelves = WeakKeyDictionary[Index, tuple[Triggers, Preferences]]()


def fast_lane(index: Index, visible: Mask, query: Query, ranked: Sequence[Match]) -> Lane:
    if index not in _shelves:
        _shelves[index] = Triggers(), Preferences()
    triggers, preferences = _shelves[index]
    called = [Match(e, 1.0) for e in triggers.entries(index, visible, query.whole or query.text)]
    answers, ahead = _answers(index, query, ranked)

    # An outdated entry follows what outdates it, even when its trigger was said.
    outdated = {match.passage.id for match in answers} if ahead else set()
    current = [match for match in called if match.passage.id not in outdated]
    entries = _distinct(index, [], chain(current, ahead[:1], called, answers))
    by_meaning = _by_meaning(index, visible, query, ranked, preferences)
    entries += _distinct(index, entries, _led(_distinct(index, entries, by_meaning), ranked))

    if called:
        return Lane(entries, "the message holds a trigger phrase")
    return Lane(entries, "a curated entry answers the message" if answers and not ahead else None)


def unseen(index: Index, entries: Sequence[Match], matches: Iterable[Match]) -> list[Match]:
    """`matches` without those that only say again what a curated one of the `entries` says."""
    curated = [entry.passage for entry in entries if entry.passage.is_curated]
    return [
        match
        for match in matches
        if not any(e is not match.passage and _restates(index, match.passage, e) for e in curated)
    ]


def _answers(
    index: Index, query: Query, ranked: Sequence[Match]
) -> tuple[list[Match], list[Match]]:
    """The curated entries that plainly answer, and the other passages that must lead them."""
    answering = [match for match in ranked if match.score >= ANSWERS]
    curated = [match for match in answering if match.passage.is_curated]
    if not curated:
        return [], []
    others = [match for match in unseen(index, curated, answering) if match not in curated]
    if query.period:  # the ranker knows what held at the time asked about
        return curated, [match for match in others if match.score > curated[0].score]
    best = curated[0].score
    curated.sort(key=lambda m: (m.score < best - _TIE, _age(m), -m.passage.importance))
    # One that scores higher may be about something else, which the entry only resembles.
    ahead = [m for m in others if _is_newer(m.passage, curated[0].passage) or m.score > best]
    # What the person said outranks what the assistant did.
    return curated, sorted(ahead, key=lambda match: match.passage.role == "assistant")


def _by_meaning(
    index: Index, visible: Mask, query: Query, ranked: Sequence[Match], preferences: Preferences
) -> Iterator[Match]:
    purposes = gate.purposes(query)
    found: Iterable[Match] = ()
    if query.built_in and query.vector is not None:
        found = preferences.matches(index, visible, query.vector, purposes)
    if purposes["advice"] + purposes["past"] >= 0.5:
        close = (
            match
            for match in ranked[:MAX_ENTRIES]
            if match.score >= _CLOSE
            and preferences.is_standing(index, index.row_of[match.passage.id], query.built_in)
        )
        found = chain(found, close)
    in_sight = f"{query.earlier}\n{query.text}"
    return (m for m in found if m.passage.is_curated or m.passage.text not in in_sight)


def _led(matches: list[Match], ranked: Sequence[Match]) -> list[Match]:
    """Newest first; but a fact about the message's subject follows what answers it better."""
    close = {match.passage.id for match in ranked if match.score >= _CLOSE}
    is_rivalled = any(match.passage.id in close for match in matches)
    leader = [m for m in ranked[:1] if m.score >= ANSWERS and m.passage.role != "assistant"]
    return (leader if is_rivalled else []) + sorted(matches, key=_age)


def _distinct(index: Index, taken: list[Match], matches: Iterable[Match]) -> list[Match]:
    """The first of `matches` that say something new, as many as there is room for after `taken`."""
    kept, remaining = list(taken), iter(matches)
    while len(kept) < MAX_ENTRIES and (match := next(remaining, None)):
        if not any(_restates(index, match.passage, other.passage) for other in kept):
            kept.append(match)
    return kept[len(taken) :]


def _restates(index: Index, passage: Passage, entry: Passage) -> bool:
    """Whether `passage` is `entry`, its source, its twin, or a reply that repeats it."""
    if passage.source == entry.promoted_from and abs((passage.at or 0) - (entry.at or 0)) < 1:
        # In every word, since the note may have been corrected.
        said = f"{passage.speaker or ''} {passage.wording}"
        if repeats(said, entry.text, 1.0) or repeats(entry.text, passage.text, 1.0):
            return True
    if passage.role == "assistant" and repeats(passage.text, entry.text, 1.0):
        return True
    return twins(passage, entry, index)


def _is_newer(passage: Passage, entry: Passage) -> bool:
    """An undated entry is older than anything dated. A day's note may be from late that day."""
    if passage.at is None or entry.at is None:
        return passage.at is not None
    if passage.source == entry.promoted_from and passage.at == entry.at:
        return True
    return passage.at + _HALF_DAY * (passage.whole_day and not entry.whole_day) > entry.at


def _age(match: Match) -> float:
    return -(match.passage.at or 0)
