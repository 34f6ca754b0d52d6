"""Refit the intent gate: `python training/gate.py DATA_FOLDER`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import classifier
from examples import DATA, Example, Public, own_messages, pick, table

from oneira.recall.gate import WEIGHTS, Purpose
from oneira.search.wording import sentences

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
    "command": f"world {ORDINARY}",
    "self": "other",
}
MARKS = {"zh": "。？", "ja": "。？", "ar": ".؟", "hi": "।?"}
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


def retyped(text: str, language: str, asks: bool) -> str:
    """With a capital and an end mark if it has none, and else without: neither may decide."""
    if text[-1] in ".?!。？؟।":
        return text[:-1].lower().lstrip("¿")
    stop, question = MARKS.get(language, ".?")
    return text[0].upper() + text[1:] + (question if asks else stop)


def own_examples() -> Iterator[Example]:
    """Each message as written and retyped; and some after a remark, which changes nothing."""
    messages, remarks = own_messages(), defaultdict(list)
    for language, kind, text in messages:
        if kind == "self":
            remarks[language].append(text.rstrip(".。।") + MARKS.get(language, ".")[0])
    for language, kind, text in messages:
        other = retyped(text, language, asks=kind not in ("lean", "self", "task", "command"))
        yield from (Example(text, OWN[kind], 0.7), Example(other, OWN[kind], 0.7))
        if kind == "decided" and len(parts := sentences(text)) > 1:
            yield from (Example(part.strip(), "past other", 0.5) for part in parts)
            yield Example(f"{parts[0]}{pick(remarks[language], text)} {parts[-1]}", "past")
        if kind != "followup" and len(text) % 3 == 0:
            yield Example(
                f"{pick(remarks[language], text)} {pick([text, other], text)}", OWN[kind], 0.5
            )


def examples(public: Public) -> list[Example]:
    found = list(own_examples())
    for name, (label, weight) in PUBLIC.items():
        found += [Example(text, label, weight) for text in public.messages(name)]
    for kind, _, text in table(DATA / "statements.tsv"):
        if kind in ("standing", "fact", "chatter"):
            found.append(Example(text, "other", 0.5))
    pairs = table(DATA / "preferences.tsv") + public.pairs()
    found += [Example(request, "advice", 0.5) for _, _, request in pairs]
    found += [Example(text, "someone", 0.5) for text in public.questions("locomo")]
    found += [Example(text, "other followup", 0.3) for text in public.said("locomo")[::6]]
    chat = public.said("longmemeval-pooled")
    return found + [Example(text, f"world followup {ORDINARY}", 0.5) for text in chat]


def fit(public: Public) -> dict:
    return classifier.fit(examples(public), get_args(Purpose))


if __name__ == "__main__":
    classifier.save(WEIGHTS, fit(Public(Path(sys.argv[1]))))
