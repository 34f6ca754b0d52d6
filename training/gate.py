"""Refit the intent gate: `python training/gate.py DATA_FOLDER`."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import get_args

import classifier
from examples import DATA, Example, histories, own_messages, public_messages, records, said, table

from oneira.recall.gate import WEIGHTS, Purpose

ORDINARY = "advice other"
OWN = {
    "life": "past",
    "decided": "past",
    "lean": "past",
    "code": "past",
    "someone": "someone",
    "followup": "followup",
    "world": "world",
    "puzzle": "puzzle",
    "words": f"world {ORDINARY}",
    "howto": ORDINARY,
    "task": ORDINARY,
    "self": "other",
}
# Each public set's label, and what one of its messages weighs against one of ours.
PUBLIC = {
    "longmemeval": ("past", 1),
    "memorybank-en": ("past", 1),
    "memorybank-zh": ("past", 1),
    "xquad": ("world", 0.5),
    "mgsm": ("puzzle", 0.5),
    "massive": (f"world {ORDINARY}", 0.3),
    "clinc-open": (f"world {ORDINARY}", 0.3),
    "self-instruct": (ORDINARY, 1),
}


def examples(folder: Path) -> list[Example]:
    found = [Example(text, OWN[kind], "own") for kind, text in own_messages()]
    for name, (label, weight) in PUBLIC.items():
        found += [Example(text, label, name, weight) for text in public_messages(folder, name)]
    for kind, _, text in table(DATA / "statements.tsv"):
        if kind in ("standing", "fact", "chatter"):
            found.append(Example(text, "other", "statements", 0.5))
    found += [Example(row[2], "advice", "pairs", 0.5) for row in table(DATA / "preferences.tsv")]
    for row in records(folder / "preferences.jsonl"):
        found.append(Example(row["message"], "advice", f"preferences/{row['topic']}", 0.5))
    for name, history in histories(folder, "locomo").items():
        found += [Example(q["text"], "someone", name, 0.5) for q in history["questions"]]
        found += [Example(text, "other followup", name, 0.3) for text in said(history)[::6]]
    for history in histories(folder, "longmemeval-pooled").values():
        found += [Example(t, f"world followup {ORDINARY}", "chat", 0.5) for t in said(history)]
    return found


def fit(folder: Path, without: Collection[str] = ()) -> dict:
    kept = [example for example in examples(folder) if example.source not in without]
    return classifier.fit(kept, get_args(Purpose))


if __name__ == "__main__":
    classifier.save(WEIGHTS, fit(Path(sys.argv[1])))
