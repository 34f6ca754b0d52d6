"""Time the gateway's start, what it adds to a search, and each route and page of the control UI.

    python benchmarks/gateway.py [--passages 1000 100000]

The homes are made up, half notes and half messages. Only one of up to 10,000 passages has vectors.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from oneira import Memory, Message

SEARCHES = 300
PAGES = ["chat/day-0", "memory", "memory/days", "memory/files", "dreams", "recalls", "backups"]
_random = random.Random(1)
_WORDS = ["".join(_random.choices("aeioubdklmnprst", k=6)) for _ in range(5000)]


def words(count: int) -> str:
    return " ".join(_random.choices(_WORDS, k=count))


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def fill(home: Path, passages: int) -> None:
    own = {"backups": {"daily": False}}
    if passages > 10_000:
        own["embedding"] = {"model": "none"}
    (home / "oneira.json").write_text(json.dumps({"oneira": own}))
    with Memory(home, schedule=False) as memory:
        folder = memory.workspace / "memory"
        for day in range(passages // 50):
            at = datetime.now(UTC) - timedelta(day + 1)
            notes = "".join(f"- I like {words(8)}.\n" for _ in range(25))
            (folder / f"{at:%Y-%m-%d}.md").write_text(notes)
        for day in range(passages // 50):
            at = datetime.now(UTC) - timedelta(day + 1)
            said = [Message("user", words(10), at + timedelta(minutes=n)) for n in range(25)]
            memory.record(f"day-{day}", said)
        memory.sync()
        memory.command("/dreaming core", "day-0")


class Gateway:
    def __init__(self, card: dict[str, str], start_ms: float) -> None:
        self.url, self.token, self.start_ms = card["url"], card["token"], start_ms
        self._connection = HTTPConnection(self.url.removeprefix("http://"))

    def call(self, name: str, /, **fields: object) -> bytes:
        headers = {"Authorization": f"Bearer {self.token}"}
        self._connection.request("POST", f"/v1/{name}", json.dumps(fields).encode(), headers)
        response = self._connection.getresponse()
        body = response.read()
        assert response.status == 200, body
        return body


@contextmanager
def serving(home: Path) -> Iterator[Gateway]:
    command = [sys.executable, "-m", "oneira", "gateway", "--home", home, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            start_ms = milliseconds(process.stdout.readline)
            yield Gateway(json.loads((home / "gateway.json").read_bytes()), start_ms)
        finally:
            process.terminate()
            process.communicate()


def added_to_a_search(gateway: Gateway, home: Path) -> float:
    """Each query is searched both ways in turn, so that both meet the same load."""
    with Memory(home, schedule=False) as memory:
        pairs = [
            milliseconds(partial(gateway.call, "search", query=query))
            - milliseconds(partial(memory.search, query))
            for query in (words(4) for _ in range(SEARCHES))
        ]
    return median(pairs)


def routes(gateway: Gateway) -> dict[str, float]:
    def call(name: str, /, **fields: object) -> tuple[str, float]:
        """A field that is a function is made anew for each call."""
        bodies = [{k: v() if callable(v) else v for k, v in fields.items()} for _ in range(runs)]
        return name, median(milliseconds(partial(gateway.call, name, **body)) for body in bodies)

    def newest() -> str:
        return hits.pop()["id"]

    hits = json.loads(gateway.call("passages"))
    text, runs = partial(words, 5), 9
    times = [
        call("search", query=text),
        call("recall", text=lambda: f"What did I say about {words(2)}?", session="new"),
        call("record", session="new", messages=lambda: [{"role": "user", "text": words(9)}]),
        call("converse", text=text, session="new"),
        call("note", text=text),
        call("remember", text=text),
        call("get", ref=newest),
        call("read", name="MEMORY.md"),
        call("transcript", session="day-0"),
        call("conversations", limit=200),
        call("recalls", limit=200),
        call("dreams/explain", query=text),
        *map(call, ["overview", "files", "days", "passages", "status", "promote"]),
        *map(call, ["dreams/status", "dreams/candidates", "dreams/cycles"]),
    ]
    runs = 1
    times += [call("dreams/approve", id=newest), call("dreams/undo"), call("export")]
    times += [call("backups/create"), call("backups/list"), call("forget", id=newest)]
    times += [call("backups/restore", id=json.loads(gateway.call("backups/list"))[0]["id"])]
    return dict(times)


def pages(gateway: Gateway) -> dict[str, float]:
    """From a click to the frame that shows the page."""
    drawn = """hash => new Promise((done) => {
        const began = performance.now();
        new MutationObserver(() => requestAnimationFrame(() => setTimeout(
            () => done(performance.now() - began)
        ))).observe(document.querySelector("main"), { childList: true });
        location.hash = hash;
    })"""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{gateway.url}/#token={gateway.token}")
        page.wait_for_selector(".chat")
        laps = [[page.evaluate(drawn, f"#/{name}") for name in PAGES] for _ in range(3)]
    return {f"page {name}": median(times) for name, *times in zip(PAGES, *laps, strict=True)}


def measure(passages: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        fill(home := Path(folder), passages)
        with serving(home) as gateway:
            times = {"start": gateway.start_ms}
            times["first search"] = milliseconds(partial(gateway.call, "search", query=words(3)))
            times["added to a search"] = added_to_a_search(gateway, home)
            return times | routes(gateway) | pages(gateway)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--passages", type=int, nargs="+", default=[1000, 100_000])
    sizes = parser.parse_args().passages
    results = [measure(size) for size in sizes]
    print(f"{'ms, with passages:':<20}", *(f"{size:>10,}" for size in sizes))
    for name in results[0]:
        print(f"{name:<20}", *(f"{times[name]:>10,.1f}" for times in results))


if __name__ == "__main__":
    main()
