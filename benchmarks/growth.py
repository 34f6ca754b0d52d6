"""How costs and scores change as memory grows.

    python benchmarks/growth.py DATA [--passages 1000 10000 100000]

Memory is LoCoMo's turns over and over, half as notes and half as messages. Each turn has its real
vector; its copies have that vector with some noise, as a stand-in. The facts of `data/facts.tsv`,
which no fit has seen, are planted among them with real vectors.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean, median

import numpy as np
import speed_notes
from speed_notes import seconds, typical

from oneira import Memory, Message
from oneira.search.ranker import ANSWERS, RELATED
from oneira.store import vectors
from oneira.store.rows import batches

SEARCHES, MAX_FILES = 105, 2000
FACTS = [
    line.split("\t")[1:]
    for line in (Path(__file__).parent / "data/facts.tsv").read_text("utf-8").splitlines()[1:]
]
_random = np.random.default_rng(0)
_real: dict[str, np.ndarray] = {}


def fill(memory: Memory, lines: list[str]) -> None:
    count = min(len(lines) // 2, MAX_FILES * speed_notes.LINES_A_DAY)
    speed_notes.write(memory.workspace, lines[:count])
    start = datetime.now(UTC) - timedelta(minutes=len(lines))
    for number, some in enumerate(batches(lines[count:], 100)):
        said = [Message("user", line, start + timedelta(minutes=100 * number)) for line in some]
        memory.record(f"past-{number}", said)


def stand_in(memory: Memory, name: str, embed) -> None:
    """Store a vector for each passage, without running the model for each copy."""
    with memory.space.view().reading() as (index, _):
        texts = {key: index.passages[rows[0]].wording for key, rows in index.waiting.items()}
    for keys in batches(list(texts), 5000):
        firsts = [texts[key].rpartition(" (")[0] or texts[key] for key in keys]
        if new := list(set(firsts) - _real.keys()):
            _real.update(zip(new, embed(new), strict=True))
        made = np.stack([_real[text] for text in firsts])
        made += _random.normal(0, 0.01, made.shape)
        made = (made / np.linalg.norm(made, axis=1, keepdims=True)).astype("<f2")
        vectors.save(memory.space.rows, name, dict(zip(keys, map(bytes, made), strict=True)), "")


def scores(memory: Memory) -> dict[str, float]:
    """Each fact with two others on other topics, planted and then asked about."""
    answers, strangers = [], []
    for number, (topic, fact, question) in enumerate(FACTS):
        others = [f for t, f, _ in FACTS[number:] + FACTS[:number] if t != topic][::7][:2]
        memory.write("memory/facts.md", "".join(f"{text}\n\n" for text in (fact, *others)))
        found = {hit.text: hit.score for hit in memory.search(question, limit=200, track=False)}
        answers.append(found.get(fact, 0))
        strangers += [found.get(other, 0) for other in others]
    return {
        "Answers that score 0.8 or more": mean(score >= ANSWERS for score in answers),
        "Answers that score 0.3 or more": mean(score >= RELATED for score in answers),
        "Unrelated facts under 0.3": mean(score < RELATED for score in strangers),
    }


def times(memory: Memory, questions: list[str], backlog: list[str]) -> dict[str, float]:
    def edit(number: int) -> None:
        text = f"The xylophone is on shelf {number}."
        (memory.workspace / "memory/edited.md").write_text(f"- {text}\n")
        assert memory.search("Where is the xylophone?")[0].text == text

    def record(text: str) -> None:
        memory.record("today", [Message("user", text)])

    def recall(text: str) -> None:
        memory.recall(text, "today")

    found = {
        "Floor, ms": typical(speed_notes.floor(memory), questions),
        "Search, ms": typical(memory.search, questions),
        "Recall, ms": typical(recall, questions),
        "Opening a `Memory`, ms": typical(lambda _: Memory(memory.space.home).close(), range(25)),
        "An edited note, and a search, ms": typical(edit, range(25)),
        "`record`, ms": typical(record, backlog[:25]),
    }
    memory.record("backlog", [Message("user", text) for text in backlog[25:]])
    found["Recall beside background embedding, ms"] = typical(recall, questions[::-4])
    return {name: 1000 * value for name, value in found.items()}


def measure(home: Path, data: Path, size: int) -> dict[str, float]:
    lines, questions = speed_notes.lines(data, size + 2000), speed_notes.questions(data)[:SEARCHES]
    with Memory(home, schedule=False) as memory:
        if size <= 3:
            memory.sync()
            return scores(memory)
        embedder = memory.space.view().catalog.embedder
        assert embedder.ready(), embedder.problem
        with Memory(home, config={"oneira": {"embedding": {"model": "none"}}}) as plain:
            fill(plain, lines[:size])
            found = {"Indexing by keyword, s": seconds(plain.search, "attic")}
            stand_in(plain, embedder.name, embedder.embed)
        memory.sync()
        command = [sys.executable, "-m", "oneira", "memory", "search", "attic", "--home", home]
        colds = [seconds(subprocess.check_output, command) for _ in range(3)]
        found |= {"Cold `memory search`, s": median(colds)} | scores(memory)
        time.sleep(2)
        return found | times(memory, questions, lines[size:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--passages", type=int, nargs="+", default=[3, 1000, 10_000, 100_000])
    options = parser.parse_args()
    table = defaultdict(dict)
    for size in options.passages:
        with tempfile.TemporaryDirectory() as home:
            found = measure(Path(home), options.data, size)
        print(size, json.dumps(found), file=sys.stderr)
        for name, value in found.items():
            table[name][size] = f"{value:.2f}" if value < 2 else f"{value:,.1f}"
    print("| Passages |", *(f"{size:,} |" for size in options.passages))
    print("| --- " * (len(options.passages) + 1) + "|")
    for name, row in table.items():
        print(f"| {name} |", *(f"{row.get(size, '')} |" for size in options.passages))


if __name__ == "__main__":
    main()
