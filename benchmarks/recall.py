"""How much of the evidence for a question reaches the 2,000 characters of context.

    python benchmarks/recall.py DATA [--folds FOLDER] [--keywords] [--chart FILE]

The shipped ranker was fitted on the public histories. To measure on those, pass the fits that
`training/ranker.py --folds` and `training/folds.py` wrote: each question is then ranked and gated
by ones that never saw it.
"""

import argparse
import html
import json
import math
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean

import gate

from oneira import Memory, Message
from oneira.search import network

BUDGET, STRETCH, FOLDS = 2000, 200, 5
Figures = dict[tuple[str, str], dict[str, list[float]]]  # by set and way, then by measure


def bare(text: str) -> str:
    return "".join(html.unescape(text).split())


def holds(context: str, turn: str) -> bool:
    """The whole turn, or 200 consecutive characters of it, not counting white space."""
    context, turn = bare(context), bare(turn)
    starts = range(max(1, len(turn) - STRETCH + 1))
    return any(turn[start : start + STRETCH] in context for start in starts)


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def plain_bm25(texts: list[str]) -> Callable[[str], str]:
    counts = [Counter(re.findall(r"\w+", text.lower())) for text in texts]
    usual = mean(count.total() for count in counts)
    postings = defaultdict(dict)
    for number, count in enumerate(counts):
        for word, times in count.items():
            postings[word][number] = times / (times + 1.2 * (0.25 + 0.75 * count.total() / usual))

    def context(question: str) -> str:
        scores = Counter()
        for word in set(re.findall(r"\w+", question.lower())):
            held = postings[word]
            rarity = math.log(1 + (len(texts) - len(held) + 0.5) / (len(held) + 0.5))
            scores.update({number: rarity * share for number, share in held.items()})
        return "\n".join(texts[number] for number, _ in scores.most_common(40))[:BUDGET]

    return context


def line(turn: dict) -> str:
    return " ".join(f"{turn.get('speaker', turn['role'])}: {turn['text']}".split())


def contexts(history: dict, keywords: bool) -> Iterator[tuple[dict, dict[str, Callable]]]:
    """Each question, with the ways to get its context, while the clock stands at its time."""
    sessions = history["sessions"]
    now = last = max(moment(session["date"]) for session in sessions) + timedelta(1)
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:

        def opened(mode: str, person: str | None = None) -> Memory:
            config = {"plugins": {"entries": {"active-memory": {"config": {"mode": mode}}}}}
            config |= {"oneira": {"embedding": {"model": "none"}}} if keywords else {}
            memory = Memory(home, person=person, config=config, clock=lambda: now, timezone="UTC")
            return stack.enter_context(memory)

        always, escalate, notes = opened("always"), opened("escalate"), opened("always", "notes")
        days = defaultdict(str)
        for number, session in enumerate(sessions):
            at, turns = moment(session["date"]), session["turns"]
            said = [Message(turn["role"], turn["text"], at, turn.get("speaker")) for turn in turns]
            always.record(f"past-{number}", said)
            days[at.date()] += "".join(f"- {line(turn)}\n" for turn in turns if "speaker" in turn)
        for day, text in days.items():
            if text:
                notes.write(f"memory/{day}.md", text)
        always.sync()
        notes.sync()
        bm25 = plain_bm25([line(turn) for session in sessions for turn in session["turns"]])

        def from_notes(text: str) -> str:
            return "\n".join(hit.text for hit in notes.search(text, limit=40, track=False))[:BUDGET]

        ways = {
            "plain BM25": bm25,
            "always": lambda text: always.recall(text, "new").context,
            "escalate": lambda text: escalate.recall(text, "newer").context,
        } | ({"daily notes": from_notes} if any(days.values()) else {})
        for question in history["questions"]:
            now = moment(question["asked"]) if "asked" in question else last
            yield question, ways


def measure(folder: Path, folds: Path | None, keywords: bool) -> Figures:
    figures: Figures = defaultdict(lambda: defaultdict(list))
    for group in sorted((folder / "histories").iterdir()):
        paths = sorted(group.glob("*.json"))
        gate.use_fits_without(group.name, folds)
        for number, path in enumerate(paths):
            history = json.loads(path.read_bytes())
            turns = {t["id"]: t["text"] for s in history["sessions"] for t in s["turns"]}
            for place, (question, ways) in enumerate(contexts(history, keywords)):
                if folds:
                    network.WEIGHTS = folds / f"{(number if len(paths) > 1 else place) % FOLDS}.npz"
                evidence = [turns[turn] for turn in question["evidence"]]
                answer = bare(str(question["answer"])).lower()
                for way, context_for in ways.items():
                    context, found = context_for(question["text"]), figures[group.name, way]
                    found["evidence"].append(mean(holds(context, turn) for turn in evidence))
                    if any(answer in bare(turn).lower() for turn in evidence):
                        found["answer"].append(answer in bare(context).lower())
    return figures


def chart(figures: Figures, path: Path) -> None:
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(figsize=(7, 3), layout="constrained")
    bars = axes.barh(
        [f"{group}, {way}" for group, way in figures],
        [mean(found["evidence"]) for found in figures.values()],
        color=["#9aa0a6" if way == "plain BM25" else "#4c5fd5" for _, way in figures],
    )
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.set(xlim=(0, 1), xlabel="Evidence delivered in 2,000 characters")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with pyplot.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=Path, help="rank with fits that did not see the question")
    parser.add_argument("--keywords", action="store_true", help="without the embedding model")
    parser.add_argument("--chart", type=Path, help="draw the figures in this SVG file")
    parser.add_argument("--no-gate", action="store_true", help="leave out the gate's measures")
    options = parser.parse_args()
    shipped = network.WEIGHTS
    figures = measure(options.data, options.folds, options.keywords)
    network.WEIGHTS = shipped
    print(f"{'set':22}{'way':14}{'questions':>10}{'evidence delivered':>20}{'answer shown':>14}")
    for (group, way), found in figures.items():
        evidence, shown = found["evidence"], mean(found["answer"] or [math.nan])
        print(f"{group:22}{way:14}{len(evidence):10}{mean(evidence):20.3f}{shown:14.3f}")
    if options.chart:
        chart(figures, options.chart)
    if not options.no_gate:
        print()
        gate.main(options.data, options.folds, options.keywords)


if __name__ == "__main__":
    main()
