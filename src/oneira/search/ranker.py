"""Orders the passages that an audience may read by how well they answer a query."""

from dataclasses import replace

import numpy as np

from oneira.search.index import Index, Mask
from oneira.search.network import networks
from oneira.search.passages import Match
from oneira.search.precedence import with_current_first, without_echoes
from oneira.search.query import Query
from oneira.search.shortlist import CANDIDATES, Numbers, Shortlist
from oneira.search.signals import Signals, describe
from oneira.search.twins import lift_entries
from oneira.search.wording import is_follow_up

__all__ = ["ANSWERS", "FAINT", "RELATED", "Query", "rank"]

FAINT = 0.15  # below this score, a passage is not worth listing
RELATED = 0.3  # below this score, a passage has nothing to do with the query
ANSWERS = 0.8  # from this score on, it plainly answers
_SURE = 0.6


def rank(index: Index, query: Query, visible: Mask, limit: int) -> list[Match]:
    """The best `limit` of the `visible` rows. A score means the same whatever the query."""
    scores = _scores(index, query, visible, limit)
    if query.earlier and is_follow_up(query.text):
        # What fits the subject need not answer the follow-up, so it never plainly answers.
        for row, score in _scores(index, _with_subject(query), visible, limit).items():
            scores[row] = max(scores.get(row, 0), score * ANSWERS)
    lift_entries(index, scores)
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
    return [Match(index.passages[row], scores[row]) for row in best]


def _with_subject(query: Query) -> Query:
    vector = query.earlier_vector
    if vector is not None and query.vector is not None:
        vector = vector + 0.5 * query.vector
        vector = vector / np.linalg.norm(vector)
    return replace(query, text=f"{query.earlier}\n{query.text}", vector=vector)


def _scores(index: Index, query: Query, visible: Mask, limit: int) -> dict[int, float]:
    if not (visible.any() and query.words):
        return {}
    shortlist = Shortlist(index, query, visible, max(CANDIDATES, limit))
    signals = describe(shortlist)
    scores = without_echoes(shortlist, signals, _fitted(shortlist, signals))
    scores = with_current_first(shortlist, signals, scores)
    # With no word of the query, a passage needs something to say, or a question to answer.
    is_empty = (signals["content"] < np.log1p(2)) & (signals["asks_before"] == 0)
    is_doubtful = is_empty | (scores.max() < RELATED)
    kept = (scores >= FAINT) & ~(signals["cover_none"] & is_doubtful & (scores < _SURE))
    return dict(zip(shortlist.rows[kept].tolist(), scores[kept].tolist(), strict=True))


def _fitted(shortlist: Shortlist, signals: Signals) -> Numbers:
    fits, embedded = networks(), shortlist.embedded[shortlist.rows]
    if not embedded.any():
        return fits["keywords"].scores(signals)
    scores = fits["hybrid"].scores(signals)
    if shortlist.query.built_in and embedded.all():
        return scores
    by_keyword = fits["keywords"].scores(signals)
    if not shortlist.query.built_in:  # its similarities are only roughly on the fitted scale
        scores = np.maximum(scores, by_keyword)
    return np.where(embedded, scores, by_keyword)
