"""oneira's gateway and OpenClaw's, behind the same few calls."""

import json
import os
import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.request import urlopen

from speed_models import Models

from oneira.config import merge

TOKEN = "dummy-token-for-loopback"
REAL_HOSTS = Path(__file__).parents[1] / "scripts" / "real_hosts"


def until(condition: Callable[[], object], pause: float = 0.02) -> None:
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {condition}")
        time.sleep(pause)


def _settings(models: Models, recall_model: str) -> dict:
    """The same for both: Active Memory as it comes, with a model of its own."""
    provider = {"baseUrl": f"{models.url}/v1", "apiKey": "dummy", "api": "openai-completions"}
    provider["models"] = [
        {"id": name, "name": name, "contextWindow": 200_000} for name in ("model", recall_model)
    ]
    recall = {"enabled": True, "config": {"model": f"scripted/{recall_model}"}}
    return {
        "gateway": {"auth": {"token": TOKEN}},
        "models": {"providers": {"scripted": provider}},
        "agents": {"defaults": {"model": {"primary": "scripted/model"}}},
        "plugins": {"entries": {"active-memory": recall}},
    }


class Gateway(ABC):
    """Each is made from a new folder, the models, and whether to use vectors at all."""

    name: str
    recall_model: str
    aftermath: float  # seconds for which it works on after a turn, and would slow the next
    port: int
    workspace: Path
    _program: list[str]
    _serve: list[str]
    _ready_path: str
    _env: dict[str, str]

    @abstractmethod
    def search(self, query: str) -> str:
        """The hits, as JSON."""

    @abstractmethod
    def say(self, session: str, text: str) -> None: ...

    @abstractmethod
    def switch(self, session: str, state: str) -> None:
        """Switch Active Memory on or off in one conversation."""

    @abstractmethod
    def has_vectors(self, notes: list[str]) -> bool: ...

    def run(self, *arguments: str) -> str:
        command = [*self._program, *arguments]
        return subprocess.check_output(command, env=self._env, text=True, stdin=subprocess.DEVNULL)

    @contextmanager
    def running(self) -> Iterator[float]:
        """Gives the seconds until it was ready."""
        began = time.perf_counter()
        with (self.workspace.parent / "output.log").open("a") as log:
            command = [*self._program, *self._serve]
            process = subprocess.Popen(command, env=self._env, stdout=log, stderr=log)
        self._pid, self._connection = process.pid, HTTPConnection("127.0.0.1", self.port)
        try:
            until(lambda: process.poll() is not None or self._is_ready())
            if process.poll() is not None:
                raise SystemExit(f"{self.name} did not start:\n{Path(log.name).read_text()}")
            yield time.perf_counter() - began
        finally:
            self._connection.close()
            process.terminate()
            process.wait(120)

    def resident_bytes(self) -> int:
        """Of the gateway and its children."""
        table = subprocess.check_output(["ps", "-Ao", "pid=,ppid=,rss="], text=True)
        rows = [[*map(int, line.split())] for line in table.splitlines()]

        def of(process: int) -> int:
            own = sum(size for pid, _, size in rows if pid == process)
            return own + sum(of(pid) for pid, parent, _ in rows if parent == process)

        return 1024 * of(self._pid)

    def _is_ready(self) -> bool:
        with suppress(OSError), urlopen(f"http://127.0.0.1:{self.port}{self._ready_path}"):
            return True
        return False

    def _post(self, path: str, body: dict, headers: dict[str, str] | None = None) -> str:
        headers = {"Authorization": f"Bearer {TOKEN}", **(headers or {})}
        request = "POST", path, json.dumps(body), headers | {"Content-Type": "application/json"}
        try:
            self._connection.request(*request)
            response = self._connection.getresponse()
        except ConnectionError:  # the server had closed an idle connection
            self._connection.close()
            self._connection.request(*request)
            response = self._connection.getresponse()
        text = response.read().decode()
        if response.status != 200:
            raise SystemExit(f"{self.name} answered {path} with {response.status}: {text}")
        return text

    def _chat(self, model: str, text: str, headers: dict[str, str]) -> None:
        body = {"model": model, "messages": [{"role": "user", "content": text}]}
        self._post("/v1/chat/completions", body, headers)


class Oneira(Gateway):
    name, recall_model, aftermath, _ready_path = "oneira", "reader", 0.5, "/healthz"

    def __init__(self, folder: Path, models: Models, vectors: bool) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.home, self.workspace = folder, folder / "workspace"
        self._program = [sys.executable, "-m", "oneira"]
        self._serve = ["gateway", "--port", str(self.port)]
        self._env = os.environ | {"ONEIRA_HOME": str(folder), "ONEIRA_CONFIG": ""}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
        keywords = {} if vectors else {"oneira": {"embedding": {"model": "none"}}}
        settings = _settings(models, self.recall_model) | keywords
        (folder / "oneira.json").write_text(json.dumps(settings))

    def search(self, query: str) -> str:
        return self._post("/v1/search", {"query": query})

    def say(self, session: str, text: str) -> None:
        self._chat("scripted/model", text, {"X-Oneira-Session": session})

    def switch(self, session: str, state: str) -> None:
        self._post("/v1/command", {"text": f"/active-memory {state}", "session": session})

    def has_vectors(self, notes: list[str]) -> bool:
        status = json.loads(self._post("/v1/status", {}))
        return status["passages"] >= len(notes) and not status["waiting"]


class OpenClaw(Gateway):
    name, recall_model, aftermath, _ready_path = "OpenClaw", "searcher", 3.5, "/readyz"

    def __init__(self, folder: Path, models: Models, vectors: bool) -> None:
        sys.path.append(str(REAL_HOSTS))
        import installed
        import real_openclaw

        endpoint = {"baseUrl": f"{models.url}/v1", "apiKey": "dummy"}
        search = {"provider": "openai-compatible", "model": "embedder", "remote": endpoint}
        memory = {"memory": {"search": search}} if vectors else {}
        settings = merge(_settings(models, self.recall_model), memory)
        self._host = real_openclaw.OpenClaw(folder, models.url, settings)
        self.port, self.workspace, self._env = self._host.port, self._host.workspace, self._host.env
        self._program, self._serve = [installed.program("openclaw")], ["gateway", "run"]
        self._models = models
        self.search_times: list[float] = []  # as it measures them itself, within the gateway
        models.embedded.clear()

    def search(self, query: str) -> str:
        call = {"tool": "memory_search", "args": {"query": query, "maxResults": 10}}
        found = json.loads(self._post("/tools/invoke", call))["result"]["details"]
        if "searchMs" in found.get("debug", ()):
            self.search_times.append(found["debug"]["searchMs"] / 1000)
        return json.dumps(found["results"])

    def say(self, session: str, text: str) -> None:
        self._chat("openclaw", text, {"x-openclaw-session-key": session})

    def switch(self, session: str, state: str) -> None:
        self._host.send(session, f"/active-memory {state}")

    def has_vectors(self, notes: list[str]) -> bool:
        return self._models.embedded.issuperset(notes)
