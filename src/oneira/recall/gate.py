"""Whether a message asks about the past. `training/gate.py` fits the weights."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, cast

from oneira.search.classifier import classifier
from oneira.search.index import SAID_BY, Index, Mask
from oneira.search.passages import Match
from oneira.search.ranker import ANSWERS, RELATED, Query
from oneira.search.terms import terms
from oneira.search.wording import CUES, questions, sentences, subject

Purpose = Literal[
    "past",  # about the person's own life, or leaning on an earlier conversation
    "someone",  # a question about a person or project that the world does not know
    "world",  # a question of general knowledge
    "followup",  # leaves its subject to the turns before
    "advice",  # a request whose best answer depends on who asks
    "puzzle",  # brings its own facts, as a word problem does
    "other",
]

THRESHOLD = 0.5
WEIGHTS = Path(__file__).with_suffix(".npz")

_MAX_WORDS = 12
_WORLD_SHARE = 0.3  # a friend's name can sound like a famous one
_CAUTION, _EVIDENCE = 0.6, 30  # factors of the odds: always, and with a plain answer at hand
_NEARLY, _SURELY = 0.7, 0.85
_DOUBT = 6  # a sentence out of its context must be all but certain
_INNER = re.compile(r"(?<=[\w,] )[^\W\d_a-z]\w+")


@lru_cache(maxsize=16)  # the fast lane asks too
def purposes(query: Query) -> dict[Purpose, float]:
    """What the message is for, by its words alone. The chances sum to 1."""
    vector = query.vector if query.built_in else None
    return cast(dict[Purpose, float], classifier(WEIGHTS).chances(query.text, vector))


def intent(index: Index, visible: Mask, query: Query, ranked: Sequence[Match]) -> float:
    """From 0 to 1; at `THRESHOLD` or more, the message is worth a deep recall."""
    chances = purposes(query)
    score, words = max(chances["past"], _in_part(query.text)), _words(query.text)
    if _asks(query) and any(visible[index.postings(SAID_BY + w)].any() for w in words):
        score = max(score, 1 - chances["puzzle"])
    elif chances["someone"] + chances["world"] > 0.05:
        named, answered = _named(index, visible, query.text), _answered(ranked)
        score += chances["someone"] * max(named, answered)
        score += chances["world"] * _WORLD_SHARE * named * (1 + answered)
    if query.earlier and chances["followup"] > 0.05:
        turns = (Query(turn, query.now) for turn in query.earlier.splitlines()[:2])
        score += chances["followup"] * max(intent(index, visible, turn, ranked) for turn in turns)
    score = min(score, 1.0)
    # A question that the person's own words plainly answer is far likelier to be about them.
    sure = _answered(ranked, _NEARLY, _SURELY) * (1 - chances["puzzle"]) if _asks(query) else 0
    weighed = score * _CAUTION * _EVIDENCE**sure
    return float(weighed / (weighed + 1 - score))


def _asks(query: Query) -> bool:
    return bool(questions(query.text)) or not CUES["asking"].isdisjoint(query.words[:1])


def _in_part(text: str) -> float:
    """What is pasted or told around a question can drown it, so it is also judged alone."""
    parts = sentences(text)
    asked = [part for part in parts if questions(part)][-2:] if len(parts) > 1 else []
    chances = (classifier(WEIGHTS).chances(part.strip())["past"] for part in asked)
    return max(chances, default=0) ** _DOUBT


def _words(text: str) -> list[str]:
    return [word for word in subject(terms(text)) if len(word) > 1][:_MAX_WORDS]


def _named(index: Index, visible: Mask, text: str) -> bool:
    """Whether `text` names someone who has spoken, or whom the person has written of."""
    written = _names(text)
    for word in _words(text):
        if visible[index.postings(SAID_BY + word)].any():
            return True
        rows = index.postings(word)
        # The assistant speaks of the whole world, so a name in a reply proves nothing.
        rows = rows[visible[rows] & ~index.rows["assistant"][rows]]
        latest = (index.passages[row].wording for row in rows[-2:])
        if len(rows) and (word in written or all(word in _names(text) for text in latest)):
            return True
    return False


@lru_cache(maxsize=4096)
def _names(text: str) -> frozenset[str]:
    """The terms of the words that have a capital within a sentence."""
    return frozenset(terms(" ".join(word for word in _INNER.findall(text) if word[0].isupper())))


def _answered(ranked: Sequence[Match], low: float = RELATED, high: float = ANSWERS) -> float:
    best = max((m.score for m in ranked if m.passage.role != "assistant"), default=0)
    return min(max((best - low) / (high - low), 0), 1)
