"""Sixty days of questions about real histories: is what keeps being asked promoted, and no more?

    python benchmarks/dreaming.py DATA [--folds FOLDER] [--modes core] [--histories 26 30]
    python benchmarks/dreaming.py --speed

The shipped ranker was fitted on the public histories: pass the fits that `training/ranker.py
--folds` wrote, and each history is ranked by one that never saw it. Dreaming's own thresholds were
chosen on histories 26 and 30, which are left out unless they are named.
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from oneira import Memory, Message
from oneira.search import network

DAYS, HOT, FOLDS = 60, 15, 5
OPENINGS = ["{}", "Remind me: {}", "I forgot. {}", "Quick question, {}", "{} You know this."]
SCENES = {
    "planted": "Everyday facts planted in the history, each with four differently worded questions",
    "findable": "The history's own facts, where one search ranks the evidence first",
    "any": "The history's own facts, all of them",
}
Facts = dict[str, list[str]]  # a turn's text, and the questions that it answers


def reworded(question: str, chance: random.Random) -> str:
    """With another opening; at times without a word, or typed in haste."""
    words = question.split()
    if len(words) > 7 and chance.random() < 0.5:
        del words[chance.randrange(1, len(words) - 1)]
    text = chance.choice(OPENINGS).format(" ".join(words))
    return text.lower().replace("?", "") if chance.random() < 0.3 else text


def load(history: dict, home: Path, start: datetime) -> dict[str, Facts]:
    """Record the history with the planted facts in it, and return each scene's facts."""
    lines = (Path(__file__).parent / "data/planted.tsv").read_text("utf-8").splitlines()
    planted = {fact: questions for fact, *questions in (line.split("\t") for line in lines)}
    facts = {"planted": planted, "findable": defaultdict(list), "any": defaultdict(list)}
    sessions, turns = history["sessions"], {}
    with Memory(home, clock=lambda: start, timezone="UTC") as memory:
        for number, session in enumerate(sessions):
            at = datetime.fromisoformat(session["date"]).replace(tzinfo=UTC)
            turns |= {turn["id"]: turn for turn in session["turns"] if turn["role"] == "user"}
            said = [Message(t["role"], t["text"], at, t.get("speaker")) for t in session["turns"]]
            for fact in list(planted)[number :: len(sessions)]:
                said += [Message("user", fact, at), Message("assistant", "Noted.", at)]
            memory.record(f"past-{number}", said)
        memory.sync()
        for question in history["questions"]:
            if len(question["evidence"]) == 1 and (turn := turns.get(question["evidence"][0])):
                facts["any"][turn["text"]].append(question["text"])
                hits = memory.search(question["text"], limit=1, track=False)
                if hits and hits[0].text in turn["text"]:
                    facts["findable"][turn["text"]].append(question["text"])
    return facts


def diary(facts: Facts, seed: str) -> tuple[list[str], list[tuple[float, str]]]:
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
    """Each question is recorded with a reply that quotes the best hit, as a host would."""
    now, figures = start, Counter(hot=len(hot), runs=1)
    config = {"plugins": {"entries": {"memory-core": {"config": {"dreaming": {"mode": mode}}}}}}
    heartbeats = [(hour / 24, None) for hour in range(0, (DAYS + 2) * 24, 6)]
    with Memory(home, config=config, clock=lambda: now, timezone="UTC") as memory:
        for day, text in sorted(questions + heartbeats, key=lambda event: event[0]):
            now, session = start + timedelta(day), f"day-{int(day)}"
            if text is None:
                memory.dream()
                beat = [Message("user", "Check the inbox."), Message("assistant", "Nothing new.")]
                memory.recall(beat[0].text, session, origin="heartbeat")
                memory.record(session, beat, origin="heartbeat")
                continue
            recall = memory.recall(text, session)
            figures["deep"] += recall.status in ("recalled", "none")
            answer = f"From what you told me: {recall.hits[0].text}" if recall.hits else "No idea."
            memory.record(session, [Message("user", text), Message("assistant", answer)])
        promoted = [entry for cycle in memory.dreams.cycles() for entry in cycle.promoted]
        sources = [memory.get(entry.id, count=0)[0].text for entry in promoted]
        found = [next((fact for fact in hot if text in fact), None) for text in sources]
        right = set(filter(None, found))
        figures.update(promoted=len(found), right=len(right), size=len(memory.read("MEMORY.md")))
        figures.update(duplicates=sum(map(bool, found)) - len(right))
    return figures


def of_history(path: Path, modes: list[str], folds: Path | None) -> dict[tuple[str, str], Counter]:
    if folds:
        network.WEIGHTS = folds / f"{sorted(path.parent.iterdir()).index(path) % FOLDS}.npz"
    history, figures = json.loads(path.read_bytes()), {}
    last = max(session["date"] for session in history["sessions"])[:10]
    start = datetime.fromisoformat(last).replace(tzinfo=UTC) + timedelta(1)
    with tempfile.TemporaryDirectory() as scratch:
        for scene, facts in load(history, Path(scratch, "base"), start).items():
            for mode in ("off", *modes):
                home = shutil.copytree(f"{scratch}/base", Path(scratch, scene, mode))
                figures[scene, mode] = replay(home, start, mode, *diary(facts, path.stem))
    return figures


def measure(paths: list[Path], modes: list[str], folds: Path | None) -> None:
    totals = defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for figures in pool.map(partial(of_history, modes=modes, folds=folds), paths):
            for key, counts in figures.items():
                totals[key].update(counts)
    for scene, title in SCENES.items():
        print(f"\n{title}\n")
        print("| Mode | Precision | Recall | Duplicates | MEMORY.md | Deep recalls saved |")
        print("| --- " * 6 + "|")
        for mode in modes:
            t, before = totals[scene, mode], totals[scene, "off"]["deep"]
            precision = t["right"] / max(1, t["promoted"])
            print(
                f"| {mode} | {precision:.2f} ({t['right']}/{t['promoted']})"
                f" | {t['right'] / t['hot']:.2f} ({t['right']}/{t['hot']}) | {t['duplicates']}"
                f" | {t['size'] // t['runs']:,} | {1 - t['deep'] / before:.0%} of {before} |"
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
        questions = [f"Where is {entry['snippet'].split(' is ')[0]}?" for entry in entries[::500]]

        def searches(track: bool) -> None:
            for question in questions:
                memory.search(question, track=track)

        for name, work in (
            ("200 searches", partial(searches, False)),
            ("200 searches, tracked", partial(searches, True)),
            ("counting those that still wait", memory.dreams.flush),
            (f"a cycle over {size:,} tracked passages", partial(memory.promote, apply=True)),
        ):
            began, used = time.perf_counter(), time.process_time()
            work()
            cpu = time.process_time() - used
            print(f"{name}: {time.perf_counter() - began:.2f} s ({cpu:.2f} s of CPU)")
        print(f"it promoted {memory.dreams.status().promoted}, which fills the size budget")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--histories", nargs="+", default=["all", "41", "42", "43"])
    parser.add_argument("--modes", nargs="+", default=["core", "deep", "rem"])
    parser.add_argument("--folds", type=Path, help="rank with fits that did not see the history")
    parser.add_argument("--speed", action="store_true", help="time a cycle of 100,000 passages")
    options = parser.parse_args()
    if options.data:
        paths = [p for name in options.histories for p in options.data.glob(f"*/*/{name}.json")]
        measure(paths, options.modes, options.folds)
    if options.speed:
        speed()


if __name__ == "__main__":
    main()
