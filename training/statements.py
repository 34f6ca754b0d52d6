"""Refit the kinds of statement: `python training/statements.py DATA_FOLDER`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import classifier
from examples import DATA, Example, Public, own_messages, pick, table

from oneira.search.statements import WEIGHTS, Kind
from oneira.search.wording import sentences

ASKS = "question request"
# What the gate's examples can be, by their kind there.
GATE_KINDS = {
    "life": ASKS,
    "decided": ASKS,
    "code": ASKS,
    "world": ASKS,
    "someone": ASKS,
    "howto": ASKS,
    "lean": ASKS,
    "command": f"{ASKS} chatter",
    "self": "standing fact",
    "task": f"{ASKS} chatter",
    "followup": f"{ASKS} chatter",
}


def examples(public: Public) -> list[Example]:
    found = [Example(text, kind, 2) for kind, _, text in table(DATA / "statements.tsv")]
    found += [Example(text, GATE_KINDS[k], 0.7) for _, k, text in own_messages() if k in GATE_KINDS]
    for _, preference, request in table(DATA / "preferences.tsv") + public.pairs():
        found += [Example(preference, "standing"), Example(request, ASKS, 0.5)]
    for name, label, step in (
        ("xquad", "question", 3),
        ("mgsm", ASKS, 4),
        ("self-instruct", ASKS, 1),
        ("massive", f"{ASKS} chatter", 4),
    ):
        found += [Example(text, label, 0.3) for text in public.messages(name)[::step]]
    # Few turns of a chat state a standing fact, so together they teach what one is not.
    turns = public.said("locomo")
    found += [Example(text, f"fact chatter {ASKS}", 0.3) for text in turns[::12]]
    for sentence in (each.strip() for turn in turns[3::8] for each in sentences(turn)):
        found.append(Example(sentence, ASKS if sentence.endswith("?") else "fact chatter", 0.3))
    return found + list(in_passing())


def in_passing() -> Iterator[Example]:
    """A standing fact stays one after a remark, and a remark does not make one of a fact."""
    rows, remarks = table(DATA / "statements.tsv"), defaultdict(list)
    for kind, language, text in rows:
        if kind in ("fact", "chatter"):
            remarks[language].append(text.rstrip(".。"))
    for kind, language, text in rows:
        if kind in ("standing", "fact") and remarks[language]:
            yield Example(f"{pick(remarks[language], text)}. {text}", kind)


def fit(public: Public) -> dict:
    return classifier.fit(examples(public), get_args(Kind))


if __name__ == "__main__":
    classifier.save(WEIGHTS, fit(Public(Path(sys.argv[1]))))
