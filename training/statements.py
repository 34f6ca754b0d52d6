"""Refit the kinds of statement: `python training/statements.py DATA_FOLDER`."""

import sys
from pathlib import Path
from typing import get_args

import classifier
from examples import DATA, Example, histories, own_messages, public_messages, records, said, table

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


def examples(folder: Path, preferences: list[dict]) -> list[Example]:
    found = [Example(text, kind, "own", 2) for kind, _, text in table(DATA / "statements.tsv")]
    found += [Example(t, GATE_KINDS[k], "own", 0.7) for k, t in own_messages() if k in GATE_KINDS]
    pairs = [row[1:] for row in table(DATA / "preferences.tsv")]
    for preference, message in pairs + [(r["preference"], r["message"]) for r in preferences]:
        found += [Example(preference, "standing", "pairs"), Example(message, ASKS, "pairs", 0.5)]
    for name, label, step in (
        ("xquad", "question", 3),
        ("mgsm", ASKS, 4),
        ("self-instruct", ASKS, 1),
        ("massive", f"{ASKS} chatter", 4),
    ):
        found += [Example(t, label, name, 0.3) for t in public_messages(folder, name)[::step]]
    # Few turns of a chat state a standing fact, so together they teach what one is not.
    for name, history in histories(folder, "locomo").items():
        found += [Example(t, f"fact chatter {ASKS}", name, 0.3) for t in said(history)[::6]]
    return found


def fit(folder: Path, preferences: list[dict]) -> dict:
    return classifier.fit(examples(folder, preferences), get_args(Kind))


if __name__ == "__main__":
    data = Path(sys.argv[1])
    classifier.save(WEIGHTS, fit(data, records(data / "preferences.jsonl")))
