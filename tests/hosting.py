"""A person's machine for the hosts' tests: a home folder of their own, and a clean environment."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

from filelock import FileLock, Timeout
from huggingface_hub.constants import HF_HOME

from oneira import Memory


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


class Machine:
    def __init__(self, user):
        self.user = user
        self.home = user / ".oneira"
        self.card = self.home / "gateway.json"
        self.env = {"HOME": str(user), "PATH": os.environ["PATH"], "HF_HOME": HF_HOME}
        self.env |= {name: value for name, value in os.environ.items() if name.startswith("HF_")}

    def run(self, *arguments, check=True, input="", **env):
        command = [sys.executable, "-m", "oneira", *map(str, arguments)]
        options = {"capture_output": True, "encoding": "utf-8", "timeout": 60}
        done = subprocess.run(command, input=input, env=self.env | env, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == check, done.stderr
        return done

    def write(self, name, content):
        path = self.user / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=2)
        path.write_bytes(text.encode())
        return path

    def said(self, session, agent="main"):
        with Memory(self.home, agent=agent) as memory:
            return [message.text for message in memory.transcript(session)]

    def start_gateway(self):
        """As a coding agent does when its session opens."""
        self.run("hook", "claude-code", input='{"hook_event_name": "SessionStart"}')
        eventually(self.card.exists)

    def signal_gateway(self, number):
        os.kill(json.loads(self.card.read_text())["pid"], number)

    def stop_gateway(self):
        """Also one that was started at the same time, and takes the first's place."""

        def is_gone():
            with suppress(ProcessLookupError):
                self.signal_gateway(signal.SIGKILL)
            with suppress(Timeout), FileLock(self.home / "locks" / "resident.lock", timeout=0.5):
                return True
            return False

        with suppress(FileNotFoundError):
            eventually(is_gone)
