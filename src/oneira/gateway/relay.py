"""Requests to a provider that speaks OpenAI's chat protocol, and its answers as they come."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from oneira.config import Settings
from oneira.config.providers import Endpoint, endpoint
from oneira.errors import ConfigError
from oneira.gateway.replies import Reply, encode, event
from oneira.redaction import REDACTED, redact

if TYPE_CHECKING:
    import httpx2

PATIENCE_S = 600  # for the next byte: a model may think for minutes

_PASSED_ON = (b"openai-beta", b"anthropic-beta", b"http-referer", b"x-title")
# These describe the provider's connection and site, not its answer.
_LEFT_OUT = (
    *(b"connection", b"keep-alive", b"transfer-encoding", b"content-encoding", b"content-length"),
    *(b"date", b"server", b"set-cookie", b"alt-svc", b"strict-transport-security"),
    *(b"cache-control", b"access-control-allow-origin", b"location"),
)


def chat_endpoint(settings: Settings, model: str) -> Endpoint:
    found = endpoint(settings, model)
    if found.api != "openai-completions":
        raise ConfigError(
            f"{model} is served by {found.api}, and this route forwards only to a provider whose "
            "api is openai-completions"
        )
    return found


class Relay:
    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        import httpx2

        # Each request in flight is a person who waits, so none queues for a connection.
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=32)
        return httpx2.AsyncClient(timeout=httpx2.Timeout(PATIENCE_S, connect=10), limits=limits)

    async def forward(
        self, to: Endpoint, body: dict[str, Any], headers: Headers, reply: Reply | None
    ) -> Response:
        """The provider's answer, whatever its status. `reply` reads along."""
        import httpx2

        sent = [pair for pair in headers.raw if pair[0] in _PASSED_ON] + _headers(to)
        content = encode(body | {"model": to.model})
        url = f"{to.base_url}/chat/completions"
        try:
            request = self._client.build_request("POST", url, content=content, headers=sent)
            answer = await self._client.send(request, stream=True)
            if answer.is_success and "event-stream" in answer.headers.get("content-type", ""):
                closing = BackgroundTask(answer.aclose)
                response: Response = StreamingResponse(
                    _events(to, answer, reply), background=closing
                )
            else:
                response = Response(await _whole(to, answer, reply), answer.status_code)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            status = 504 if isinstance(error, httpx2.TimeoutException) else 502
            raise HTTPException(status, _failure(to, error)) from None
        received = ((name.lower(), value) for name, value in answer.headers.raw)
        response.raw_headers += [pair for pair in received if pair[0] not in _LEFT_OUT]
        return response

    async def models(self, settings: Settings) -> list[str]:
        """What the configured providers say that they serve. One that does not say is left out."""

        async def served(provider: str) -> list[str]:
            with suppress(Exception):
                to = chat_endpoint(settings, f"{provider}/*")
                async with asyncio.timeout(2):
                    answer = await self._client.get(f"{to.base_url}/models", headers=_headers(to))
                return [f"{provider}/{model['id']}" for model in answer.json()["data"]]
            return []

        lists = await asyncio.gather(*map(served, settings.models.providers))
        return [name for names in lists for name in names]


def _headers(to: Endpoint) -> list[tuple[bytes, bytes]]:
    key = [(b"authorization", f"Bearer {to.key}".encode())] if to.key else []
    return [(b"content-type", b"application/json"), *key]


async def _whole(to: Endpoint, answer: httpx2.Response, reply: Reply | None) -> bytes:
    data = await answer.aread()
    if not answer.is_success:
        # Some providers quote a key that they refuse. A short one is a placeholder, not a secret.
        return data.replace(to.key.encode(), REDACTED.encode()) if len(to.key) >= 12 else data
    if reply:
        data = reply.read(data)
        if reply.is_due:
            await run_in_threadpool(reply.keep)
    return data


async def _events(
    to: Endpoint, answer: httpx2.Response, reply: Reply | None
) -> AsyncIterator[bytes]:
    import httpx2

    rest = b""
    try:
        async for chunk in answer.aiter_bytes():
            whole, newline, rest = (rest + chunk).rpartition(b"\n")
            data = whole + newline
            if reply:
                data = reply.read_lines(data.splitlines(keepends=True))
                if reply.is_due:  # before the client hears the end, and asks about it
                    await run_in_threadpool(reply.keep)
            yield data
        yield rest
    except httpx2.HTTPError as error:
        yield b"\n" + event({"error": {"message": _failure(to, error), "type": "bad_gateway"}})


def _failure(to: Endpoint, error: Exception) -> str:
    reason = str(error).replace(to.key or REDACTED, REDACTED) or type(error).__name__
    return redact(f"the connection to provider {to.provider!r} failed: {reason}")
