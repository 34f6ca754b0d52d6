"""What the ranker knows of each passage on a shortlist: its words, meaning, manner and date."""

import re
from itertools import pairwise

import numpy as np

from oneira.search.index import ASKED
from oneira.search.shortlist import DAY, MAX_TERMS, UNRELATED, Numbers, Shortlist
from oneira.search.terms import terms
from oneira.search.wording import CUES, TRAITS, language, questions, subject

Signals = dict[str, Numbers]

_PLACES = {"before2": 1, "before": 2, "after": 3, "after2": 4}  # in `Shortlist.around`
_BEFORE = _PLACES["before"]
_LEADERS = 5  # the second pass compares each passage with this many of the most promising


def describe(shortlist: Shortlist) -> Signals:
    """Each signal's value for each row. Those named `meaning...` are absent without vectors."""
    table = shortlist.index.rows.take(shortlist.around)
    table["length"] *= shortlist.around >= 0
    table["traits"] *= shortlist.around[..., None] >= 0
    return _words(shortlist, table) | _meaning(shortlist, table) | _manner(shortlist, table)


def _best_in_source(values: Numbers, sources: Numbers) -> Numbers:
    best = np.zeros(sources.max() + 1, values.dtype)
    np.maximum.at(best, sources, values)
    return np.asarray(best[sources])


def _words(shortlist: Shortlist, table: Numbers) -> Signals:
    """A `cover` is the share of the query's weight whose terms are there."""
    around, weights, sources = shortlist.around, shortlist.weights, table["source"][0]
    slots = np.zeros(len(shortlist.visible), np.intp)
    slots[around.ravel()] = np.arange(1, around.size + 1)

    def count(postings: list[Numbers]) -> Numbers:
        """How often each term stands in each row of `around`."""
        counts = [np.bincount(slots.take(rows), minlength=around.size + 1) for rows in postings]
        return np.asarray(np.array(counts, np.float32).take(slots[around], axis=1))

    def bm25(counts: Numbers, length: Numbers) -> Numbers:
        return np.asarray(weights @ (counts * 2.2 / (counts + 0.5 + 0.7 * length)))

    counts = count(shortlist.exact)
    asked = count([shortlist.holding(ASKED + term) for term in shortlist.terms])
    own, window = counts[:, 0], counts.sum(axis=1)
    held, stated, prompted = own > 0, own > asked[:, 0], asked[:, _BEFORE] > 0
    found = {
        "bm25": bm25(own, table["length"][0] / 30),
        "cover": weights @ held,
        "cover_loose": weights @ (count(shortlist.loose)[:, 0] > 0),
        "cover_stated": weights @ stated,
        "cover_answered": weights @ (stated | prompted),
        "cover_with_before": weights @ (own + counts[:, _BEFORE] > 0),
        "bm25_window": bm25(window, table["length"].sum(axis=0) / 150),
        "cover_window": weights @ (window > 0),
        "cover_source": shortlist.source_cover[sources],
    }
    found |= {f"{name}_behind": found[name].max() - found[name] for name in found}
    found |= {f"cover_{name}": weights @ (counts[:, at] > 0) for name, at in _PLACES.items()}
    updated = weights @ (count(shortlist.updated)[:, 0] > 0)
    # A question with several parts is not served by one more passage on the part already found.
    lacking = weights * (1.2 - held[:, :_LEADERS].mean(axis=1))
    return found | {
        "cover_asked": weights @ prompted,
        "cover_by_event": updated - found["cover_loose"],
        "cover_whole": found["cover_loose"] > 0.99,
        "cover_none": updated == 0,
        "cover_lacking": lacking @ held / lacking.sum(),
        "cover_local_behind": _best_in_source(found["cover"], sources) - found["cover"],
        "phrases": np.log1p(_phrases(shortlist, found["cover"] > 0)),
        "rarest": (held.T / np.sqrt(np.maximum(shortlist.holders, 1))).max(axis=1),
    }


def _phrases(shortlist: Shortlist, matched: Numbers) -> Numbers:
    """How many pairs of neighbouring words a passage has just as they were typed."""
    typed, wanted = shortlist.query.text.lower(), set(shortlist.terms)
    words = [(word, not wanted.isdisjoint(terms(word[0]))) for word in re.finditer(r"\w+", typed)]
    pairs = [typed[a.start() : b.end()] for (a, x), (b, y) in pairwise(words) if x or y]
    texts = [shortlist.index.passages[row].text.lower() for row in shortlist.rows[matched].tolist()]
    counts = np.zeros(len(matched))
    counts[matched] = np.sum([[pair in text for text in texts] for pair in pairs[:MAX_TERMS]], 0)
    return counts


def _meaning(shortlist: Shortlist, table: Numbers) -> Signals:
    rows, known = shortlist.rows, shortlist.embedded[shortlist.around]
    if not known[0].any():
        return {}
    near = shortlist.similarity[shortlist.around]
    own, vectors = near[0], shortlist.index.vectors.take(rows, axis=0)
    before = shortlist.index.vectors.take(shortlist.around[_BEFORE], axis=0)
    in_source = _best_in_source(own, table["source"][0])
    return {
        "meaning": own,
        "meaning_behind": own.max() - own,
        "meaning_close": np.maximum(own - 0.5, 0),
        "meaning_far": np.maximum(0.25 - own, 0),
        "meaning_above_usual": own - (own.sum() + 5 * UNRELATED) / (len(rows) + 5),
        "meaning_source": in_source,
        "meaning_source_behind": in_source.max() - in_source,
        "meaning_asked": near[_BEFORE] * table["traits"][_BEFORE, :, TRAITS.index("asks")],
        "meaning_continues": np.einsum("ij,ij->i", vectors, before) * known[_BEFORE],
        "meaning_shared": vectors @ vectors.sum(axis=0) / (len(rows) + 10),
        # The other parts of an answer resemble its best parts.
        "meaning_of_leaders": vectors @ (own[:_LEADERS] @ vectors[:_LEADERS]) / _LEADERS,
    } | {f"meaning_{name}": near[at] for name, at in _PLACES.items()}


def _manner(shortlist: Shortlist, table: Numbers) -> Signals:
    """Who said it and how, and what kind of answer the query wants."""
    query, rows, own = shortlist.query, shortlist.rows, table[0]
    counts, lengths = np.log1p(table["traits"], dtype=np.float32), np.log1p(table["length"])
    found: Signals = dict(zip(TRAITS, counts[0].T, strict=True))
    for name in ("before", "after"):
        found[f"length_{name}"] = lengths[_PLACES[name]]
        for trait in ("self", "you", "asks"):
            found[f"{trait}_{name}"] = counts[_PLACES[name], :, TRAITS.index(trait)]
    wants = {cue: not CUES[cue].isdisjoint(query.words) for cue in CUES}
    mentions = shortlist.among(*map(shortlist.holding, shortlist.names))
    said_by = shortlist.said_by[rows]
    of_query = {
        "memory_size": np.log(min(max(shortlist.size, 10), 1000)),
        "query_breadth": np.log1p(shortlist.breadth),
        "query_asks": wants["asking"] or bool(questions(query.text)),
        "query_wants_time": wants["when"],
        "query_wants_several": wants["several"],
        "query_has_subject": bool(subject(query.words)),
    }
    found |= {name: np.full(len(rows), value) for name, value in of_query.items()}
    found |= _dates(shortlist, own["at"], found["time"] > 0)
    return found | {
        "length": lengths[0],
        "opens": shortlist.around[_PLACES["before2"]] < 0,
        "same_language": own["language"] == language(query.words),
        "assistant": own["assistant"],
        "assistant_wanted": own["assistant"] & wants["you"],
        "speaker_named": said_by,
        "other_named": ~said_by & shortlist.said_by.any(),
        "addresses_named": ~said_by & mentions,
        "time_wanted": (found["time"] > 0) & wants["when"],
        "number_wanted": (found["numbers"] > 0) & wants["amount"],
        "name_wanted": found["names"] * wants["name"],
    }


def _dates(shortlist: Shortlist, at: Numbers, tells_time: Numbers) -> Signals:
    """People tell of a day on that day, or soon after with a word such as "yesterday"."""
    named = shortlist.query.period
    start, end = (named.start.timestamp(), named.end.timestamp()) if named else (np.nan, np.nan)
    early, late = (start - at) / DAY, (at - end) / DAY
    age = np.where(np.isnan(at), 30, (shortlist.query.now.timestamp() - at) / DAY)

    def fading(days: Numbers, scale: float) -> Numbers:
        return np.where(days > 0, scale / (scale + np.abs(days)), 0)

    within = (early <= 0) & (late <= 0)
    return {
        "age": np.log1p(np.minimum(np.abs(age), 365)),
        "not_yet_said": age < -1,
        "in_period": within,
        "in_short_period": within & (end - start < 10 * DAY),
        "outside_period": (early > 0) | (late > 0),
        "before_period": fading(early, 3),
        "after_period": fading(late, 4),
        "told_after_period": fading(late, 20) * tells_time,
    }
