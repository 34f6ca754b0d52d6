"""The routes, put together behind the guard."""

import os
from collections.abc import Collection
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from oneira.errors import NotFoundError, OneiraError
from oneira.gateway import api, bodies, converse, pages
from oneira.gateway.access import Home, header
from oneira.gateway.calls import caller_of
from oneira.gateway.chat import Chat
from oneira.gateway.guard import Guard
from oneira.gateway.refusals import Refusal, refusal
from oneira.memory import Memory

_UI = Path(__file__).with_name("ui")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_ABOUT = (
    f"The memory of an AI assistant. A body may have {bodies.MAX_BYTES:,} bytes, "
    f"{bodies.MAX_VALUES:,} values and {bodies.MAX_DEPTH} levels of nesting."
)


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """As the guard makes it: every call needs a token, and bad input is a 400."""
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


def create_app(home: Home, hosts: Collection[str] | None) -> Guard:
    app = _Api(
        title="oneira",
        description=_ABOUT,
        version=version("oneira"),
        docs_url=None,  # these two load scripts from a CDN
        redoc_url=None,
        responses={"default": {"model": Refusal, "description": "An error that names its cause."}},
    )
    app.include_router(api.router, tags=["Memory"])
    app.include_router(pages.router, tags=["Control UI"])
    app.include_router(converse.router, tags=["Control UI"])
    Chat(home.metrics).add_routes(app.router)
    app.add_route("/mcp", _Mcp(), methods=["POST"])  # type: ignore[arg-type]
    for kind in (HTTPException, RequestValidationError, OneiraError):
        app.add_exception_handler(kind, _refuse)

    @app.get("/healthz", tags=["Gateway"], openapi_extra={"security": []})
    async def health() -> dict[str, str | int]:
        return {"status": "ok", "pid": os.getpid()}

    @app.get("/metrics", tags=["Gateway"], responses={200: {"content": {"text/plain": {}}}})
    def metrics(request: Request) -> Response:
        """This process's counts and timings, for Prometheus."""
        caller_of(request).require_owner("metrics")
        return Response(generate_latest(home.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.add_route("/", _ui, include_in_schema=False)
    app.add_route("/ui/{name}", _ui, include_in_schema=False)
    return Guard(app, home, hosts)


def _ui(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for path in _UI.iterdir():
        if path.name == name:
            return Response(path.read_bytes(), media_type=_TYPES.get(path.suffix))
    raise NotFoundError("the control UI has no such file")


async def _refuse(request: Request, error: Exception) -> Response:
    return refusal(error)


class _Mcp:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            mcp = await run_in_threadpool(import_module, "oneira.hosts.mcp")  # a slow import
        except ModuleNotFoundError:
            raise NotFoundError('MCP needs an extra: `pip install ".[mcp]"` in a clone') from None
        await mcp.http_app(self._space)(scope, receive, send)

    @staticmethod
    def _space(request: Request) -> tuple[Memory, str | None]:
        return caller_of(request).open(), header(request.headers, "X-Oneira-Session")
