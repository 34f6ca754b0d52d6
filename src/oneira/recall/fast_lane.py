"""Entries that reach a reply with no model call."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oneira.search.index import Index, Mask
from oneira.search.passages import Match
from oneira.search.ranker import ANSWERS, Query
from oneira.search.terms import terms

MAX_ENTRIES = 3


class Lane(NamedTuple):
    entries: list[Match]  # in the context whatever the status
    strong: str | None = None  # why no deep recall is needed, if none is


def fast_lane(index: Index, visible: Mask, query: Query, ranked: Sequence[Match]) -> Lane:
    curated = [index.passages[row] for row in np.flatnonzero(visible & index.rows["curated"])]
    said = f" {' '.join(terms(query.text))} "
    triggered = [
        Match(entry, 1.0)
        for entry in sorted(curated, key=lambda entry: -entry.importance)
        if any(f" {' '.join(terms(phrase))} " in said for phrase in entry.triggers)
    ]
    if triggered:
        return Lane(triggered[:MAX_ENTRIES], "the message holds a trigger phrase")
    answers = [m for m in ranked if m.passage.is_curated and m.score >= ANSWERS]
    return Lane(answers[:MAX_ENTRIES], "a curated entry answers the message" if answers else None)
