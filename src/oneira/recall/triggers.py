"""Trigger phrases: whole words, whatever their case, accents or the punctuation between them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from oneira.search.passages import Passage
from oneira.search.terms import UNSPACED, fold

# Where a script has no spaces, any character may begin a word. An emoji is a word too.
_WORD = re.compile(
    rf"[{UNSPACED}\u2600-\u27bf\U0001f300-\U0001faff]"
    rf"|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+(?:\+\+|#)?"
)
_STROKED = str.maketrans("ıłøđ", "ilod")  # accents that Unicode does not take apart


def triggered(entries: Sequence[Passage], text: str) -> list[Passage]:
    """The entries with a phrase in `text`, the most important first."""
    said = _spaced(text) if entries else ""
    found = [e for e in entries if any(phrase in said for phrase in _phrases(e.triggers))]
    # The later pieces of one long entry must not crowd out the other entries.
    pieces = Counter[tuple[str, int]]()
    places = {}
    for entry in found:
        pieces[entry.source, entry.unit] += 1
        places[entry.id] = pieces[entry.source, entry.unit], -entry.importance, -(entry.at or 0)
    return sorted(found, key=lambda entry: places[entry.id])


@lru_cache(maxsize=20_000)
def _phrases(triggers: tuple[str, ...]) -> list[str]:
    return [phrase for phrase in map(_spaced, triggers) if phrase.strip()]


def _spaced(text: str) -> str:
    return f" {' '.join(_WORD.findall(fold(text).translate(_STROKED)))} "
