"""Which messages reach deep recall, and which preferences reach a request.

    python benchmarks/gate.py DATA [--folds FOLDER] [--keywords]

The shipped weights were fitted on the public sets. To measure on those, pass the fits that
`training/folds.py` wrote: each message is then judged by one that never saw its set or topic.
Two histories and every other message of each set guided the gate's design, and are left out.
"""

import argparse
import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import zip_longest
from pathlib import Path
from statistics import mean

from oneira import Memory, Message
from oneira.recall import fast_lane, gate, preferences
from oneira.search import statements

EVERYDAY = Path(__file__).parent / "data" / "everyday.tsv"
TUNED_ON = ("26", "30")
UNRELATED = ("xquad", "mgsm")
SHIPPED = {model: model.WEIGHTS for model in (gate, preferences, statements)}

Outcome = tuple[str, str, bool]  # a measure, a set, and what happened to one message


def records(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def moment(session: dict) -> datetime:
    return datetime.fromisoformat(session["date"]).replace(tzinfo=UTC)


def use_fits_without(name: str, folds: Path | None) -> None:
    """Judge by the fits that left `name` out, if there are any."""
    lists = folds.glob("*/without.json") if folds else ()
    fold = next((path.parent for path in lists if name in json.loads(path.read_text())), None)
    before = gate.WEIGHTS
    for model, shipped in SHIPPED.items():
        model.WEIGHTS = fold / shipped.name if fold else shipped
    if before != gate.WEIGHTS:
        fast_lane._shelves.clear()


class Bench:
    def __init__(self, data: Path, scratch: Path, folds: Path | None, keywords: bool) -> None:
        self.data, self.scratch = data, scratch
        self.config = {"oneira": {"embedding": {"model": "none"}}} if keywords else {}
        self.unseen = partial(use_fits_without, folds=folds)
        self.now = datetime.now(UTC)

    def open(self, home: str, mode: str = "escalate") -> Memory:
        config = self.config | {
            "plugins": {"entries": {"active-memory": {"config": {"mode": mode}}}}
        }
        return Memory(self.scratch / home, config=config, clock=lambda: self.now, timezone="UTC")

    def record(self, home: str, history: dict) -> Memory:
        self.now = max(map(moment, history["sessions"])) + timedelta(1)
        memory = self.open(home)
        for number, session in enumerate(history["sessions"]):
            at, turns = moment(session), session["turns"]
            said = [Message(turn["role"], turn["text"], at, turn.get("speaker")) for turn in turns]
            memory.record(f"past-{number}", said)
        memory.sync()
        return memory

    def messages(self, name: str) -> list[dict]:
        return records(self.data / "messages" / f"{name}.jsonl")[1::2]

    def outcomes(self) -> Iterator[Outcome]:
        pooled = self.data / "histories" / "longmemeval-pooled" / "all.json"
        for path in sorted({*self.data.glob("histories/*/*.json")} - {pooled}):
            if path.stem in TUNED_ON:
                continue
            history = json.loads(path.read_bytes())
            self.unseen(path.parent.name)
            with self.record(f"{path.parent.name}-{path.stem}", history) as memory:
                for question in history["questions"]:
                    yield (
                        "questions escalate",
                        path.parent.name,
                        escalates(memory, question["text"]),
                    )
        with self.record("pooled", json.loads(pooled.read_bytes())) as memory:
            yield from self.intents(memory)
        yield from self.preferences("curated")
        yield from self.preferences("said in chat")

    def intents(self, memory: Memory) -> Iterator[Outcome]:
        for path in sorted(self.data.glob("messages/*.jsonl")):
            self.unseen(path.stem)
            for row in self.messages(path.stem):
                measure = "questions" if row["needs_memory"] else "ordinary messages"
                yield f"{measure} escalate", path.stem, escalates(memory, row["text"])
        self.unseen("everyday")
        for line in EVERYDAY.read_text(encoding="utf-8").splitlines():
            kind, language, text = line.split("\t")
            escalated = escalates(memory, text)
            yield f"{kind} messages escalate", "all languages", escalated
            yield f"{kind} messages escalate", language, escalated

    def preferences(self, place: str) -> Iterator[Outcome]:
        """In each round, memory holds one preference of each topic."""
        topics = defaultdict(list)
        for pair in records(self.data / "preferences.jsonl"):
            topics[pair["topic"]].append(pair)
        rounds = list(zip_longest(*topics.values()))
        unrelated = [(name, row["text"]) for name in UNRELATED for row in self.messages(name)]
        for number, pairs in enumerate(rounds):
            held = [each[number % len(each)]["preference"] for each in topics.values()]
            with self.holding(held, place, f"{place}-{number}") as memory:
                for pair in filter(None, pairs):
                    self.unseen(pair["topic"].partition("_")[0])
                    hits = memory.recall(pair["message"], "new").hits
                    is_own = any(hit.text == " ".join(pair["preference"].split()) for hit in hits)
                    yield "preferences injected", place, is_own
                for name, text in unrelated[number :: len(rounds)]:
                    self.unseen(name)
                    yield "stray injections", place, bool(memory.recall(text, "new").hits)

    def holding(self, held: list[str], place: str, home: str) -> Memory:
        if place != "curated":
            shutil.copytree(self.scratch / "pooled", self.scratch / home)
        memory = self.open(home, "off")
        if place == "curated":
            memory.write("MEMORY.md", "".join(f"- {text}\n" for text in held))
        else:
            for number, text in enumerate(held):
                memory.record(f"said-{number}", [Message("user", text, self.now - timedelta(30))])
        memory.sync()
        return memory


def escalates(memory: Memory, text: str) -> bool:
    status = memory.recall(text, "new").status
    assert status in ("recalled", "none", "no-intent"), status
    return status != "no-intent"


def main(data: Path, folds: Path | None = None, keywords: bool = False) -> None:
    figures = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for measure, name, happened in Bench(data, Path(scratch), folds, keywords).outcomes():
            figures[measure, name].append(happened)
    print(f"{'measure':30}{'set':16}{'messages':>9}{'share':>8}")
    for (measure, name), found in sorted(figures.items()):
        print(f"{measure:30}{name:16}{len(found):9}{mean(found):8.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=Path, help="judge with fits that did not see the message")
    parser.add_argument("--keywords", action="store_true", help="without the embedding model")
    main(**vars(parser.parse_args()))
