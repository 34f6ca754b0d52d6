"""A function of a `Memory`, as a POST route whose body holds its other parameters."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field, create_model
from starlette.concurrency import run_in_threadpool

from oneira.gateway.access import Caller

Count = Annotated[int, Field(ge=0, le=1_000_000_000)]


class Call(BaseModel):
    # A misspelt `person` must not open the owner's space.
    model_config = ConfigDict(extra="forbid")

    agent: str | None = Field(None, description="Whose memory. Default: main.")
    person: str | None = Field(None, description="Of whom. Default: the token's own person.")


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["caller"]
    return caller


def call[Function: Callable[..., Any]](
    router: APIRouter, path: str, answers: str | None = None
) -> Callable[[Function], Function]:
    """The function runs in a thread. Of its parameters, `memory` is the space that the request
    names, `caller` is who asks, and the rest are the body's fields. One that makes its own
    response names the media type that it `answers` with.
    """
    route: dict[str, Any] = {}
    if answers:
        route = {"responses": {200: {"content": {answers: {}}}}}

    def register(function: Function) -> Function:
        signature = inspect.signature(function)
        fields: dict[str, Any] = {
            name: (field.annotation, ... if field.default is field.empty else field.default)
            for name, field in signature.parameters.items()
            if name not in ("memory", "caller", *Call.model_fields)
        }
        title = f"{function.__name__.title().replace('_', '')}Call"
        model = create_model(title, __base__=Call, **fields)

        def run(request: Request, body: Call) -> object:
            caller = caller_of(request)
            caller.names(body.agent, body.person)
            given = {"caller": caller, **dict(body)}
            if "memory" in signature.parameters:
                given["memory"] = caller.open(body.agent, body.person)
            return function(**{name: given[name] for name in signature.parameters})

        async def endpoint(request: Request, body: Any) -> object:
            return await run_in_threadpool(run, request, body)

        endpoint.__annotations__ |= {"body": model, "return": signature.return_annotation}
        name = function.__name__
        about = inspect.getdoc(function)
        router.post(path, name=name, operation_id=name, description=about, **route)(endpoint)
        return function

    return register
