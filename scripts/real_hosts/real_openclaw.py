"""A real OpenClaw gateway in front of a scripted model."""

import json
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress
from urllib.request import Request, urlopen

from installed import environment, program

from oneira.config import merge

TOKEN = "dummy-token-for-loopback"


class OpenClaw:
    """Writes `<user>/.openclaw/openclaw.json`, with `settings` laid over what a turn needs."""

    def __init__(self, user, model_url, settings=None):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.env = environment(user)
        self.state = user / ".openclaw"
        self.workspace = self.state / "workspace"
        (self.workspace / "memory").mkdir(parents=True)
        provider = {
            "baseUrl": f"{model_url}/v1",
            "apiKey": "dummy",
            "api": "openai-completions",
            "models": [{"id": "model", "name": "model", "contextWindow": 200_000}],
        }
        needed = {
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": TOKEN},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
            },
            "models": {"providers": {"scripted": provider}},
            "agents": {"defaults": {"model": {"primary": "scripted/model"}, "skipBootstrap": True}},
            "memory": {"search": {"provider": "none"}},
        }
        self.config = self.state / "openclaw.json"
        self.config.write_text(json.dumps(merge(needed, settings or {}), indent=2))

    @contextmanager
    def running(self):
        with (self.state / "output.log").open("a") as log:
            command = [program("openclaw"), "gateway", "run"]
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 300
            while not self._ready():
                assert process.poll() is None and time.monotonic() < deadline, f"see {log.name}"
                time.sleep(0.5)
            yield self
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()  # it waits five minutes for a heartbeat that has not yet begun
            process.wait()

    def _ready(self):
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.port}/readyz", timeout=5):
            return True
        return False

    def say(self, session, text):
        """One turn; returns the reply."""
        body = {"model": "openclaw/main", "messages": [{"role": "user", "content": text}]}
        headers = {
            "Authorization": f"Bearer {TOKEN}",
            "Content-Type": "application/json",
            "x-openclaw-session-key": session,
        }
        url = f"http://127.0.0.1:{self.port}/v1/chat/completions"
        with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=300) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    def send(self, session, text):
        """A message as the web chat sends it, which is the way in for chat commands."""
        self.call("chat.send", sessionKey=session, message=text, idempotencyKey=uuid.uuid4().hex)

    def call(self, method, **params):
        return json.loads(
            self.run("gateway", "call", method, "--json", "--params", json.dumps(params))
        )

    def run(self, *arguments):
        command = [program("openclaw"), *arguments]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
