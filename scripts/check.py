"""Install the locked packages into `.venv` and run every check. Arguments go to pytest."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")


def run(program, *arguments):
    print(f"$ {program}", *arguments, flush=True)
    if code := subprocess.run([BIN / program, *arguments], cwd=ROOT).returncode:
        sys.exit(code)


venv.create(BIN.parent, with_pip=True, symlinks=os.name != "nt")
run("python", "-m", "pip", "install", "--quiet", "--requirement=requirements.lock", "--editable=.")
run("ruff", "check")
run("ruff", "format", "--check")
run("mypy")
run("lint-imports")
run("pytest", "--numprocesses=auto", *sys.argv[1:])
