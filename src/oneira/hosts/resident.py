"""A client of the home's gateway, which it starts when there is none.

`http.client`, `subprocess`, `pathlib` and even `socket` each cost a hook more than its calls do.
"""

import _socket
import os
import sys
import time

from oneira.hosts.bare_json import dumps, loads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen
    from typing import Any

IDLE_SECONDS = 1800
QUICK_SECONDS = 2  # for a health check or a record


class Resident:
    """Every failure is an `OSError`."""

    def __init__(self, home: str, config: str | None) -> None:
        self._home, self._config = home, config
        self._log = os.path.join(home, "gateway.log")
        self._address, self._token = ("", 0), ""

    def reach(self, seconds: float) -> bool:
        """Find the gateway, or start one and wait that long for it."""
        if self._find():
            return True
        arguments = ["--home", self._home, "--port", "0", "--idle-exit", str(IDLE_SECONDS)]
        gateway = self._spawn("oneira", "gateway", *arguments)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(0.05)
            if self._find():
                return True
            if gateway.poll():  # one that lost a race to another exits with 0
                raise OSError(f"the gateway did not start; see {self._log}")
        return False

    def call(self, name: str, body: dict[str, Any], seconds: float) -> Any:
        head = f"POST /v1/{name} HTTP/1.0\r\nAuthorization: Bearer {self._token}"
        return self._request(head, dumps(body).encode(), seconds)

    def record(self, body: dict[str, Any]) -> None:
        """What the gateway does not take goes to a process of its own, which needs no gateway."""
        try:
            if self._token:
                self.call("record", body, QUICK_SECONDS)
                return
        except OSError, ValueError:
            pass  # should it be stored after all, its id keeps it from being stored twice
        from tempfile import TemporaryFile

        with TemporaryFile() as letter:  # it has no name, and unlike a pipe it never fills up
            letter.write(dumps(body).encode())
            letter.seek(0)
            self._spawn("oneira.hosts.courier", self._home, stdin=letter)

    def _find(self) -> bool:
        try:
            with open(os.path.join(self._home, "gateway.json"), "rb") as file:
                card = loads(file.read())
            host, _, port = card["url"].removeprefix("http://").rpartition(":")
            self._address = host.strip("[]"), int(port)
            # After a crash, the port on the card may be another program's.
            if self._request("GET /healthz HTTP/1.0", b"", QUICK_SECONDS)["pid"] == card["pid"]:
                self._token = card["token"]
            return bool(self._token)
        except TimeoutError:
            raise OSError("the gateway does not answer") from None
        except OSError, ValueError, LookupError, TypeError:
            return False

    def _request(self, head: str, body: bytes, seconds: float) -> Any:
        host, port = self._address
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        head += f"\r\nHost: {authority}\r\nContent-Type: application/json"
        connection = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
        try:
            connection.settimeout(seconds)
            connection.connect(self._address)
            connection.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            response = b"".join(iter(lambda: connection.recv(65536), b""))
        finally:
            connection.close()
        status, _, content = response.partition(b"\r\n\r\n")
        if status.split()[1:2] != [b"200"]:
            raise OSError(f"the gateway refused: {content[:300].decode(errors='replace')}")
        return loads(content)

    def _spawn(self, module: str, *arguments: str, stdin: Any = None) -> Popen[bytes]:
        import subprocess

        os.makedirs(self._home, 0o700, exist_ok=True)
        with open(self._log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                cwd=self._home,
                env=os.environ | ({"ONEIRA_CONFIG": self._config} if self._config else {}),
                start_new_session=True,  # it outlives the hook, and the host's Ctrl-C
            )
