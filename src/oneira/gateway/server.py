"""The gateway as a process: its port, the file that tells local clients of it, and its end."""

import json
import os
import socket
import threading
import webbrowser
from collections.abc import Collection
from contextlib import ExitStack, closing, suppress
from ipaddress import ip_address
from types import FrameType

import uvicorn
from anyio.to_thread import current_default_thread_limiter
from filelock import FileLock, Timeout

from oneira.errors import InputError, StoreError
from oneira.gateway.access import Home
from oneira.gateway.app import create_app
from oneira.gateway.guard import LOCAL_NAMES, Guard
from oneira.memory import Memory
from oneira.store import disk, tokens

GRACE_S = 5  # for replies that are still streaming when it is told to stop
MAX_THREADS = 256  # a deep recall holds one while it waits for its model


def serve(
    memory: Memory,
    *,
    port: int,
    host: str = "127.0.0.1",
    allow_hosts: Collection[str] = (),
    idle_exit: float | None = None,
    browser: bool = False,
) -> None:
    """Serve every space of `memory`'s home, until SIGTERM or Ctrl-C.

    With `idle_exit`, it is the home's one resident: it prints no secret, and leaves after that many
    seconds without a request, or at once when there already is one.
    """
    home = Home(memory)
    with closing(home), ExitStack() as held:
        if idle_exit is not None:
            path = disk.folder(memory.space.home / "locks") / "resident.lock"
            try:
                held.enter_context(FileLock(path, timeout=1, mode=0o600))
            except Timeout:
                return
        listener = held.enter_context(_listen(host, port))
        is_private = ip_address(listener.getsockname()[0]).is_loopback
        names = {*LOCAL_NAMES, *(name.lower() for name in (host, *allow_hosts))}
        guard = create_app(home, names if is_private or allow_hosts else None)
        server = _Server(home, guard, _url(listener), idle_exit, browser)
        held.callback(server.withdraw)
        server.run([listener])


class _Server(uvicorn.Server):
    def __init__(
        self, home: Home, guard: Guard, url: str, idle_exit: float | None, browser: bool
    ) -> None:
        config = uvicorn.Config(
            guard,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            http="h11",  # httptools is a little faster, but reads headers without any limit
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_S,
        )
        super().__init__(config)
        self._home, self._guard, self._idle_exit, self._browser = home, guard, idle_exit, browser
        owner = tokens.standing(home.database, "owner")
        self._link = f"{url}/#token={owner}"
        key = "the value of gateway.auth.token"
        if not home.configured_secret():
            key = tokens.standing(home.database, "gateway")
        self._greeting = f"oneira is listening on {url}"
        if idle_exit is None:
            self._greeting += (
                f"\n\n  Control UI     {self._link}\n  Chat clients   {url}/chat/v1"
                f"\n  API            {url}/v1\n  Token          {key}\n"
            )
        self._card_path = home.memory.space.home / "gateway.json"
        self._card = json.dumps({"url": url, "pid": os.getpid(), "token": owner}).encode()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        current_default_thread_limiter().total_tokens = MAX_THREADS
        await super().startup(sockets)
        disk.write(self._card_path, self._card)
        print(self._greeting, flush=True)
        self._home.memory.space.view().catalog.embed_soon()
        if self._browser:
            threading.Thread(target=webbrowser.open, args=[self._link], daemon=True).start()

    async def on_tick(self, counter: int) -> bool:
        if counter % 5 == 0:
            card = self._published()
            if self._idle_exit is not None:
                # Clients find a resident only by its card: without it, it would block the next.
                self.should_exit |= card != self._card or self._guard.idle_seconds > self._idle_exit
            elif card is None and self._card_path.parent.is_dir():
                with suppress(StoreError):
                    disk.write(self._card_path, self._card)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.withdraw()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # Uvicorn would raise the signal again, and so end the process before memory is closed.
        self.force_exit, self.should_exit = self.should_exit, True

    def withdraw(self) -> None:
        if self._published() == self._card:
            self._card_path.unlink(missing_ok=True)

    def _published(self) -> bytes | None:
        with suppress(OSError):
            return self._card_path.read_bytes()
        return None


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    # Connections inherit it. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
