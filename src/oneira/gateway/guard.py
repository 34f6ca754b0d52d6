"""What every request passes before a route sees it: its site, its token and its size."""

import re
import time
from collections.abc import Collection
from contextlib import suppress
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oneira.gateway import bodies
from oneira.gateway.access import Home
from oneira.gateway.refusals import refusal

# Names that no stranger's DNS can point at this machine.
LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")

_OPEN = re.compile(r"/|/healthz|/ui/[\w.-]+")  # the UI's own files hold no data
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """`hosts` are the names that it answers to, beside addresses; `None` is any name."""

    def __init__(self, app: ASGIApp, home: Home, hosts: Collection[str] | None) -> None:
        self._app = app
        self._home = home
        self._hosts = hosts
        self._in_flight = 0
        self._last_busy = time.monotonic()

    @property
    def idle_seconds(self) -> float:
        return 0 if self._in_flight else time.monotonic() - self._last_busy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.monotonic(), 0

        async def answer(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        self._in_flight += 1
        try:
            await self._app(scope, await self._admit(scope, receive), answer)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = refusal(error)
            if not status:
                await response(scope, receive, answer)
        finally:
            self._in_flight -= 1
            if "caller" in scope:  # a health check keeps nothing alive
                self._last_busy = time.monotonic()
            route = getattr(scope.get("route"), "path", "other")
            self._home.metrics.requested(route, status or 499, time.monotonic() - began)

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        headers = Headers(scope=scope)
        self._check_site(headers)
        if scope["method"] in ("GET", "HEAD") and _OPEN.fullmatch(scope["path"]):
            return receive
        if self._home.database.is_local:  # quicker than the hop to a thread, and never waits
            scope["caller"] = self._home.authenticate(headers)
        else:
            scope["caller"] = await run_in_threadpool(self._home.authenticate, headers)
        body = await bodies.read(Request(scope, receive))
        # Every body is JSON, whatever `curl -d` calls it.
        MutableHeaders(scope=scope)["content-type"] = "application/json"
        waiting: list[Message] = [{"type": "http.request", "body": body or b"{}"}]

        async def replay() -> Message:
            return waiting.pop() if waiting else await receive()

        return replay

    def _check_site(self, headers: Headers) -> None:
        host = headers.get("host", "localhost").lower()
        name = re.sub(r":\d*$", "", host).strip("[]")
        if self._hosts is not None and name not in self._hosts and not _is_address(name):
            raise HTTPException(403, f"to be reached as {name!r}, use `--allow-host {name}`")
        # Desktop apps and extensions send an origin of their own scheme: they are no web page.
        origin = headers.get("origin", "").lower()
        scheme, _, site = origin.partition("://")
        named = site.partition(":")[0] in set(self._hosts or ()).difference(LOCAL_NAMES)
        if scheme in ("http", "https", "null") and site != host and not named:
            raise HTTPException(403, "requests from other web sites are refused")


def _is_address(name: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(name))
    return False
