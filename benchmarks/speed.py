"""oneira beside OpenClaw and mem0, on the same notes and questions, in one run.

    python benchmarks/speed.py DATA [--openclaw FOLDER...] [--mem0 PYTHON] [--chart FILE]

A peer that is not named is left out. With a peer, the whole run moves into a network namespace
that has only loopback, with a clean environment and a temporary HOME; that needs Linux.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

import numpy as np
import speed_mem0
import speed_notes
from huggingface_hub import snapshot_download
from speed_gateways import REAL_HOSTS, Gateway, Oneira, OpenClaw, until
from speed_models import Models, embedder_files
from speed_notes import typical

from oneira import Memory
from oneira.config import Settings
from oneira.search.embedder import open_embedder

SEARCHES, TURNS, WARM_UP, STARTS = 105, 35, 5, 3
LAST_LINE = "The xylophonist is called Quillfeather."
# What is measured: its label, its unit, and how many times less than OpenClaw is the target.
ROWS = {
    "search": ("Warm hybrid search, in process", "ms", 10),
    "http": ("The same over HTTP", "ms", 10),
    "turn": ("Added to an ordinary turn", "ms", 5),
    "deep": ("Added by a deep recall", "ms", 5),
    "cold": ("Cold `memory search` command", "s", 2.5),
    "start": ("Gateway start", "s", 3),
    "memory": ("Gateway memory", "MB", 2),
    "keyword": ("Until new notes are found by keyword", "s", 10),
    "vectors": ("Until they all have vectors", "s", 1),
}
MEM0_TARGET = 4
UNITS = {"ms": 1e3, "s": 1, "MB": 1e-6}
Figures = dict[str, float]


def time_to_find(gateway: Gateway, notes: list[str], vectors: bool) -> float:
    """From the moment that the files are saved, beside a gateway that is running and warm."""

    def is_found(line: str) -> bool:
        return line in gateway.search(line.split()[1])

    speed_notes.write(gateway.workspace, [first := "The harpsichord is in the attic."])
    until(lambda: is_found(first), 0.1)
    speed_notes.write(gateway.workspace, notes)
    began = time.perf_counter()
    if vectors:
        gateway.search("attic")
        until(lambda: gateway.has_vectors(notes), 0.5)
    until(lambda: is_found(LAST_LINE), 0.1)
    return time.perf_counter() - began


def added(gateway: Gateway, models: Models, messages: list[str], deep: bool) -> float:
    """How much later the reply's model is called than in a conversation with Active Memory off."""
    on, off = (f"agent:main:explicit:{name}-{deep}" for name in ("on", "off"))
    for session, state in (on, "on"), (off, "off"):  # so that they differ in nothing else
        gateway.say(session, "Hello")
        gateway.switch(session, state)

    def delay(session: str, text: str) -> tuple[float, bool]:
        time.sleep(gateway.aftermath)
        models.question, began = text, time.perf_counter()
        gateway.say(session, text)
        return models.asked_at["model"] - began, models.asked_at.get(recaller, 0) > began

    recaller, extras = gateway.recall_model, []
    for number, text in enumerate(messages):
        # Each goes first in turn, since the second meets what the first has left to do.
        found = {session: delay(session, text) for session in (on, off)[:: (-1) ** number]}
        (slow, recalled), (quick, by_mistake) = found[on], found[off]
        assert not by_mistake, f"{gateway.name} recalled in a paused conversation"
        if recalled == deep:
            extras.append(slow - quick)
    assert len(extras) > len(messages) * 0.7, f"{gateway.name} took the other path too often"
    low, middle, _ = quantiles(extras[WARM_UP:])
    return middle if low > 0 else np.nan  # or it is lost in the turns' own spread


def measure(make: Callable[[bool], Gateway], models: Models, data: Path, size: int) -> Figures:
    notes = [*speed_notes.lines(data, size - 1), LAST_LINE]
    questions, found = speed_notes.questions(data), Figures()
    with (gateway := make(False)).running():
        found["keyword"] = time_to_find(gateway, notes, vectors=False)

    with (gateway := make(True)).running():
        found["vectors"] = time_to_find(gateway, notes, vectors=True)
        time.sleep(3)  # until it has saved its index
        found["http"] = typical(gateway.search, questions[:SEARCHES])
        found["memory"] = gateway.resident_bytes()
    if isinstance(gateway, OpenClaw):
        found["search"] = median(gateway.search_times[WARM_UP - SEARCHES :])
    else:
        found |= in_process(gateway.home, questions[:SEARCHES])
    asked = questions[-STARTS - 1 :]
    found["cold"] = typical(lambda text: gateway.run("memory", "search", text), asked, warm_up=1)
    starts = []
    for _ in range(STARTS):
        with gateway.running() as start:
            starts.append(start)
    found["start"] = median(starts)

    with (gateway := make(True)).running():
        time_to_find(gateway, [*notes[: size // 10 - 1], LAST_LINE], vectors=True)
        found["turn"] = added(gateway, models, speed_notes.ordinary(data)[:TURNS], deep=False)
        speaker = notes[0].partition(":")[0]
        past = [f"Do you remember what we said? {q}" for q in questions if speaker in q]
        found["deep"] = added(gateway, models, past[:TURNS], deep=True)
    return found


def in_process(home: Path, questions: list[str]) -> Figures:
    with Memory(home) as memory:
        memory.sync()
        search = typical(memory.search, questions)
        return {"search": search, "floor": typical(speed_notes.floor(memory), questions)}


def mem0(python: Path, folder: Path, data: Path, size: int) -> float:
    notes, questions = speed_notes.lines(data, size), speed_notes.questions(data)[:SEARCHES]
    task = json.dumps({"notes": notes, "questions": questions, "folder": str(folder)})
    printed = subprocess.check_output([python, speed_mem0.__file__], input=task, text=True)
    return float(printed.split()[-1])


def comparisons(figures: dict[str, Figures]) -> list[tuple[str, str, str, float, float]]:
    """A label, oneira's figure, the peer's, their ratio and its target, for each row."""

    def row(label: str, unit: str, ours: float, theirs: float, target: float) -> tuple:
        shown = [f"{float(f'{x * UNITS[unit]:.3g}'):,g} {unit}" for x in (ours, theirs)]
        return label, shown[0], "" if np.isnan(theirs) else shown[1], theirs / ours, target

    ours, theirs = figures["oneira"], figures.get("OpenClaw", {})
    rows = [
        row(label, unit, ours[key], theirs.get(key, np.nan), target)
        for key, (label, unit, target) in ROWS.items()
    ]
    if "mem0" in figures:
        label, theirs = "Search, beside mem0's vector search", figures["mem0"]["search"]
        rows.insert(1, row(label, "ms", ours["search"], theirs, MEM0_TARGET))
    return rows


def report(figures: dict[str, Figures]) -> None:
    print("| | oneira | Peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for label, ours, theirs, ratio, target in comparisons(figures):
        verdict = f"{ratio:.1f}x | {target}x{'' if ratio >= target else ', missed'}"
        print(f"| {label} | {ours} | {theirs} | {verdict if theirs else '|'} |")
    search, floor = figures["oneira"]["search"], figures["oneira"]["floor"]
    print(f"\nThe floor is {floor * 1e3:.1f} ms, and a search {search / floor:.1f} times that.")


def chart(figures: dict[str, Figures], path: Path) -> None:
    from matplotlib import pyplot

    labels, ours, theirs, ratios, targets = zip(
        *(row for row in comparisons(figures) if row[2]), strict=True
    )
    labels = [label.replace("`", "") for label in labels]
    figure, axes = pyplot.subplots(figsize=(8, 3.8), layout="constrained")
    axes.barh(labels, ratios, color="#4c5fd5")
    axes.plot(targets, labels, "|", color="#e8710a", markersize=16, markeredgewidth=2.5)
    for place, row in enumerate(zip(ours, theirs, ratios, targets, strict=True)):
        text = "{2:.1f}x: {0} against {1}".format(*row)
        axes.annotate(text, (max(row[2:]), place), (6, -3), textcoords="offset points", size=9)
    axes.set(xlim=(0, 1.6 * max(*ratios, *targets)))
    axes.set(xlabel="Times less than OpenClaw, or mem0. The orange mark is the target.")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with pyplot.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def isolate(options: argparse.Namespace) -> None:
    """Fetch the models while there is a network, and start again without one."""
    if options.openclaw:
        embedder_files()
    if options.mem0:
        snapshot_download(speed_mem0.EMBEDDER, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    folders = os.pathsep.join(str(folder.absolute()) for folder in options.openclaw or [Path()])
    script = str(REAL_HOSTS / "isolated.sh")
    command = [script, sys.executable, *sys.argv, "--isolated"]
    os.execve(script, command, os.environ | {"HOSTS": folders})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--openclaw", type=Path, nargs="+", help="folders with it and its `node`")
    parser.add_argument("--mem0", type=Path, help="a Python with mem0 and sentence-transformers")
    parser.add_argument("--lines", type=int, default=6750, help="turns use a tenth of them")
    parser.add_argument("--chart", type=Path, help="draw the ratios in this SVG file")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.chart and not (options.openclaw or options.mem0):
        parser.error("a chart needs a peer")
    if not (embedder := open_embedder(Settings())).ready():
        sys.exit(embedder.problem)
    if options.isolated:
        assert [name for _, name in socket.if_nameindex()] == ["lo"]
    elif options.openclaw or options.mem0:
        isolate(options)

    models, figures = Models(), dict[str, Figures]()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in [Oneira, OpenClaw] if options.openclaw else [Oneira]:

            def make(vectors: bool, kind: type = kind) -> Gateway:
                return kind(Path(tempfile.mkdtemp(dir=scratch)), models, vectors)

            figures[kind.name] = measure(make, models, options.data, options.lines)
            print(kind.name, figures[kind.name], file=sys.stderr)
        if options.mem0:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            figures["mem0"] = {"search": mem0(options.mem0, folder, options.data, options.lines)}
    report(figures)
    if options.chart:
        chart(figures, options.chart)


if __name__ == "__main__":
    main()
