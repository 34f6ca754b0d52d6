"""What a request should respect, found by meaning. `training/preferences.py` fits the weights."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import numpy as np

from oneira.recall.gate import Purpose
from oneira.search import statements
from oneira.search.classifier import weights
from oneira.search.embedder import Vectors
from oneira.search.index import Index, Mask
from oneira.search.passages import Match, Passage

WEIGHTS = Path(__file__).with_suffix(".npz")

_MAX_CONSIDERED = 64
_IMPORTANCE = 0.15  # in log odds, for each step from the usual 5


class Preferences:
    """The rows of one index that may bear on a request, so that no message scans all of them."""

    def __init__(self) -> None:
        self._sifted = np.zeros(0, bool)
        self._rows = np.zeros(0, np.intp)
        self._vectors = np.zeros((0, 0), np.float32)  # of `_rows`, with room to grow
        self._standing: dict[int, bool] = {}

    def matches(
        self, index: Index, visible: Mask, vector: Vectors, purposes: Mapping[Purpose, float]
    ) -> Iterator[Match]:
        """Curated entries and standing facts that bear on a message, the best first."""
        self._follow(index)
        if not len(self._rows):
            return
        fitted = weights(WEIGHTS)
        odds = self._vectors[: len(self._rows)] @ (vector @ fitted["projection"])
        odds += openness(purposes) @ fitted["openness"]
        near = np.flatnonzero((odds > -5 * _IMPORTANCE) & visible[self._rows])
        near = near[np.argsort(-odds[near], kind="stable")[:_MAX_CONSIDERED]]
        weighed = [
            (float(odds[at]) + _IMPORTANCE * (index.passages[row].importance - 5), row)
            for at, row in zip(near, self._rows[near].tolist(), strict=True)
        ]
        for score, row in sorted(weighed, reverse=True):
            if score > 0 and self.is_standing(index, row, built_in=True):
                # It bears on the message and does not answer it, so it stays below `ANSWERS`.
                yield Match(index.passages[row], 0.5 + 0.25 * score / (2 + score))

    def is_standing(self, index: Index, row: int, built_in: bool) -> bool:
        """Whether a row is curated, or is the person stating a lasting fact about themselves."""
        passage = index.passages[row]
        if passage.role != "user":
            return passage.is_curated
        if not (built_in and index.rows["embedded"][row]):
            return _sounds_standing(passage)
        if row not in self._standing:
            chances = statements.chances(passage.text, index.vectors[row])
            self._standing[row] = chances["standing"] >= 0.5
        return self._standing[row]

    def _follow(self, index: Index) -> None:
        """Sift the rows that got their vector since the last call."""
        table = index.rows
        sifted = np.append(self._sifted, np.zeros(len(table) - len(self._sifted), bool))
        new = np.flatnonzero(table["embedded"] & ~sifted)
        if not len(new):
            return
        sieve = weights(WEIGHTS)["sieve"]
        likely = (index.vectors[new[0] : new[-1] + 1] @ sieve[:-1] + sieve[-1] > 0)[new - new[0]]
        said = [row for row in new[likely].tolist() if index.passages[row].role == "user"]
        rows = np.concatenate([self._rows, new[table["curated"][new]], np.array(said, np.intp)])
        if len(rows) > len(self._vectors):
            self._vectors = np.resize(self._vectors, (len(rows) * 5 // 4, len(sieve) - 1))
        if len(rows):
            self._vectors[len(self._rows) : len(rows)] = index.vectors[rows[len(self._rows) :]]
        self._rows, self._sifted = rows, table["embedded"].copy()


def openness(purposes: Mapping[Purpose, float]) -> Vectors:
    """The signals of how far a message's best answer depends on who sent it."""
    impersonal = purposes["world"] + purposes["puzzle"] + purposes["someone"]
    return np.array([purposes["advice"], impersonal, purposes["past"], 1], np.float32)


@lru_cache(maxsize=4096)
def _sounds_standing(passage: Passage) -> bool:
    return statements.chances(passage.text)["standing"] >= 0.5
