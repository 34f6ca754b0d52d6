"""One space's passages in memory: keyword postings, vectors, and a few numbers a row."""

import json
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oneira.audience import Audience
from oneira.search.passages import Passage, Passages
from oneira.search.terms import terms
from oneira.search.wording import TRAITS, language, questions, traits
from oneira.store.database import digest

Mask = NDArray[np.bool_]
Source = tuple[bool, str]  # whether it is a file, and its name: a session may be named like a file

# Before a term, these name its postings as a speaker's name, and within a question.
SAID_BY, ASKED = "@", "?"

_ROW = np.dtype(
    [
        ("at", "f8"),  # NaN when undated
        ("source", "i4"),
        ("length", "i4"),  # in terms
        ("previous", "i4"),  # the neighbours in the same source, or -1
        ("following", "i4"),
        ("alive", "?"),
        ("embedded", "?"),
        ("assistant", "?"),
        ("curated", "?"),
        ("language", "u1"),
        ("traits", "u1", len(TRAITS)),
    ],
    align=True,
)


class Index:
    """Rows are only appended. A removed one is marked, and goes when the index is next packed."""

    def __init__(self) -> None:
        self.passages = Passages()
        self.row_of: dict[str, int] = {}  # live passages, by id
        self.sources: dict[Source, int] = {}
        self.waiting: dict[str, list[int]] = {}  # rows with no vector, by their wording's digest
        self._rows = np.zeros(0, _ROW)
        self._vectors = np.zeros((0, 0), np.float32)
        self._postings: defaultdict[str, array[int]] = defaultdict(lambda: array("i"))
        self._families: defaultdict[str, list[str]] = defaultdict(list)  # terms, by their start
        self._grouped = 0  # how many terms `_families` has seen
        self._last: dict[int, int] = {}  # each source's last row
        self._readable: dict[Hashable, Mask] = {}

    @property
    def rows(self) -> NDArray[Any]:
        return self._rows[: len(self.passages)]

    @property
    def vectors(self) -> NDArray[np.float32]:
        """Zeros where a row is not `embedded`; no columns at all before the first vector."""
        return self._vectors[: len(self.passages)]

    @property
    def weight(self) -> int:
        """Roughly how many bytes of memory it takes."""
        return 1200 * len(self.passages) + 200 * len(self._postings) + self.vectors.nbytes

    def postings(self, term: str) -> NDArray[np.int32]:
        """The rows that hold `term`, in order, once for each time that they do."""
        return np.array(self._postings.get(term, ()), np.int32)

    def relatives(self, term: str) -> list[str]:
        """Other forms of `term` that stemming misses: "allergy" and "allergic", "düğünü"."""
        if self._grouped < len(self._postings):
            for new in islice(self._postings, self._grouped, None):
                if len(new) >= 4 and new.isalpha():
                    self._families[new[:4]].append(new)
            self._grouped = len(self._postings)
        family = self._families.get(term[:4], ())
        return [kin for kin in family if kin[:5] == term[:5] or term[:4] in (kin, term)]

    def get(self, passage_id: str) -> Passage | None:
        row = self.row_of.get(passage_id)
        return None if row is None else self.passages[row]

    def rows_of(self, source: Source) -> list[int]:
        """The live rows of one file or conversation, in order."""
        rows, previous = [], self._rows["previous"]
        row = self._last.get(self.sources.get(source, -1), -1)
        while row >= 0:
            rows.append(row)
            row = int(previous[row])
        return rows[::-1]

    def visible(self, audience: Audience) -> Mask:
        """The rows that `audience` may read."""
        if len(self._readable) > 32:
            self._readable.clear()
        readable = self._readable.get(audience.standing, np.zeros(0, bool))
        if len(readable) < len(self.sources):
            new = [
                audience.reads_file(name) if is_file else audience.reads_as_other(name)
                for is_file, name in list(self.sources)[len(readable) :]
            ]
            readable = self._readable[audience.standing] = np.append(readable, new)
        readable = readable.copy()
        if audience.session and (own := self.sources.get((False, audience.session))) is not None:
            readable[own] = audience.reads_conversation(audience.session)
        return np.asarray(readable[self.rows["source"]] & self.rows["alive"])

    def add(self, passages: Iterable[Passage]) -> list[str]:
        """Append passages to their sources. Returns the digests that now wait for a vector."""
        first, fields, digests = len(self.passages), [], []
        for passage in passages:
            if passage.id in self.row_of:
                continue
            row = self.row_of[passage.id] = len(self.passages)
            self.passages.append(passage)
            words = terms(passage.wording)
            name_terms = terms(passage.speaker or "")
            asked = questions(passage.text)
            for word in (
                *words,
                *(name_terms if passage.role else ()),  # a note's text has its speaker already
                *(SAID_BY + term for term in name_terms),
                *(ASKED + term for term in terms(asked)),
            ):
                self._postings[word].append(row)
            name = (passage.role is None, passage.source)
            source = self.sources.setdefault(name, len(self.sources))
            at = np.nan if passage.at is None else passage.at
            flags = (True, False, passage.role == "assistant", passage.is_curated)
            links = (self._last.get(source, -1), -1)
            manner = (language(words), traits(passage.text, words, asked))
            fields.append((at, source, len(words), *links, *flags, *manner))
            self._last[source] = row
            digests.append(self._await_vector(row))
        if not fields:
            return []
        if len(self.passages) > len(self._rows):
            self._grow(len(self.passages))
        new = np.arange(first, len(self.passages))
        self._rows[new] = np.array(fields, _ROW)
        previous = self._rows["previous"][new]
        self._rows["following"][previous[previous >= 0]] = new[previous >= 0]
        return digests

    def replace(self, source: Source, passages: Iterable[Passage]) -> list[str]:
        """Make `passages` all that `source` holds. Returns what `add` does.

        Rows stay as far as their order allows, so an addition or a removal costs no indexing.
        """
        distinct: dict[str, Passage] = {}
        for passage in passages:
            distinct.setdefault(passage.id, passage)
        wanted, kept = list(distinct.values()), list[int]()
        for row in self.rows_of(source):
            if len(kept) < len(wanted) and self.passages[row] == wanted[len(kept)]:
                kept.append(row)
            else:
                self._remove(row)
        if source in self.sources:
            chain = [-1, *kept, -1]
            self._rows["previous"][kept], self._rows["following"][kept] = chain[:-2], chain[2:]
            self._last[self.sources[source]] = chain[-2]
        return self.add(wanted[len(kept) :])

    def set_vectors(self, vectors: Mapping[str, bytes]) -> None:
        for key, data in vectors.items():
            if rows := self.waiting.pop(key, None):
                vector = np.frombuffer(data, "<f2")
                if not self._vectors.shape[1]:
                    self._vectors = np.zeros((len(self._rows), len(vector)), np.float32)
                self._vectors[rows] = vector
                self._rows["embedded"][rows] = True

    def pack(self) -> dict[str, NDArray[Any]]:
        """The live rows as plain arrays, with no trace of the removed ones."""
        alive = self.rows["alive"]
        renumbered = np.append(np.cumsum(alive) - 1, -1).astype(np.int32)  # -1 stays -1
        rows = self.rows[alive]
        for link in ("previous", "following"):
            rows[link] = renumbered[rows[link]]
        used, rows["source"] = np.unique(rows["source"], return_inverse=True)
        postings = np.frombuffer(b"".join(self._postings.values()), np.int32)
        sizes = [len(entries) for entries in self._postings.values()]
        owners = np.repeat(np.arange(len(sizes)), sizes)[alive[postings]]
        kept, counts = np.unique(owners, return_counts=True)
        words, sources = list(self._postings), list(self.sources)
        ids = list(self.row_of)  # in the order of their rows
        names = [ids, [words[term] for term in kept], [sources[source] for source in used]]
        return {
            "names": np.frombuffer(json.dumps(names).encode(), np.uint8),
            "passages": np.frombuffer(self.passages.pack(self.row_of.values()), np.uint8),
            "rows": rows,
            "vectors": self.vectors.astype(np.float16)[alive],
            "postings": renumbered[postings[alive[postings]]],
            "ends": np.cumsum(counts),
        }

    @classmethod
    def unpack(cls, arrays: Mapping[str, NDArray[Any]]) -> Index:
        index = cls()
        ids, words, sources = json.loads(arrays["names"].tobytes())
        index.passages = Passages(arrays["passages"].tobytes())
        index.row_of = dict(zip(ids, range(len(ids)), strict=True))
        index.sources = {(is_file, name): code for code, (is_file, name) in enumerate(sources)}
        index._rows, index._vectors = arrays["rows"].astype(_ROW), arrays["vectors"]
        index._grow(len(ids))
        rows = index.rows
        postings, ends = array("i", arrays["postings"].tobytes()), arrays["ends"].tolist()
        for word, start, end in zip(words, [0, *ends], ends, strict=False):
            index._postings[word] = postings[start:end]
        lasts = np.flatnonzero(rows["following"] < 0)
        index._last = dict(zip(rows["source"][lasts].tolist(), lasts.tolist(), strict=True))
        for row in np.flatnonzero(~rows["embedded"]).tolist():
            index._await_vector(row)
        return index

    def _await_vector(self, row: int) -> str:
        key = digest(self.passages[row].wording)
        self.waiting.setdefault(key, []).append(row)
        return key

    def _remove(self, row: int) -> None:
        passage = self.passages[row]
        self._rows["alive"][row] = False
        del self.row_of[passage.id]
        if not self._rows["embedded"][row]:
            key = digest(passage.wording)
            self.waiting[key].remove(row)
            if not self.waiting[key]:
                del self.waiting[key]

    def _grow(self, size: int) -> None:
        """Make room for `size` rows and some more, which take no memory until they are written."""
        size += size // 4 + 8
        rows, vectors = np.zeros(size, _ROW), np.zeros((size, self._vectors.shape[1]), np.float32)
        rows[: len(self._rows)], vectors[: len(self._vectors)] = self._rows, self._vectors
        self._rows, self._vectors = rows, vectors
