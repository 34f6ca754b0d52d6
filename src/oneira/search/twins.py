"""Near-duplicates: two texts that state the same thing in nearly the same words.

Taking two facts for one hides one of them, so in doubt they are not twins.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from oneira.search.index import Index
from oneira.search.passages import Passage
from oneira.search.terms import fold, terms
from oneira.search.wording import questions, sentences, subject

_MIN_SIMILARITY = 0.75
_MIN_OVERLAP = 0.6
# Vector distance times the number of words: a synonym stays below it, another value does not.
_MAX_DRIFT = 0.2
_MAX_DRIFT_OF_ADDITION = 0.27
_MAX_COMPARED = 64
_ANY_ZONE = 26 * 3600  # how far from noon UTC a moment of that date can be

_WORD = re.compile(r"([.!?:›]\s+|^)?([^\W\d_]+)")
_NUMBER = re.compile(
    r"\d+|[〇一二三四五六七八九十百千万两]+|\b(?:two|three|four|five|six|seven|eight|nine|ten)\b"
)
_NEGATION = re.compile(
    r"n['’]t\b|\b(?:no|not|never|none|nobody|nothing|without|cannot|(?:do|does|did|is|ca|wo)nt"
    r"|used to|former(?:ly)?|ex|nicht|kein\w*|nie|niet|geen|nooit|pas|jamais|sans|nao|nunca|sin"
    r"|sem|non|senza|ohne|inte|aldrig|tidak|bukan|degil|yok|khong|не|нет|ні|لا|ليس|لم|안|못)\b"
    r"|[不没沒無无않없]|ない|なかった|ません|ไม่|नहीं"
)
_FILLER = frozenset(
    terms(
        "a an the is are am be s m re ve has have do does of at on in it that this and so as to "
        "me my you your we our every each just also really very still again btw ok okay thanks "
        "please note noted remember reminder der das ein eine ist el la los las es le les est de"
    )
)


class _Gist(NamedTuple):
    words: tuple[str, ...]  # without fillers, each once, in order
    names: frozenset[str]  # capitalised within a sentence
    openers: frozenset[str]  # capitalised at the start of one, so perhaps names
    numbers: tuple[str, ...]
    negations: int
    asks: bool


@lru_cache(maxsize=4096)
def _gist(text: str) -> _Gist:
    words = ((match[1] is not None, match[2]) for match in _WORD.finditer(text))
    capitals = [(opens, word) for opens, word in words if word[0].isupper() and word != "I"]
    names = terms(" ".join(word for opens, word in capitals if not opens))
    openers = terms(" ".join(word for opens, word in capitals if opens))
    folded = fold(text)
    return _Gist(
        tuple(dict.fromkeys(term for term in terms(text) if term not in _FILLER)),
        frozenset(names) - _FILLER,
        frozenset(openers) - _FILLER,
        tuple(_NUMBER.findall(folded)),
        len(_NEGATION.findall(folded)),
        text.endswith(("?", "？", "؟")),
    )


def same(one: str, other: str, similarity: float | None = None) -> bool:
    """Whether two texts are twins. `similarity` is their vectors' cosine, when both have one."""
    if one == other:
        return True
    if similarity is not None and similarity < _MIN_SIMILARITY:
        return False
    a, b = _gist(one), _gist(other)
    shared = set(a.words).intersection(b.words)
    size = max(len(a.words), len(b.words), 1)
    if len(shared) < _MIN_OVERLAP * size:
        return False
    if (a.numbers, a.negations, a.asks) != (b.numbers, b.negations, b.asks):
        return False
    names = a.names | b.names
    if [w for w in a.words if w in names] != [w for w in b.words if w in names]:
        return False
    if len(shared) == size:
        return True
    only_adds = len(shared) == min(len(a.words), len(b.words))
    if similarity is None:
        return only_adds and len(shared) >= 0.8 * size
    if a.openers - shared and b.openers - shared:
        return False
    return (1 - similarity) * size <= (_MAX_DRIFT_OF_ADDITION if only_adds else _MAX_DRIFT)


def twins(one: Passage, other: Passage, index: Index | None = None) -> bool:
    """`same` for passages, by their vectors too if `index` has them."""
    if one.speaker and other.speaker and one.speaker != other.speaker:
        return False
    similarity = None
    if index is not None:
        rows = [index.row_of.get(one.id, -1), index.row_of.get(other.id, -1)]
        if min(rows) >= 0 and index.rows["embedded"][rows].all():
            similarity = float(index.vectors[rows[0]] @ index.vectors[rows[1]])
    # A promoted entry begins with the name of whoever said it.
    label = f"{one.speaker or other.speaker}: "
    return same(one.wording.removeprefix(label), other.wording.removeprefix(label), similarity)


def twins_of(index: Index, passage: Passage) -> list[Passage]:
    """Its twins in the whole index, whoever may read them."""
    return [other for other in alike(index, passage) if twins(passage, other, index)]


def alike(index: Index, passage: Passage) -> Sequence[Passage]:
    """The few other passages that share most of its rarest words."""
    postings = sorted((index.postings(word) for word in _gist(passage.wording).words), key=len)
    rarest = [rows for rows in postings if len(rows) > 1][:6]
    if not rarest:
        return []
    rows, counts = np.unique(np.concatenate(rarest), return_counts=True)
    counts[~index.rows["alive"][rows] | (counts * 2 < len(rarest))] = 0
    best = np.argsort(-counts, kind="stable")[:_MAX_COMPARED]
    found = (index.passages[row] for row in rows[best[counts[best] > 0]])
    return [other for other in found if other.id != passage.id]


def repeats(text: str, original: str, share: float = 0.7) -> bool:
    """Whether `text`, which may say much more, holds that `share` of the words of `original`."""
    words = subject(terms(original))
    return bool(words) and len(set(terms(text)).intersection(words)) >= share * len(words)


def quotes_detail(text: str, original: str) -> bool:
    """Whether `text` holds one of the names or longer numbers of `original`."""
    gist = _gist(original)
    names = (gist.names | gist.openers) & subject(terms(original)).keys()
    numbers = {number for number in _gist(text).numbers if len(number) > 2}
    return not (names.isdisjoint(terms(text)) and numbers.isdisjoint(gist.numbers))


def weight(text: str) -> int:
    """How many words of `text` say something."""
    return len(_gist(text).words)


def timed(index: Index, entry: Passage) -> Passage:
    """A promoted entry names only its day. Its source knows whether a correction came later."""
    if not (entry.promoted_from and entry.whole_day and entry.at):
        return entry
    rows = np.array(index.rows_of((False, entry.promoted_from)), int)
    that_day = rows[np.abs(index.rows["at"][rows] - entry.at) <= _ANY_ZONE]
    words, best, source = set(terms(entry.text)), _MIN_OVERLAP, None
    for said in (index.passages[row] for row in that_day):
        stated = set(_stated(said))
        share = len(words & stated) / max(1, min(len(words), 2 * len(stated)))
        if said.role == "user" and share > best:
            best, source = share, said
    return entry._replace(at=source.at, whole_day=False) if source else entry


def lift_entries(index: Index, scores: dict[int, float]) -> None:
    """A promoted entry answers as well as its source does, with the turns around it."""
    entries = {
        (entry.promoted_from, *terms(entry.text)): row
        for row in scores
        if (entry := index.passages[row]).promoted_from
    }
    sources = {key[0] for key in entries}
    for row, score in list(scores.items()):
        said = index.passages[row]
        if said.source in sources and said.role != "assistant":
            label = (said.speaker if said.role else said.heading) or ""
            lifted = entries.get((said.source, *terms(label), *_stated(said)), row)
            scores[lifted] = max(score, scores[lifted])


def _stated(passage: Passage) -> list[str]:
    return terms("".join(part for part in sentences(passage.text) if not questions(part)))
