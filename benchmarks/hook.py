"""A warm hook against a bare interpreter's start.

    python benchmarks/hook.py [--runs 100]

It runs the command that `oneira connect` installs, in a scratch home, in turns with the bare
interpreter. The gateway's own time for each recall is taken off. The second line has the CPU time
of the two processes, which other work on the machine disturbs less.
"""

import argparse
import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from filelock import FileLock

from oneira import Memory

FACT = "We decided to deploy to the Kestrel cluster."


def timed(command: list[str], env: dict[str, str], text: str = "") -> tuple[float, float, str]:
    """Milliseconds on the clock and on the CPU, and the output."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.perf_counter(), cpu()
    done = subprocess.run(command, input=text, env=env, capture_output=True, text=True, check=True)
    return (time.perf_counter() - began) * 1000, (cpu() - used) * 1000, done.stdout


def measure(user: Path, runs: int) -> None:
    from huggingface_hub.constants import HF_HOME

    env = {name: value for name, value in os.environ.items() if name.startswith("HF_")}
    env |= {"HOME": str(user), "HF_HOME": HF_HOME}
    timed([sys.executable, "-m", "oneira", "connect", "claude-code"], env)
    settings = json.loads((user / ".claude/settings.json").read_text())
    hook = shlex.split(settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"])
    (user / "shop/.git").mkdir(parents=True)

    def prompt(session: str, text: str) -> tuple[float, float, str]:
        event = {"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": text}
        return timed(hook, env, json.dumps(event | {"cwd": str(user / "shop")}))

    cold, _, _ = prompt("first", FACT)
    while FACT not in prompt("warm-up", "Which cluster did we decide to deploy to?")[2]:
        time.sleep(1)
    time.sleep(5)  # until the gateway has done its start-up work
    bare, warm = [], []
    for number in range(runs):
        bare.append(timed([sys.executable, "-c", "pass"], env))
        warm.append(prompt(f"run{number}", f"Which cluster did we decide to deploy v{number} to?"))
        assert FACT in warm[-1][2], warm[-1][2]
    time.sleep(3)  # until the gateway has written its log
    with Memory(user / ".oneira", agent="shop", schedule=False) as memory:
        recall = median(entry.elapsed_ms for entry in memory.recalls(runs))
    start, whole = (median(run[0] for run in column) for column in (bare, warm))
    start_cpu, own_cpu = (median(run[1] for run in column) for column in (bare, warm))
    print(f"Medians of {runs} runs, in ms. The first prompt, with no gateway, took {cold:.0f}.")
    print(f"Clock: bare {start:.1f}, hook {whole:.1f}, of which recall {recall:.1f}", end="")
    print(f"; the rest is {(whole - recall) / start:.2f} times bare")
    print(f"CPU:   bare {start_cpu:.1f}, hook {own_cpu:.1f}; {own_cpu / start_cpu:.2f} times bare")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, ".oneira")
        try:
            measure(Path(folder), runs)
        finally:
            os.kill(json.loads((home / "gateway.json").read_text())["pid"], signal.SIGTERM)
            with FileLock(home / "locks/resident.lock", timeout=60):
                time.sleep(1)  # it gives up the lock just before it closes memory


if __name__ == "__main__":
    main()
