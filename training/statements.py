"""Refit the kinds of statement: `python training/statements.py DATA_FOLDER`."""

import sys
from pathlib import Path
from typing import get_args

import classifier
from examples import DATA, Example, Public, own_messages, table

from oneira.search.statements import WEIGHTS, Kind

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
    "self": "standing fact",
    "task": f"{ASKS} chatter",
    "followup": f"{ASKS} chatter",
}


def examples(public: Public) -> list[Example]:
    found = [Example(text, kind, 2) for kind, _, text in table(DATA / "statements.tsv")]
    found += [Example(text, GATE_KINDS[k], 0.7) for k, text in own_messages() if k in GATE_KINDS]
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
    return found + [Example(t, f"fact chatter {ASKS}", 0.3) for t in public.said("locomo")[::6]]


def fit(public: Public) -> dict:
    return classifier.fit(examples(public), get_args(Kind))


if __name__ == "__main__":
    classifier.save(WEIGHTS, fit(Public(Path(sys.argv[1]))))
