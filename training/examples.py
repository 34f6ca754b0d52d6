"""Labelled texts for the gate, the statement kinds and the fast lane, and their vectors."""

import json
import sqlite3
import tempfile
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from oneira.config import Settings
from oneira.search.embedder import REVISION, open_embedder
from oneira.space import bounded

DATA = Path(__file__).parent / "data"
EVERYDAY = Path(__file__).parent.parent / "benchmarks" / "data" / "everyday.tsv"


class Example(NamedTuple):
    text: str
    label: str  # a class; or several, with spaces between, when any of them would be right
    weight: float = 1.0


def table(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.replace("\\n", "\n").split("\t") for line in lines if line]


def records(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def own_messages() -> list[tuple[str, str, str]]:
    """Each language, kind and text of `data/gate`, without any that the held-out set has too."""
    held_out = {_bare(text) for *_, text in table(EVERYDAY)}
    return [
        (path.stem, kind, text)
        for path in sorted((DATA / "gate").glob("*.tsv"))
        for kind, text in table(path)
        if _bare(text) not in held_out
    ]


def _bare(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def pick(choices: Sequence[str], text: str) -> str:
    """One of `choices`, and always the same one for `text`."""
    return choices[crc32(text.encode()) % len(choices)]


class Public(NamedTuple):
    """The public data, less some sets and some families of preference topics."""

    folder: Path
    without: Collection[str] = ()
    halved: bool = False  # only the messages and histories that `benchmarks/gate.py` leaves out

    def messages(self, name: str) -> list[str]:
        rows = [] if name in self.without else records(self.folder / "messages" / f"{name}.jsonl")
        return [bounded(row["text"]) for row in rows[:: 1 + self.halved]]

    def questions(self, name: str) -> list[str]:
        return [row["text"] for history in self._histories(name) for row in history["questions"]]

    def said(self, name: str) -> list[str]:
        sessions = (each for history in self._histories(name) for each in history["sessions"])
        turns = (turn for session in sessions for turn in session["turns"])
        return [bounded(turn["text"]) for turn in turns if turn["role"] == "user"]

    def pairs(self) -> list[list[str]]:
        """Topics, preferences and requests."""
        return [
            [row["topic"], row["preference"], row["message"]]
            for row in records(self.folder / "preferences.jsonl")
            if row["topic"].partition("_")[0] not in self.without
        ]

    def _histories(self, name: str) -> list[dict]:
        paths = [] if name in self.without else (self.folder / "histories" / name).glob("*.json")
        return [
            json.loads(path.read_bytes()) for path in sorted(paths)[: 2 if self.halved else None]
        ]


def embed(texts: list[str]) -> np.ndarray:
    """The built-in model's vectors, cached on disk between runs."""
    stored, known = _stored()
    if new := list(set(texts) - known.keys()):
        embedder = open_embedder(Settings())
        assert embedder.ready(), embedder.problem
        made = {t: vector.tobytes() for t, vector in zip(new, embedder.embed(new), strict=True)}
        with stored:
            stored.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", made.items())
        known |= made
    return np.stack([np.frombuffer(known[text], np.float32) for text in texts])


@cache
def _stored() -> tuple[sqlite3.Connection, dict[str, bytes]]:
    path = Path(tempfile.gettempdir(), f"oneira-vectors-{REVISION[:8]}.sqlite")
    stored = sqlite3.connect(path, timeout=60)
    stored.execute("PRAGMA synchronous = OFF")
    stored.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector)")
    return stored, dict(stored.execute("SELECT * FROM vectors"))
