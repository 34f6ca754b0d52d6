"""Trigger phrases: whole words, whatever their case, accents or the punctuation between them."""

import re
from collections import Counter, defaultdict

import numpy as np

from oneira.search.index import Index, Mask
from oneira.search.passages import Passage
from oneira.search.terms import UNSPACED, fold

# Where a script has no spaces, any character may begin a word. An emoji is a word too.
_WORD = re.compile(
    rf"[{UNSPACED}\u2600-\u27bf\U0001f300-\U0001faff]"
    rf"|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:\+\+|#)?"
)
_STROKED = str.maketrans("ıłøđ", "ilod")  # accents that Unicode does not take apart


class Triggers:
    """The phrases of one index, by their first word, so that no message tries all of them."""

    def __init__(self) -> None:
        self._seen = 0
        self._phrases: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)

    def entries(self, index: Index, visible: Mask, text: str) -> list[Passage]:
        """The entries with a phrase in `text`, the most important first."""
        self._follow(index)
        words = _words(text) if self._phrases else []
        said = _spaced(words)
        rows = {
            row
            for word in self._phrases.keys() & words
            for phrase, row in self._phrases[word]
            if visible[row] and phrase in said
        }
        # The later pieces of one long entry must not crowd out the other entries.
        pieces = Counter[tuple[str, int]]()
        places = {}
        for row in sorted(rows):
            entry = index.passages[row]
            pieces[entry.source, entry.unit] += 1
            places[row] = pieces[entry.source, entry.unit], -entry.importance, -(entry.at or 0)
        return [index.passages[row] for row in sorted(places, key=places.__getitem__)]

    def _follow(self, index: Index) -> None:
        for row in (self._seen + np.flatnonzero(index.rows["curated"][self._seen :])).tolist():
            for words in filter(None, map(_words, index.passages[row].triggers)):
                self._phrases[words[0]].append((_spaced(words), row))
        self._seen = len(index.passages)


def _words(text: str) -> list[str]:
    return _WORD.findall(fold(text).translate(_STROKED))


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "
