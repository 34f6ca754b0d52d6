"""A turn of the control UI's chat. Unlike the chat endpoint, it works with any provider."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from fastapi import APIRouter
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from oneira.config.providers import Endpoint, endpoint
from oneira.gateway.access import Caller
from oneira.gateway.calls import call
from oneira.memory import Memory
from oneira.messages import Message, clean
from oneira.recall.choice import Choice, explained

if TYPE_CHECKING:
    from pydantic_ai.models import Model

HISTORY_CHARS = 60_000  # of a conversation, the model is sent this much; the rest is recalled

router = APIRouter()


@call(router, "/v1/converse", answers="application/x-ndjson")
def converse(
    memory: Memory, caller: Caller, session: str, text: str, history: Sequence[Message] = ()
) -> StreamingResponse:
    """One turn with the agent's primary model, as lines of JSON: a `command`'s reply; or the
    `recall`, then the reply's `text` in pieces or an `error`. With no model, it ends at the recall.
    """
    first: dict[str, object] = {"command": memory.command(text, session)}
    model, prompt, history = None, text, _latest(history)
    if first["command"] is None:
        model = caller.home.settings.primary_model(memory.space.rows.agent)
        recall = caller.home.metrics.recalled(memory.recall(text, session, history=history))
        memory.record(session, [Message("user", text)])
        first, prompt = {"recall": recall}, f"{clean(text)}\n\n{recall.context}".strip()

    async def lines() -> AsyncIterator[bytes]:
        yield _line(first)
        if model is None:
            return
        choice, reply = None, ""
        try:
            choice = Choice(to := endpoint(caller.home.settings, model))
            async for piece in _reply(to, prompt, history):
                reply += piece
                yield _line({"text": piece})
            await memory.arecord(session, [Message("assistant", reply)])
        except Exception as error:
            yield _line({"error": explained(error, choice)})

    return StreamingResponse(lines(), media_type="application/x-ndjson")


def _latest(history: Sequence[Message]) -> Sequence[Message]:
    first, room = len(history), HISTORY_CHARS
    while first and (room := room - len(history[first - 1].text)) >= 0:
        first -= 1
    return history[first:]


def _line(value: object) -> bytes:
    return to_json(value) + b"\n"


async def _reply(to: Endpoint, prompt: str, history: Sequence[Message]) -> AsyncIterator[str]:
    model = await run_in_threadpool(_model, to, asyncio.get_running_loop())  # a slow import
    from pydantic_ai import messages as said
    from pydantic_ai.direct import model_request_stream

    sent: list[said.ModelMessage] = [
        said.ModelRequest.user_text_prompt(clean(message.text))
        if message.role == "user"
        else said.ModelResponse([said.TextPart(clean(message.text))])
        for message in history
    ]
    sent.append(said.ModelRequest.user_text_prompt(prompt))
    async with model_request_stream(model, sent) as events:
        async for event in events:
            match event:
                case said.PartStartEvent(part=said.TextPart(content=piece)):
                    yield piece
                case said.PartDeltaEvent(delta=said.TextPartDelta(content_delta=piece)):
                    yield piece


@lru_cache(maxsize=8)
def _model(to: Endpoint, loop: asyncio.AbstractEventLoop) -> Model:
    from oneira.recall.subagent import connect

    return connect(to)
