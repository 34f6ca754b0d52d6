"""Sixty days of questions about real histories: is what keeps being asked promoted, and no more?

    python benchmarks/dreaming.py DATA [--histories 41 42] [--modes core] [--folds FOLDER]
    python benchmarks/dreaming.py --speed

The shipped ranker was fitted on the public histories: pass the fits that `training/ranker.py
--folds` wrote, and each history is ranked by one that never saw it.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from oneira import Memory, Message
from oneira.search import network

DAYS, HOT, FOLDS = 60, 15, 5
OPENINGS = ["{}", "Remind me: {}", "I forgot. {}", "Quick question, {}", "{} You know this."]
SCENES = {
    "findable": "Facts whose question, asked once, ranks their turn first",
    "any": "Any facts",
}


def settings(mode: str) -> dict:
    return {"plugins": {"entries": {"memory-core": {"config": {"dreaming": {"mode": mode}}}}}}


def reworded(question: str, chance: random.Random) -> str:
    """With another opening; at times without a word, or typed in haste."""
    words = question.split()
    if len(words) > 7 and chance.random() < 0.5:
        del words[chance.randrange(1, len(words) - 1)]
    text = chance.choice(OPENINGS).format(" ".join(words))
    return text.lower().replace("?", "") if chance.random() < 0.3 else text


def load(history: dict, home: Path, start: datetime) -> dict[str, dict[str, list[str]]]:
    """Record the history. For each scene, the turns that are some questions' whole evidence."""
    with Memory(home, clock=lambda: start, timezone="UTC") as memory:
        turns = {}
        for number, session in enumerate(history["sessions"]):
            at = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC)
            said = session["turns"]
            turns |= {turn["id"]: turn for turn in said if turn["role"] == "user"}
            memory.record(
                f"past-{number}",
                [Message(t["role"], t["text"], at, t.get("speaker")) for t in said],
            )
        memory.sync()
        facts = {scene: defaultdict(list) for scene in SCENES}
        for question in history["questions"]:
            if len(question["evidence"]) == 1 and (turn := turns.get(question["evidence"][0])):
                facts["any"][turn["text"]].append(question["text"])
                hits = memory.search(question["text"], limit=1, track=False)
                if hits and hits[0].text in turn["text"]:
                    facts["findable"][turn["text"]].append(question["text"])
    return facts


def diary(facts: dict[str, list[str]], seed: int) -> tuple[list[str], list[tuple[float, str]]]:
    """The facts that are asked about 5 to 12 times, and every question with its day."""
    chance = random.Random(seed)
    shuffled = chance.sample(sorted(facts), len(facts))
    hot, cold = shuffled[:HOT], shuffled[HOT:]
    asked = [fact for fact in hot for _ in range(chance.randint(5, 12))] + cold[::2]
    days = (chance.randrange(DAYS) + chance.uniform(8, 22) / 24 for _ in asked)
    return hot, sorted(
        (day, reworded(chance.choice(facts[fact]), chance))
        for day, fact in zip(days, asked, strict=True)
    )


def replay(home: Path, start: datetime, mode: str, hot: list[str], questions: list) -> Counter:
    now, figures = start, Counter()
    heartbeats = [(hour / 24, None) for hour in range(0, (DAYS + 1) * 24, 2)]
    with Memory(home, config=settings(mode), clock=lambda: now, timezone="UTC") as memory:
        for day, text in sorted(questions + heartbeats, key=lambda event: event[0]):
            now, session = start + timedelta(day), f"day-{int(day)}"
            memory.dream()
            if text is None:
                beat = [Message("user", "Check the inbox."), Message("assistant", "Nothing new.")]
                memory.recall(beat[0].text, session, origin="heartbeat")
                memory.record(session, beat, origin="heartbeat")
                continue
            recall = memory.recall(text, session)
            figures["deep"] += recall.status in ("recalled", "none")
            answer = f"From what you told me: {recall.hits[0].text}" if recall.hits else "No idea."
            memory.record(session, [Message("user", text), Message("assistant", answer)])
        promoted = [entry for cycle in memory.dreams.cycles() for entry in cycle.promoted]
        with memory.space.view().reading() as (index, _):
            sources = [index.get(entry.id).text for entry in promoted]
        found = [next((fact for fact in hot if text in fact), None) for text in sources]
        right = set(filter(None, found))
        figures.update(
            hot=len(hot),
            promoted=len(found),
            right=len(right),
            duplicates=sum(map(bool, found)) - len(right),
            size=len(memory.read("MEMORY.md")),
            runs=1,
        )
    return figures


def measure(data: Path, names: list[str], modes: list[str], folds: Path | None) -> None:
    totals = defaultdict(Counter)
    for group in sorted((data / "histories").iterdir()):
        paths = sorted(group.glob("*.json"))
        for number, path in enumerate(paths):
            if names and path.stem not in names:
                continue
            if folds:
                network.WEIGHTS = folds / f"{number % FOLDS}.npz"
            history = json.loads(path.read_bytes())
            last = max(session["date"] for session in history["sessions"])[:10]
            start = datetime.fromisoformat(last).replace(tzinfo=UTC) + timedelta(1)
            with tempfile.TemporaryDirectory() as scratch:
                for scene, facts in load(history, Path(scratch, "base"), start).items():
                    for mode in dict.fromkeys(["off", *modes]):
                        home = shutil.copytree(f"{scratch}/base", Path(scratch, scene, mode))
                        figures = replay(home, start, mode, *diary(facts, number))
                        totals[scene, group.name, mode].update(figures)
    for scene, title in SCENES.items():
        print(f"\n{title}\n")
        print("| Set | Mode | Precision | Recall | Duplicates | MEMORY.md | Deep recalls saved |")
        print("| --- " * 7 + "|")
        for (of, name, mode), t in totals.items():
            if of == scene and mode != "off":
                before = totals[scene, name, "off"]["deep"]
                print(
                    f"| {name} | {mode} | {t['right'] / max(1, t['promoted']):.2f}"
                    f" ({t['right']}/{t['promoted']}) | {t['right'] / t['hot']:.2f}"
                    f" ({t['right']}/{t['hot']}) | {t['duplicates']} | {t['size'] // t['runs']:,}"
                    f" | {1 - t['deep'] / before:.0%} of {before} |"
                )


def speed(size: int = 100_000) -> None:
    """The worst case: every tracked passage passes every gate. Searches use keywords alone."""
    chance, now = random.Random(0), datetime(2027, 1, 4, tzinfo=UTC)
    words = ["".join(chance.choices("aeioubcdfghklmnprst", k=7)) for _ in range(20_000)]
    config = {"oneira": {"embedding": {"model": "none"}}}
    with (
        tempfile.TemporaryDirectory() as home,
        Memory(home, config=config, clock=lambda: now) as memory,
    ):
        entries = []
        for day in range(size // 200):
            name = f"memory/{now - timedelta(day):%Y-%m-%d}.md"
            items = [
                "My {} {} is kept in the {}.".format(*chance.sample(words, 3)) for _ in range(200)
            ]
            memory.write(name, "".join(f"- {item}\n" for item in items))
            counts = {"recallCount": 5, "queryHashes": list("abc"), "lastRecalledAt": now}
            entries += [
                {"path": name, "snippet": item, "totalScore": chance.uniform(3, 5)} | counts
                for item in items
            ]
        memory.dreams.take_in(entries)
        memory.sync()
        began = time.perf_counter()
        for word in words[:200]:
            memory.search(f"Where is my {word} kept?", track=False)
        searched = time.perf_counter()
        promoted = memory.promote(apply=True)
        cycle = time.perf_counter() - searched
        print(f"200 searches: {searched - began:.2f} s")
        print(f"a cycle over {len(entries):,} passages, promoting {len(promoted)}: {cycle:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--histories", nargs="*", default=[], help="by file name; default: all")
    parser.add_argument("--modes", nargs="*", default=["core", "deep", "rem"])
    parser.add_argument("--folds", type=Path, help="rank with fits that did not see the history")
    parser.add_argument("--speed", action="store_true", help="time a cycle of 100,000 passages")
    arguments = parser.parse_args()
    if arguments.data:
        measure(arguments.data, arguments.histories, arguments.modes, arguments.folds)
    if arguments.speed:
        speed()


if __name__ == "__main__":
    main()
