"""Which passages may become long-term entries, and in what words."""

import re
from collections.abc import Sequence

from oneira.audience import Policy
from oneira.search import statements, twins
from oneira.search.embedder import Embedder
from oneira.search.index import Index
from oneira.search.passages import Passage
from oneira.search.wording import questions, sentences

MAX_WHOLE_CHARS = 1000  # of a longer message or item, only the recalled sentences are promoted
_MIN_CHANCE = 0.3  # of being a statement; recalls that keep finding it are evidence too

_SENTENCE_END = re.compile(r"[.!?؟。！？।]['\")*”’]*\s*$")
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
        parts = sentences(" ".join(piece.text for piece in pieces))
    else:
        parts, place = sentences(passage.text), pieces.index(passage)
        if place < len(pieces) - 1 and not _SENTENCE_END.search(passage.text):
            parts = parts[:-1]
        if place > 0 and not _SENTENCE_END.search(pieces[place - 1].text):
            parts = parts[1:]
    kept = [part for part in parts if not questions(part)]
    # "Is it Dr. Okafor?" is cut at the title, and its first half is no statement either.
    cut_short = len(kept) < len(parts)
    while cut_short and kept and re.search(r"\b[A-Z][a-z]{0,2}\.\s*$", kept[-1]):
        kept.pop()
    return " ".join("".join(kept).split())


def worded(passage: Passage, text: str) -> str:
    """`text`, made to stand alone: under its heading, or with the name of whoever said it."""
    label = passage.speaker if passage.role else passage.heading
    return f"{label}: {text}" if label else text


def unfit(passage: Passage, text: str, index: Index, embedder: Embedder) -> str | None:
    """Why `text`, the `statement` of `passage`, is not worth keeping, if it is not."""
    by_machine = passage.role is None and (
        (passage.speaker or "").lower() in _MACHINE_SPEAKERS
        or _OPENCLAW_PHASE.fullmatch(passage.heading.rpartition(" › ")[2].lower())
    )
    if passage.is_code or by_machine or _MACHINE_OUTPUT.search(passage.text):
        return "it is code, or a machine's output"
    if not text:
        return "it is a question" if questions(passage.text) else "it is no whole sentence"
    full = f"{passage.heading}: {text}" if passage.heading else text
    if twins.weight(full) < 2 or _LABEL.fullmatch(text):
        return "it says too little to stand alone"
    vector, row = None, index.row_of[passage.id]
    if embedder.is_built_in and full == passage.wording and index.rows["embedded"][row]:
        vector = index.vectors[row]
    elif embedder.is_built_in and (made := embedder.embed([full])) is not None:
        vector = made[0]
    chances = statements.chances(full, vector)
    if chances["standing"] + chances["fact"] >= _MIN_CHANCE:
        return None
    kind = max(chances, key=chances.__getitem__)
    return "it is small talk" if kind == "chatter" else f"it is a {kind}"
