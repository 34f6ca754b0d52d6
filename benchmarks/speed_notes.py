"""The notes and messages that the timing benchmarks share, and how they time a call."""

import json
import time
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from itertools import count, islice
from pathlib import Path
from statistics import median

LINES_A_DAY = 25
_LAST_DAY = date(2026, 12, 31)


def _histories(data: Path) -> list[dict]:
    paths = sorted((data / "histories/locomo").glob("*.json"))
    if not paths:
        raise SystemExit(f"there is no LoCoMo history in {data / 'histories/locomo'}")
    return [json.loads(path.read_bytes()) for path in paths]


def lines(data: Path, size: int) -> list[str]:
    """LoCoMo's turns, over and over. No two are equal, so none shares another's vector."""
    turns = [
        " ".join(f"{turn['speaker']}: {turn['text']}".split())
        for history in _histories(data)
        for session in history["sessions"]
        for turn in session["turns"]
    ]
    endless = (f"{turn} ({lap})" if lap else turn for lap in count() for turn in turns)
    return list(islice(endless, size))


def questions(data: Path) -> list[str]:
    """All different, and mixed across the histories."""
    asked = {question["text"] for history in _histories(data) for question in history["questions"]}
    return sorted(asked, key=lambda text: text[::-1])


def ordinary(data: Path) -> list[str]:
    """Messages that need no memory."""
    rows = (data / "messages/clinc-open.jsonl").read_text().splitlines()
    return [json.loads(row)["text"] for row in rows]


def write(workspace: Path, notes: list[str]) -> None:
    (workspace / "memory").mkdir(parents=True, exist_ok=True)
    starts = range(0, len(notes), LINES_A_DAY)
    for number, start in enumerate(starts):
        day = _LAST_DAY - timedelta(len(starts) - 1 - number)
        items = "".join(f"- {line}\n" for line in notes[start : start + LINES_A_DAY])
        (workspace / f"memory/{day}.md").write_text(f"# {day}\n\n{items}")


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def typical(call: Callable[..., object], inputs: Iterable[object], warm_up: int = 5) -> float:
    """The median, in seconds."""
    return median([seconds(call, one) for one in inputs][warm_up:])


def floor(memory) -> Callable[[str], object]:
    """The least that a search by meaning can do: one embedding, and one exact scan."""
    view = memory.space.view()
    with view.reading() as (index, _):
        vectors = index.vectors
    return lambda text: (vectors @ view.catalog.embedder.embed([text])[0]).argmax()
