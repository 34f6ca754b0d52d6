"""Cuts a long passage down to the part that a query is about."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Set
from itertools import accumulate

from oneira.search.terms import terms
from oneira.search.wording import CUES, questions, sentences

EXCERPT_CHARS = 200  # without spaces: two or three sentences, enough to stand alone
_SLACK = 20  # so few more characters are worth a whole sentence
_WORD = re.compile(r"\S{1,30}\s*")  # a script without spaces is cut anywhere


def excerpt(text: str, wanted: Set[str]) -> str:
    """The stretch of `text` that says most about the `wanted` terms, with "…" where it is cut."""
    parts = sentences(text)
    split = [_WORD.findall(part) for part in parts]
    words = [word for part in split for word in part]
    sizes = [0, *accumulate(len(word.rstrip()) for word in words)]
    if sizes[-1] <= EXCERPT_CHARS + _SLACK:
        return text
    edges = [0, *accumulate(map(len, split))]
    worth = [0.0, *accumulate(_worth(parts, split, wanted))]

    def end_from(start: int) -> int:
        return bisect_left(sizes, sizes[start] + EXCERPT_CHARS)

    last = bisect_right(sizes, sizes[-1] - EXCERPT_CHARS) - 1
    # A stretch begins with a sentence, unless that leaves words of a long one out of reach.
    start = max(
        range(last + 1),
        key=lambda start: worth[end_from(start)] - worth[start] + 0.3 * (start in edges),
    )
    end = end_from(start)
    end = next((e for e in edges if e >= end and sizes[e] - sizes[end] <= _SLACK), end)
    return f"{'…' * (start > 0)}{''.join(words[start:end]).strip()}{'…' * (end < len(words))}"


def _worth(parts: list[str], split: list[list[str]], wanted: Set[str]) -> list[float]:
    """For each word. An answer is rarely the query's own words, but stands in their sentence."""
    found = [set(terms(part)) for part in parts]
    spread = Counter(term for held in found for term in held & wanted)
    worth = []
    for part, words, held in zip(parts, split, found, strict=True):
        about = sum(1 / spread[term] for term in held & wanted)
        tells = 0.3 + about + 0.3 * sum(not CUES[cue].isdisjoint(held) for cue in ("time", "self"))
        tells *= 0.4 if questions(part) else 1
        for place, word in enumerate(words):
            detail = any(map(str.isdigit, word)) or (
                place > 0 and word[1:2].islower() and word[0].isupper()
            )
            asked_for = about > 0 and not wanted.isdisjoint(terms(word))
            worth.append(tells * (1 / (len(words) + 5) + 0.15 * detail + 0.15 * asked_for))
    return worth
