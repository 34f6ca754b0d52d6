"""Orders the passages that an audience may read by how well they answer a query."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from oneira.search.embedder import Vectors
from oneira.search.index import Index, Mask
from oneira.search.passages import Match
from oneira.search.terms import terms

RELATED = 0.3  # below this score, a passage has nothing to do with the query
ANSWERS = 0.8  # from this score on, it plainly answers


@dataclass(frozen=True)
class Query:
    text: str
    now: datetime
    vector: Vectors | None = None
    built_in: bool = False  # whether `vector` is the built-in model's
    # The last turns of the conversation, which give a follow-up its subject.
    earlier: str = ""
    earlier_vector: Vectors | None = None


def rank(index: Index, query: Query, visible: Mask, limit: int) -> list[Match]:
    count = int(visible.sum())
    covered, whole = np.zeros(len(visible)), 1e-9
    for term in set(terms(query.text)):
        rows = np.unique(index.postings(term))
        rows = rows[visible[rows]]
        weight = np.log(1 + (count - len(rows) + 0.5) / (len(rows) + 0.5)) if len(rows) else 0.2
        covered[rows] += weight
        whole += weight
    scores = covered / whole
    if query.vector is not None and index.vectors.shape[1]:
        scores = 1 - (1 - 0.8 * scores) * (
            1 - np.clip(index.vectors @ query.vector * 1.4 - 0.2, 0, 1)
        )
    best = np.argsort(-scores * visible)[:limit]
    return [
        Match(index.passages[r], float(scores[r])) for r in best if visible[r] and scores[r] > 0.1
    ]
