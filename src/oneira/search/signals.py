"""What the ranker knows of a passage: a few hundred are picked cheaply, and then described."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oneira.search.embedder import Vectors
from oneira.search.index import ASKED, SAID_BY, Index, Mask
from oneira.search.periods import period
from oneira.search.terms import terms
from oneira.search.wording import CUES, TRAITS, UPDATES, language, questions, subject

Numbers = NDArray[Any]

CANDIDATES = 160
MAX_TERMS = 24  # of a longer query, the rarest
DAY = 86_400
_REGULAR = 5  # with this many turns, a name in a query says who spoke rather than what about
_UNRELATED = 0.1  # the built-in model's usual similarity of two unrelated texts
_PLACES = {"before2": 1, "before": 2, "after": 3, "after2": 4}  # in `_Reading.around`


@dataclass(frozen=True)
class Query:
    text: str
    now: datetime
    vector: Vectors | None = None
    built_in: bool = False  # whether `vector` is the built-in model's
    # The last turns of the conversation, which give a follow-up its subject.
    earlier: str = ""
    earlier_vector: Vectors | None = None


def describe(
    index: Index, query: Query, visible: Mask, count: int = CANDIDATES
) -> tuple[Numbers, dict[str, Numbers]]:
    """The `count` most promising visible rows, and each signal's value for them.

    Signals named `meaning...` need vectors. No row that is not visible affects any signal.
    """
    reading = _Reading(index, query, visible)
    rows = reading.candidates(count)
    around = reading.around(rows)
    return rows, reading.keywords(around) | reading.meaning(around) | reading.manner(around)


class _Reading:
    """One query against one index. Arrays over rows have a last entry that stands for no row."""

    def __init__(self, index: Index, query: Query, visible: Mask) -> None:
        self.index, self.query = index, query
        self.visible = np.append(visible, False)
        self.size = int(np.count_nonzero(visible))
        self.words = terms(query.text)
        self.period = period(query.text, query.now)
        self.said_by = np.zeros(len(self.visible), bool)
        shares = self._subject()
        self._weigh(shares)
        self.similarity = self._similarity()

    def _rows(self, term: str) -> Numbers:
        rows = self.index.postings(term)
        return np.asarray(rows[self.visible[rows]])

    def _subject(self) -> dict[str, float]:
        shares = subject(self.words) or dict.fromkeys(self.words, 1.0)
        regulars = []
        for term in shares:
            if len(rows := self._rows(SAID_BY + term)):
                self.said_by[rows] = True
                if len(rows) >= _REGULAR:
                    regulars.append(term)
        return {term: shares[term] for term in shares if term not in regulars} or shares

    def _weigh(self, shares: dict[str, float]) -> None:
        """Weights add up to one, so that a match is a share of the query in any size of memory."""
        found = {term: self._rows(term) for term in shares}
        self.terms = sorted(found, key=lambda term: len(found[term]) or np.inf)[:MAX_TERMS]
        self.postings = [found[term] for term in self.terms]
        self.holders = [np.count_nonzero(np.diff(rows)) + bool(len(rows)) for rows in self.postings]
        rarity = np.log1p((self.size + 30) / (np.array(self.holders) + 1))
        weights = rarity * [shares[term] for term in self.terms]
        self.weights = weights / weights.sum()
        self.breadth = sum(shares.values())
        self.loose = [
            np.concatenate([rows, *map(self._rows, set(self.index.relatives(term)) - {term})])
            for term, rows in zip(self.terms, self.postings, strict=True)
        ]
        self.updated = [
            np.concatenate([rows, *map(self._events, UPDATES.get(term, ()))])
            for term, rows in zip(self.terms, self.loose, strict=True)
        ]
        sources = self.index.rows["source"]
        self.source_cover = np.zeros(len(self.index.sources))
        for weight, rows in zip(self.weights, self.postings, strict=True):
            self.source_cover[sources[rows]] += weight

    def _events(self, term: str) -> Numbers:
        """Where "we moved" says where I live, "my sister moved" does not."""
        rows = self._rows(term)
        if CUES["doer"].isdisjoint(self.words):
            return rows
        return np.asarray(rows[self.index.rows["traits"][rows, TRAITS.index("doer")] > 0])

    def _similarity(self) -> Numbers:
        similarity: Numbers = np.zeros(len(self.visible), np.float32)
        vector, vectors = self.query.vector, self.index.vectors
        self.embedded = np.zeros(len(self.visible), bool)
        if vector is not None and vectors.shape[1] == len(vector):
            self.embedded = np.append(self.index.rows["embedded"], False) & self.visible
            similarity[:-1] = vectors @ vector
        if not self.query.built_in and self.embedded.any():
            # Another model has a scale of its own. Most of a memory is unrelated to any one query.
            low = min(float(np.quantile(similarity[self.embedded], 0.25)), 0.9)
            similarity = _UNRELATED + (1 - _UNRELATED) * (similarity - low) / (1 - low)
        return np.asarray(similarity * self.embedded)

    def candidates(self, count: int) -> Numbers:
        table = self.index.rows
        cover = np.zeros(len(self.visible), np.float32)
        for weight, rows in zip(self.weights, self.updated, strict=True):
            cover[rows] += weight
        own = np.where(self.embedded, self.similarity, 0.2 + 0.5 * cover) + cover
        own *= self.visible
        promise = own[:-1] + 0.3 * own[table["previous"]] + 0.15 * own[table["following"]]
        promise += 0.3 * self.said_by[:-1] + 0.3 * self.source_cover[table["source"]]
        if CUES["you"].isdisjoint(self.words):
            promise -= 0.25 * table["assistant"]
        if self.period:
            start, end = self.period.start.timestamp(), self.period.end.timestamp()
            promise += 0.4 * ((table["at"] >= start - DAY) & (table["at"] < end + 7 * DAY))
        rows = np.flatnonzero(self.visible)
        if len(rows) > count:
            rows = rows[np.argpartition(-promise[rows], count)[:count]]
        return rows[np.argsort(-promise[rows], kind="stable")]

    def around(self, rows: Numbers) -> Numbers:
        """`rows`, and beneath them their visible neighbours in the order of `_PLACES`, or -1."""

        def step(start: Numbers, link: str) -> Numbers:
            reached = self.index.rows[link][start]
            return np.where((start >= 0) & self.visible[reached], reached, -1)

        before, after = step(rows, "previous"), step(rows, "following")
        return np.stack([rows, step(before, "previous"), before, after, step(after, "following")])

    def _counts(self, postings: list[Numbers], around: Numbers) -> Numbers:
        """How often each term stands in each row of `around`."""
        slots = np.zeros(len(self.visible), np.int32)
        slots[around.ravel()] = np.arange(1, around.size + 1)
        counts = [np.bincount(slots[rows], minlength=around.size + 1) for rows in postings]
        return np.asarray(np.array(counts, np.float32)[:, slots[around]])

    def keywords(self, around: Numbers) -> dict[str, Numbers]:
        table, rows, weights = self.index.rows, around[0], self.weights
        counts = self._counts(self.postings, around)
        asked = self._counts([self._rows(ASKED + term) for term in self.terms], around[[0, 2]])
        lengths = table["length"][around] * (around >= 0)

        def bm25(counts: Numbers, length: Numbers) -> Numbers:
            return np.asarray(weights @ (counts * 2.2 / (counts + 0.5 + 0.7 * length)))

        own, window = counts[:, 0], counts.sum(axis=1)
        stated = own > asked[:, 0]
        found = {
            "bm25": bm25(own, lengths[0] / 30),
            "cover": weights @ (own > 0),
            "cover_loose": weights @ (self._counts(self.loose, rows) > 0),
            "cover_stated": weights @ stated,
            "cover_answered": weights @ (stated | (asked[:, 1] > 0)),
            "cover_with_before": weights @ (own + counts[:, 2] > 0),
            "bm25_window": bm25(window, lengths.sum(axis=0) / 150),
            "cover_window": weights @ (window > 0),
            "cover_source": self.source_cover[table["source"][rows]],
        }
        found |= {f"{name}_behind": found[name].max() - found[name] for name in found}
        found |= {f"cover_{name}": weights @ (counts[:, at] > 0) for name, at in _PLACES.items()}
        updated = weights @ (self._counts(self.updated, rows) > 0)
        best = np.zeros(len(self.index.sources))
        np.maximum.at(best, table["source"][rows], found["cover"])
        texts = [self.index.passages[row].text.lower() for row in rows.tolist()]
        phrases = np.zeros(len(rows))
        for phrase in self._phrases():
            phrases += [phrase in text for text in texts]
        return found | {
            "cover_asked": weights @ (asked[:, 1] > 0),
            "cover_by_event": updated - found["cover_loose"],
            "cover_whole": found["cover_loose"] > 0.99,
            "cover_none": updated == 0,
            "cover_local_behind": best[table["source"][rows]] - found["cover"],
            "phrases": np.log1p(phrases),
            "rarest": ((own > 0).T / np.sqrt(np.maximum(self.holders, 1))).max(axis=1),
        }

    def _phrases(self) -> list[str]:
        """Each two neighbouring words as they were typed, when one of them is of the subject."""
        text, wanted = self.query.text.lower(), set(self.terms)
        words = [(m, not wanted.isdisjoint(terms(m[0]))) for m in re.finditer(r"\w+", text)]
        pairs = [text[a.start() : b.end()] for (a, x), (b, y) in pairwise(words) if x or y]
        return pairs[:MAX_TERMS]

    def meaning(self, around: Numbers) -> dict[str, Numbers]:
        rows = around[0]
        if not self.embedded[rows].any():
            return {}
        near = self.similarity[around]
        vectors = self.index.vectors[rows]
        asks = self.index.rows["traits"][around[2], TRAITS.index("asks")]
        # The second pass: the other parts of an answer resemble its best parts.
        leaders = vectors[:5] @ vectors.T
        sources = self.index.rows["source"][rows]
        best = np.zeros(len(self.index.sources), np.float32)
        np.maximum.at(best, sources, near[0])
        return {
            "meaning": near[0],
            "meaning_source": best[sources],
            "meaning_source_behind": best.max() - best[sources],
            "meaning_above_usual": near[0] - (near[0].sum() + 5 * _UNRELATED) / (len(rows) + 5),
            "meaning_shared": vectors @ vectors.sum(axis=0) / (len(rows) + 10),
            "meaning_behind": near[0].max() - near[0],
            "meaning_close": np.maximum(near[0] - 0.5, 0),
            "meaning_far": np.maximum(0.25 - near[0], 0),
            "meaning_asked": near[2] * asks,
            "meaning_of_leaders": near[0, :5] @ leaders / 5,
            "meaning_known": self.embedded[rows],
        } | {f"meaning_{name}": near[at] for name, at in _PLACES.items()}

    def manner(self, around: Numbers) -> dict[str, Numbers]:
        """Who said it, when and how; and what kind of answer the query wants."""
        table, rows = self.index.rows, around[0]
        counts = np.log1p(table["traits"][around] * (around >= 0)[..., None], dtype=np.float32)
        lengths = np.log1p(table["length"][around] * (around >= 0))
        found: dict[str, Numbers] = dict(zip(TRAITS, counts[0].T, strict=True))
        for name in ("before", "after"):
            found[f"length_{name}"] = lengths[_PLACES[name]]
            for trait in ("self", "you", "asks"):
                found[f"{trait}_{name}"] = counts[_PLACES[name], :, TRAITS.index(trait)]
        wants = {cue: not CUES[cue].isdisjoint(self.words) for cue in CUES}
        assistant, at = table["assistant"][rows], table["at"][rows]
        days = np.nan_to_num((self.query.now.timestamp() - at) / DAY, nan=30)
        everywhere = np.ones(len(rows))
        is_question = wants["asking"] or bool(questions(self.query.text))
        return (
            found
            | self._dates(at, found["time"] > 0)
            | {
                "length": lengths[0],
                "opens": around[1] < 0,
                "assistant": assistant,
                "assistant_wanted": assistant * wants["you"],
                "speaker_named": self.said_by[rows],
                "other_named": ~self.said_by[rows] * self.said_by.any(),
                "time_wanted": (found["time"] > 0) * wants["when"],
                "number_wanted": (found["numbers"] > 0) * wants["amount"],
                "age": np.log1p(np.minimum(np.abs(days), 365)),
                "not_yet_said": days < -1,
                "same_language": table["language"][rows] == language(self.words),
                "memory_size": everywhere * np.log(np.clip(self.size, 10, 1000)),
                "query_breadth": everywhere * np.log1p(self.breadth),
                "query_asks": everywhere * is_question,
                "query_wants_time": everywhere * wants["when"],
                "query_has_subject": everywhere * bool(subject(self.words)),
            }
        )

    def _dates(self, at: Numbers, tells_time: Numbers) -> dict[str, Numbers]:
        """People tell of a day on that day, or soon after with a word such as "yesterday"."""
        start = self.period.start.timestamp() if self.period else np.nan
        end = self.period.end.timestamp() if self.period else np.nan
        early, late = (start - at) / DAY, (at - end) / DAY

        def fading(days: Numbers, scale: float) -> Numbers:
            return np.where(days > 0, scale / (scale + np.abs(days)), 0)

        within = (early <= 0) & (late <= 0)
        return {
            "in_period": within,
            "in_short_period": within & (end - start < 10 * DAY),
            "outside_period": (early > 0) | (late > 0),
            "before_period": fading(early, 3),
            "after_period": fading(late, 4),
            "told_after_period": fading(late, 20) * tells_time,
        }
