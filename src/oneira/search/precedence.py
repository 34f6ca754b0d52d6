"""Which of several matching passages should lead: the source, not its echoes; the current fact."""

from itertools import pairwise

import numpy as np

from oneira.search.shortlist import DAY, Numbers, Shortlist
from oneira.search.signals import Signals
from oneira.search.terms import terms
from oneira.search.wording import CUES, subject

_MUTED = 0.14  # the share of its score that an echo keeps: too little to be listed
_SHORT = 40  # terms; a longer reply says something of its own, unless it answers the same question
_BRIEF, _RARE = 14, 4  # terms of a passage, and passages with a term
_SOURCES = 8  # how many of the best passages an echo is compared with


def without_echoes(shortlist: Shortlist, signals: Signals, scores: Numbers) -> Numbers:
    """Mute earlier askings of the query, and replies that only repeat what memory told them."""
    index, query, rows = shortlist.index, shortlist.query, shortlist.rows
    table, wanted = index.rows, set(query.words)
    known: dict[int, set[str]] = {}

    def news(row: int) -> set[str]:
        if row not in known:
            known[row] = subject(terms(index.passages[row].wording)).keys() - wanted
        return known[row]

    asks = (signals["only_asks"] > 0) & ~signals["assistant"]
    marked = signals["asks"] > 0
    muted = asks & marked & (shortlist.similarity[rows] >= 0.8)
    short = table["length"][rows] <= len(wanted) + 8
    for at in np.flatnonzero(asks & ~muted & short & (signals["cover"] >= 0.5)):
        muted[at] = len(news(rows[at]) - CUES["asking"]) <= marked[at]

    scores = np.where(muted, scores * _MUTED, scores)
    answers_again = shortlist.among(table["following"][rows[muted]]) & signals["assistant"]
    suspect = answers_again | (signals["assistant"] & (table["length"][rows] <= _SHORT))
    order = np.argsort(-scores)[: np.count_nonzero(scores >= 0.2)].tolist()
    sources = [at for at in order if not suspect[at]][:_SOURCES]
    answered = bool(sources) and scores[sources[0]] >= 0.7

    def repeats(at: int, source: int) -> bool:
        if table["at"][rows[source]] > table["at"][rows[at]] + DAY:
            return False
        said, given = news(rows[at]), news(rows[source])
        # A reply to the same question needs little in common with a source to be its echo.
        enough = min(len(said) / 4, len(given) / 2) if answers_again[at] else len(said) * 0.6
        return len(said & given) >= max(1, enough)

    suspects = [at for at in order if suspect[at]]
    for at in sorted(suspects, key=rows.__getitem__):
        if answers_again[at] and (answered or not news(rows[at])):
            scores[at] *= _MUTED
        elif repeated := [source for source in sources if repeats(at, source)]:
            scores[repeated[0]] = max(scores[repeated[0]], scores[at])
            scores[at] *= _MUTED
        elif answers_again[at]:
            sources.append(at)
    return scores


def _replace(shortlist: Shortlist, signals: Signals, leader: int) -> Numbers:
    """Brief news of the leader's own subject: "sold the Skoda", "new number: …"."""
    index, rows = shortlist.index, shortlist.rows
    brief = index.rows["length"][rows] <= _BRIEF
    if not brief[leader]:
        return np.zeros(len(rows), bool)
    words = subject(terms(index.passages[rows[leader]].text))
    rare = [held for held in map(shortlist.holding, words) if len(held) <= _RARE]
    is_news = (signals["change"] > 0) & shortlist.among(*rare)
    for at in np.flatnonzero(brief & shortlist.among(shortlist.holding("new"))):
        pairs = pairwise(terms(index.passages[rows[at]].text))
        is_news[at] |= any(first == "new" and then in shortlist.terms for first, then in pairs)
    has_detail = (signals["names"] > 0) | (signals["numbers"] > 0)
    return np.asarray(brief & is_news & has_detail)


def with_current_first(shortlist: Shortlist, signals: Signals, scores: Numbers) -> Numbers:
    """Of statements about the same thing, lead with the last one made by the time asked about."""
    index, query, rows = shortlist.index, shortlist.query, shortlist.rows
    leader, at = int(scores.argmax()), np.nan_to_num(index.rows["at"][rows])  # undated is oldest
    # A rival has each word of the query that the leader has, or it may be about someone else.
    held = np.array([shortlist.among(holders) for holders in shortlist.updated])
    covers = held[held[:, leader]].all(axis=0)
    by_event = signals["cover_by_event"] > 0
    alike = 0.5 * covers * (~by_event | (signals["names"] > 0))
    if query.built_in and shortlist.embedded[rows[leader]]:
        by_meaning = index.vectors.take(rows, axis=0) @ index.vectors[rows[leader]]
        alike = np.where(shortlist.embedded[rows], by_meaning, alike)
    restates = covers & (alike >= 0.5) & (scores >= max(0.8, scores[leader] - 0.08))
    changes = (signals["change"] > 0) & (alike >= 0.33) & (scores >= 0.45)
    changes |= by_event & covers & (alike >= 0.25)
    changes |= _replace(shortlist, signals, leader) & (alike >= 0.33)
    rivals = (restates | changes) & (at > at[leader])
    named = query.period
    end = named.end.timestamp() if named else query.now.timestamp() + DAY
    if named and at[leader] > end + 31 * DAY:  # too late to be a report of that time
        rivals = covers & (alike >= 0.25) & (scores >= 0.5)
    rivals &= (at <= end) & ~signals["assistant"] & (signals["only_asks"] == 0)
    if not rivals.any():
        return scores
    scores = scores.copy()
    scores[np.where(rivals, at, -np.inf).argmax()] = scores[leader] + (1 - scores[leader]) / 10
    return scores
