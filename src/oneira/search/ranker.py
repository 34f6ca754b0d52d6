"""Orders the passages that an audience may read by how well they answer a query."""

from dataclasses import replace

import numpy as np

from oneira.search.index import Index, Mask
from oneira.search.network import networks
from oneira.search.passages import Match
from oneira.search.precedence import with_current_first, without_echoes
from oneira.search.signals import CANDIDATES, Numbers, Query, describe
from oneira.search.terms import terms
from oneira.search.wording import is_follow_up

__all__ = ["ANSWERS", "FAINT", "RELATED", "Query", "rank"]

FAINT = 0.15  # below this score, a passage is not worth listing
RELATED = 0.3  # below this score, a passage has nothing to do with the query
ANSWERS = 0.8  # from this score on, it plainly answers


def rank(index: Index, query: Query, visible: Mask, limit: int) -> list[Match]:
    """The best `limit` of the `visible` rows. A score means the same whatever the query."""
    scores = _scores(index, query, visible, limit)
    if query.earlier and is_follow_up(query.text):
        # What fits the subject need not answer the follow-up, so it never plainly answers.
        for row, score in _scores(index, _with_subject(query), visible, limit).items():
            scores[row] = max(scores.get(row, 0), score * ANSWERS)
    best = sorted(scores, key=scores.__getitem__, reverse=True)[:limit]
    return [Match(index.passages[row], scores[row]) for row in best]


def _with_subject(query: Query) -> Query:
    vector = query.earlier_vector
    if vector is not None and query.vector is not None:
        vector = vector + 0.5 * query.vector
        vector = vector / np.linalg.norm(vector)
    return replace(query, text=f"{query.earlier}\n{query.text}", vector=vector)


def _scores(index: Index, query: Query, visible: Mask, limit: int) -> dict[int, float]:
    if not (visible.any() and terms(query.text)):
        return {}
    rows, signals = describe(index, query, visible, max(CANDIDATES, limit))
    scores = without_echoes(index, query, rows, signals, _fitted(query, signals))
    scores = with_current_first(index, query, rows, signals, scores)
    kept = scores >= FAINT
    return dict(zip(rows[kept].tolist(), scores[kept].tolist(), strict=True))


def _fitted(query: Query, signals: dict[str, Numbers]) -> Numbers:
    fits = networks()
    if "meaning" not in signals:
        return fits["keywords"].scores(signals)
    scores = fits["hybrid"].scores(signals)
    if query.built_in and signals["meaning_known"].all():
        return scores
    by_keyword = fits["keywords"].scores(signals)
    if not query.built_in:  # its similarities are only roughly on the scale that was fitted
        scores = np.maximum(scores, by_keyword)
    return np.where(signals["meaning_known"], scores, by_keyword)
