"""Which of several matching passages should lead: the source, not its echoes; the current fact."""

import numpy as np

from oneira.search.index import Index
from oneira.search.periods import period
from oneira.search.signals import DAY, Numbers, Query
from oneira.search.terms import terms
from oneira.search.wording import CUES, subject

_MUTED = 0.14  # the share of its score that an echo keeps: too little to be listed
_SHORT = 40  # terms; a longer reply says something of its own, unless it answers the same question
_SOURCES = 8  # how many of the best passages an echo is compared with


def without_echoes(
    index: Index, query: Query, rows: Numbers, signals: dict[str, Numbers], scores: Numbers
) -> Numbers:
    """Mute earlier askings of the query, and replies that only repeat what memory told them."""
    table, wanted = index.rows, set(terms(query.text))
    known: dict[int, set[str]] = {}

    def news(row: int) -> set[str]:
        if row not in known:
            known[row] = subject(terms(index.passages[row].wording)).keys() - wanted
        return known[row]

    meaning = signals.get("meaning", np.zeros(len(rows)))
    asks = (signals["only_asks"] > 0) & ~signals["assistant"]
    marked = signals["asks"] > 0
    muted = asks & marked & (meaning >= 0.8)
    short = table["length"][rows] <= len(wanted) + 8
    for at in np.flatnonzero(asks & ~muted & short & (signals["cover"] >= 0.5)):
        muted[at] = len(news(rows[at]) - CUES["asking"]) <= marked[at]

    answers_again = np.isin(table["previous"][rows], rows[muted]) & signals["assistant"]
    suspect = answers_again | (signals["assistant"] & (table["length"][rows] <= _SHORT))
    order = [at for at in np.argsort(-scores).tolist() if scores[at] >= 0.2 and not muted[at]]
    sources = [rows[at] for at in order if not suspect[at]][:_SOURCES]
    for at in sorted(filter(suspect.__getitem__, order), key=rows.__getitem__):
        row = rows[at]
        # A reply to the same question needs little in common with a source to be its echo.
        share = 0.25 if answers_again[at] else 0.5
        muted[at] = any(
            len(news(row) & news(source)) >= max(1, share * len(news(row)))
            or (answers_again[at] and len(news(row) & news(source)) > len(news(source)) / 2)
            for source in sources
            if not table["at"][source] > table["at"][row] + DAY
        )
        if answers_again[at] and not muted[at]:
            sources.append(row)
    return np.where(muted, scores * _MUTED, scores)


def with_current_first(
    index: Index, query: Query, rows: Numbers, signals: dict[str, Numbers], scores: Numbers
) -> Numbers:
    """Of statements about the same thing, lead with the last one made by the time asked about."""
    leader = int(scores.argmax())
    at = index.rows["at"][rows]
    if "meaning" in signals:
        alike = index.vectors[rows] @ index.vectors[rows[leader]]
    else:
        alike = 0.7 * (signals["cover"] >= signals["cover"][leader])
    restates = (alike >= 0.6) & (scores >= max(0.8, scores[leader] - 0.08))
    changes = (signals["change"] > 0) & (alike >= 0.3) & (scores >= 0.5)
    rivals = (restates | changes) & ~signals["assistant"] & (signals["only_asks"] == 0)
    if named := period(query.text, query.now):
        end = named.end.timestamp()
        if at[leader] > end + 31 * DAY:  # too late to be a report of that time
            rivals = (alike >= 0.3) & (scores >= 0.5) & ~signals["assistant"]
            rivals &= at <= end
        else:
            rivals &= (at > at[leader]) & (at <= end)
    else:
        rivals &= (at > at[leader]) & ~signals["not_yet_said"]
    if not rivals.any():
        return scores
    scores = scores.copy()
    scores[np.where(rivals, at, -np.inf).argmax()] = scores[leader] + (1 - scores[leader]) / 10
    return scores
