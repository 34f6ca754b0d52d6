"""The one pass over all rows: it picks the few that are worth a closer look.

No row that is not visible affects any number here.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oneira.search.index import SAID_BY, Index, Mask
from oneira.search.query import Query
from oneira.search.wording import CUES, TRAITS, UPDATES, subject

Numbers = NDArray[Any]

CANDIDATES = 160
MAX_TERMS = 24  # of a longer query, the rarest
DAY = 86_400
UNRELATED = 0.1  # the built-in model's usual similarity of two unrelated texts
_WORTH_THREADS = 30_000  # rows. Once woken, BLAS's threads spin on every core for a while
_REGULAR = 5  # with this many turns, a name in a query says who spoke rather than what about


class Shortlist:
    """`rows`, most promising first. An array over all rows has a last entry for "no row", -1."""

    def __init__(self, index: Index, query: Query, visible: Mask, count: int = CANDIDATES) -> None:
        self.index, self.query = index, query
        self.visible = np.append(visible, False)
        self.size = int(np.count_nonzero(visible))
        self.said_by = np.zeros(len(self.visible), bool)  # by someone whom the query names
        self.names: list[str] = []
        self._weigh(self._subject())
        self._compare()
        self.rows = self._most_promising(count)
        before, after = self._step(self.rows, "previous"), self._step(self.rows, "following")
        farther = self._step(before, "previous"), self._step(after, "following")
        self.around = np.stack([self.rows, farther[0], before, after, farther[1]])

    def holding(self, term: str) -> Numbers:
        rows = self.index.postings(term)
        return np.asarray(rows[self.visible.take(rows)])

    def among(self, *lists: Numbers) -> Numbers:
        """Which of `rows` are in any of these lists of rows."""
        marks = np.zeros(len(self.visible), bool)
        for rows in lists:
            marks[rows] = True
        return np.asarray(marks[self.rows])

    def _subject(self) -> dict[str, float]:
        shares = subject(self.query.words) or dict.fromkeys(self.query.words, 1.0)
        for term in shares:
            if len(rows := self.holding(SAID_BY + term)):
                self.said_by[rows] = True
                if len(rows) >= _REGULAR:
                    self.names.append(term)
        return {term: shares[term] for term in shares if term not in self.names} or shares

    def _weigh(self, shares: dict[str, float]) -> None:
        """Weights add up to one, so that a match is a share of the query in any size of memory."""
        found = {term: self.holding(term) for term in shares}
        self.terms = sorted(found, key=lambda term: len(found[term]) or np.inf)[:MAX_TERMS]
        self.exact = [found[term] for term in self.terms]
        self.holders = np.array([len(r) - np.count_nonzero(r[1:] == r[:-1]) for r in self.exact])
        weights = np.log1p((self.size + 30) / (self.holders + 1)) * [shares[t] for t in self.terms]
        self.weights = (weights / weights.sum()).astype(np.float32)
        self.breadth = sum(shares.values())
        self.loose = [
            np.concatenate([rows, *map(self.holding, set(self.index.relatives(term)) - {term})])
            for term, rows in zip(self.terms, self.exact, strict=True)
        ]
        self.updated = [
            np.concatenate([rows, *map(self._telling_of, UPDATES.get(term, ()))])
            for term, rows in zip(self.terms, self.loose, strict=True)
        ]
        self.source_cover = np.zeros(len(self.index.sources), np.float32)
        for weight, rows in zip(self.weights, self.exact, strict=True):
            self.source_cover[self.index.rows["source"][rows]] += weight

    def _telling_of(self, event: str) -> Numbers:
        """Where "we moved" says where I live, "my sister moved" does not."""
        rows = self.holding(event)
        if CUES["doer"].isdisjoint(self.query.words):
            return rows
        return np.asarray(rows[self.index.rows["traits"][rows, TRAITS.index("doer")] > 0])

    def _compare(self) -> None:
        similarity: Numbers = np.zeros(len(self.visible), np.float32)
        vector, vectors = self.query.vector, self.index.vectors
        self.embedded = np.zeros(len(self.visible), bool)
        if vector is not None and vectors.shape[1] == len(vector):
            self.embedded = np.append(self.index.rows["embedded"], False) & self.visible
            scan = np.matmul if len(vectors) > _WORTH_THREADS else np.vecdot
            similarity[:-1] = scan(vectors, vector)
        if not self.query.built_in and self.embedded.any():
            # Another model has a scale of its own. Most of a memory is unrelated to any one query.
            low = min(float(np.quantile(similarity[self.embedded], 0.25)), 0.9)
            similarity = UNRELATED + (1 - UNRELATED) * (similarity - low) / (1 - low)
        self.similarity = similarity * self.embedded

    def _most_promising(self, count: int) -> Numbers:
        table = self.index.rows
        cover = np.zeros(len(self.visible), np.float32)
        for weight, rows in zip(self.weights, self.updated, strict=True):
            cover[rows] += weight
        own = (np.where(self.embedded, self.similarity, 0.2 + 0.5 * cover) + cover) * self.visible
        near = own.take(table["previous"]) + 0.5 * own.take(table["following"])
        promise = own[:-1] + 0.3 * (near + self.said_by[:-1] + self.source_cover[table["source"]])
        if CUES["you"].isdisjoint(self.query.words):
            promise -= np.float32(0.25) * table["assistant"]
        if named := self.query.period:
            start, end = named.start.timestamp() - DAY, named.end.timestamp() + 7 * DAY
            promise += np.float32(0.4) * ((table["at"] >= start) & (table["at"] < end))
        rows = np.flatnonzero(self.visible)
        if len(rows) > count:
            among = promise[rows]
            rows = rows[among >= np.partition(among, -count)[-count]]
        # Of equals, the newest: a fact that is said every day should show its last date.
        return np.asarray(rows[np.argsort(promise[rows], kind="stable")[::-1][:count]])

    def _step(self, start: Numbers, link: str) -> Numbers:
        reached = self.index.rows[link][start]
        return np.asarray(np.where((start >= 0) & self.visible[reached], reached, -1))
