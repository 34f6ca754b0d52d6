"""Time and peak memory of `oneira import`, on a generated ChatGPT export.

    python benchmarks/importing.py [--megabytes 1000] [--spoken 0.2]

`--spoken` is the share of the text that people and the assistant said; the rest is tool output,
as in the exports of people who search the web. The import is timed whole; then, in a new home,
killed half way and run again.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

TURNS, TURN_CHARS = 10, 6000


def conversation(number: int, prose: str, spoken: float, chance: random.Random) -> dict:
    shares = {"user": spoken / 6, "tool": 1 - spoken, "assistant": spoken * 5 / 6}
    mapping, parent = {}, None
    for step, (role, share) in enumerate([*shares.items()] * TURNS):
        start, name = chance.randrange(len(prose) - TURN_CHARS), f"{number:08x}-{step:027x}"
        text = prose[start : start + int(share * TURN_CHARS)]
        message = {
            "id": name,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": 1_680_000_000.5 + number * 1000 + step,
            "content": {"content_type": "text", "parts": [text]},
            "status": "finished_successfully",
            "metadata": {"model_slug": "model", "finish_details": {"type": "stop"}},
            "recipient": "all",
        }
        mapping[name], parent = {"id": name, "message": message, "parent": parent}, name
    return {"id": f"c{number}", "title": "A chat", "current_node": parent, "mapping": mapping}


def generate(path: Path, size: int, spoken: float) -> int:
    """Write the zip, and count the messages that it should give."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlé", k=chance.randint(2, 9))) for _ in range(5000)]
    prose = " ".join(chance.choices([*words, *[".\n"] * 200], k=200_000))
    written = number = 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        while written < size:
            text = json.dumps(conversation(number, prose, spoken, chance))
            written += file.write(f"{',' if number else '['}{text}".encode())
            number += 1
        file.write(b"]")
    return number * TURNS * 2


def start(export: Path, home: Path) -> subprocess.Popen[bytes]:
    arguments = ["import", export, "--home", home, "--json", "--no-index"]
    return subprocess.Popen([sys.executable, "-m", "oneira", *arguments], stdout=subprocess.PIPE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--spoken", type=float, default=0.2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "export.zip")
        expected = generate(export, options.megabytes * 10**6, options.spoken)

        began, whole = time.perf_counter(), start(export, Path(folder, "whole"))
        report = json.load(whole.stdout)
        usage, seconds = os.wait4(whole.pid, 0)[2], time.perf_counter() - began
        assert report["messages"] == expected, report
        peak = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**6 / 1024)
        print(
            f"{options.megabytes:,} MB of JSON: {expected:,} messages in "
            f"{report['conversations']:,} conversations, {seconds:.0f} s "
            f"({usage.ru_utime + usage.ru_stime:.0f} s of CPU), at most {peak:.0f} MB of memory",
            flush=True,
        )

        with start(export, Path(folder, "twice")) as killed:
            time.sleep(seconds / 2)
            killed.kill()
        report = json.loads(start(export, Path(folder, "twice")).communicate()[0])
        assert report["messages"] + report["known"] == expected, report
        print(f"Killed and run again: {report['known']:,} known, {report['messages']:,} new")


if __name__ == "__main__":
    main()
