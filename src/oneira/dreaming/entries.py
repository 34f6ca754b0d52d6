"""Which passages may become long-term entries, and in what words."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from oneira.audience import Policy
from oneira.search import statements, twins
from oneira.search.embedder import Embedder
from oneira.search.index import Index
from oneira.search.passages import Passage
from oneira.search.terms import terms
from oneira.search.wording import CUES, questions, sentences, subject

MAX_WHOLE_CHARS = 1000  # of a longer message or item, only the recalled sentences are promoted
_MIN_CHANCE = 0.4  # of being a statement; recalls that keep finding it are evidence too
_SURE = 0.7
_MAX_SENTENCES = 8

_SENTENCE_END = re.compile(r"[.!?؟。！？।]['\")*”’]*\s*$")
_TITLE = re.compile(r"\b(?:Dr|Mrs?|Ms|Prof|Sra?|St)\. *$")
_MACHINE_SPEAKERS = ("assistant", "system", "tool", "candidate", "theme")
_OPENCLAW_PHASE = re.compile(r"\b(?:light|rem|deep) sleep\b")
_MACHINE_OUTPUT = re.compile(
    r"Traceback \(most recent|File \"[^\"]+\", line \d|\bat [\w$.<>]+ ?\([^()]*:\d+(?::\d+)?\)"
    r"|^[\w.]*(?:Error|Exception): |Exception in thread|goroutine \d+ \[|HEARTBEAT_OK|NO_REPLY"
    r"|^\[?\d[\d:.,TZ -]+\]? \[?(?:DEBUG|INFO|WARN|ERROR|FATAL)|```|^\{\s*\"",
    re.MULTILINE,
)
_LABEL = re.compile(r"\*\*[^*]{1,40}\*\*|.*[:：]\**")


def wrong_source(passage: Passage, policy: Policy) -> str | None:
    """Why nothing from where `passage` stands is ever promoted, if that is so."""
    if passage.role == "assistant":
        return "the assistant said it"
    if passage.role:
        joined = policy.joins(policy.conversation(passage.source))
        return None if joined else "its conversation is not shared with the others"
    if passage.is_curated:
        return "it is in long-term memory already"
    return "its note has no date" if passage.at is None else None


def asks_the_same(passage: Passage, query: Sequence[str]) -> bool:
    """Whether a message was found for what it asks, not for what it states."""
    wanted, asked, stated = subject(query).keys(), set[str](), set[str]()
    for part in _sentences(passage.text) if passage.role else ():
        (asked if _asks(part) else stated).update(terms(part))
    return bool(asked) and (_is_aside(stated) or len(wanted & asked) > 2 * len(wanted & stated))


def whole(index: Index, passage: Passage) -> list[Passage]:
    """The pieces of the message or item that `passage` is part of."""
    pieces = [passage]
    for link in ("previous", "following") if passage.is_piece else ():
        row = index.row_of[passage.id]
        while (row := index.rows[link][row]) >= 0 and index.passages[row].unit == passage.unit:
            pieces.append(index.passages[row])
        pieces.reverse()
    return pieces[::-1] if passage.is_piece else pieces


def statement(passage: Passage, pieces: Sequence[Passage]) -> str:
    """The whole sentences of `passage` that ask nothing."""
    if sum(len(piece.text) for piece in pieces) <= MAX_WHOLE_CHARS:
        parts = _sentences(" ".join(piece.text for piece in pieces))
    else:
        parts, place = _sentences(passage.text), pieces.index(passage)
        if place < len(pieces) - 1 and not _SENTENCE_END.search(passage.text):
            parts = parts[:-1]
        if place > 0 and not _SENTENCE_END.search(pieces[place - 1].text):
            parts = parts[1:]
    return " ".join("".join(part for part in parts if not questions(part)).split())


def worded(passage: Passage, text: str) -> str:
    """`text`, made to stand alone: under its heading, or with the name of whoever said it."""
    label = passage.speaker if passage.role else passage.heading
    return f"{label}: {text}" if label else text


def unfit(passage: Passage, text: str, embedder: Embedder) -> str | None:
    """Why `text`, the `statement` of `passage`, is not worth keeping, if it is not."""
    by_machine = passage.role is None and (
        (passage.speaker or "").lower() in _MACHINE_SPEAKERS
        or _OPENCLAW_PHASE.fullmatch(passage.heading.rpartition(" › ")[2].lower())
    )
    if passage.is_code or by_machine or _MACHINE_OUTPUT.search(passage.text):
        return "it is code, or a machine's output"
    if not text or (passage.role and questions(passage.text) and _is_aside(terms(text))):
        return "it is a question" if questions(passage.text) else "it is no whole sentence"
    full = f"{passage.heading}: {text}" if passage.heading else text
    if twins.weight(full) < 2 or _LABEL.fullmatch(text):
        return "it says too little to stand alone"
    model = embedder if embedder.is_built_in and embedder.ready(0) else None
    kind = _kind(full, model)
    # A fact among thanks and wishes still is one.
    parts = [part.strip() for part in _sentences(text) if twins.weight(part) > 3][:_MAX_SENTENCES]
    if kind is None or (parts != [full] and not all(_kind(part, model) for part in parts)):
        return None
    return "it is small talk" if kind == "chatter" else f"it is a {kind}"


@lru_cache(maxsize=4096)  # each look at the candidates judges the same ones again
def _kind(text: str, model: Embedder | None) -> str | None:
    """What `text` is, if it is no statement."""
    made = model.embed([text]) if model else None
    chances = statements.chances(text, None if made is None else made[0])
    if _SENTENCE_END.search(text) and not any(map(_asks, _sentences(text))):
        chances["question"] = 0
    if chances["standing"] + chances["fact"] >= _MIN_CHANCE * sum(chances.values()):
        return None
    return max(chances, key=chances.__getitem__)


def _asks(sentence: str) -> bool:
    """With a question mark or, as people type in haste, without."""
    if questions(sentence):
        return True
    opens_asking = not CUES["asking"].isdisjoint(terms(sentence)[:3])
    may_ask = opens_asking or not _SENTENCE_END.search(sentence)
    return may_ask and statements.chances(sentence)["question"] >= _SURE


def _is_aside(words: Collection[str]) -> bool:
    """Whether the `words` beside a question only lead up to it: "I forgot."."""
    return sum(subject(list(words)).values()) < 2


def _sentences(text: str) -> list[str]:
    """Not cut at a title, or "Is it Dr. Okafor?" would begin with a statement."""
    parts: list[str] = []
    for part in sentences(text):
        parts.append(parts.pop() + part if parts and _TITLE.search(parts[-1]) else part)
    return parts
