"""The routes, put together behind the guard."""

import os
from collections.abc import Collection
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from oneira.errors import OneiraError
from oneira.gateway import api
from oneira.gateway.access import Home
from oneira.gateway.calls import caller_of
from oneira.gateway.guard import Guard
from oneira.gateway.metrics import Metrics
from oneira.gateway.refusals import refusal


def create_app(home: Home, hosts: Collection[str] | None) -> Guard:
    app = FastAPI(title="oneira", version=version("oneira"), docs_url=None, redoc_url=None)
    app.state.metrics = metrics = Metrics()
    app.include_router(api.router)

    async def refuse(request: Request, error: Exception) -> Response:
        return refusal(error)

    for kind in (HTTPException, RequestValidationError, OneiraError):
        app.add_exception_handler(kind, refuse)

    @app.get("/healthz")
    async def health() -> dict[str, str | int]:
        return {"status": "ok", "pid": os.getpid()}

    @app.get("/metrics")
    def prometheus(request: Request) -> Response:
        caller_of(request).require_owner("metrics")
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return Guard(app, home, metrics, hosts)
