"""What the control UI asks beyond the library's calls."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING

from fastapi import APIRouter
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from oneira.config.providers import Endpoint, endpoint
from oneira.dreaming.modes import Rules
from oneira.gateway.access import Caller
from oneira.gateway.calls import Count, call
from oneira.memory import Memory
from oneira.messages import Message, clean
from oneira.recall.choice import Choice, explained
from oneira.search.passages import Hit, Match, Passage

if TYPE_CHECKING:
    from pydantic_ai.models import Model

HISTORY_CHARS = 60_000  # of a conversation, the model is sent this much; the rest is recalled

router = APIRouter()


@dataclass(frozen=True)
class Overview:
    agent: str
    person: str | None
    spaces: list[tuple[str, str | None]]  # each agent and person that the token opens
    model: str | None
    dreaming: bool
    # For the owner alone:
    settings_path: str | None = None
    problem: str | None = None
    unnamed_chats: int = 0


@call(router, "/v1/overview")
def overview(caller: Caller, agent: str | None = None, person: str | None = None) -> Overview:
    """The space that the request names, or else the first that the token opens."""
    spaces = caller.spaces()
    if (agent, person) == (None, None):
        agent, person = spaces[0]
    space = caller.open(agent, person).space
    settings, file = space.view().settings, space.settings_file
    is_owner = caller.token.person is None
    return Overview(
        space.rows.agent,
        space.rows.person,
        spaces,
        settings.primary_model(space.rows.agent),
        Rules.of(settings.dreaming, space.zone).mode != "off",
        str(file.path) if is_owner else None,
        file.problem if is_owner else None,
        caller.home.metrics.unnamed_count if is_owner else 0,
    )


@call(router, "/v1/days")
def days(memory: Memory) -> dict[date, int]:
    """How many passages each day has, newest first."""
    counts = Counter(_day(memory, passage) for passage in _passages(memory))
    return {day: count for day, count in counts.items() if day}


@call(router, "/v1/passages")
def passages(memory: Memory, day: date | None = None, limit: Count = 50) -> list[Hit]:
    """The newest passages, or those of one day."""
    found = [p for p in _passages(memory) if day is None or day == _day(memory, p)]
    return [Match(passage, 1).hit(memory.space.zone) for passage in found[:limit]]


def _passages(memory: Memory) -> list[Passage]:
    with memory.space.view().reading() as (index, visible):
        found = [index.passages[row] for row in visible.nonzero()[0]]
    return sorted(found, key=lambda passage: passage.at or 0)[::-1]


def _day(memory: Memory, passage: Passage) -> date | None:
    when = passage.when(memory.space.zone)
    return when.date() if when else None


@call(router, "/v1/converse", response_class=StreamingResponse)
def converse(
    memory: Memory, caller: Caller, session: str, text: str, history: Sequence[Message] = ()
) -> StreamingResponse:
    """One turn with the agent's primary model, as lines of JSON: a `command`'s reply; or the
    `recall`, then the reply's `text` in pieces or an `error`. With no model, it ends at the recall.
    """
    first: dict[str, object] = {"command": memory.command(text, session)}
    model, prompt = None, text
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


def _line(value: object) -> bytes:
    return to_json(value) + b"\n"


async def _reply(to: Endpoint, prompt: str, history: Sequence[Message]) -> AsyncIterator[str]:
    model = await run_in_threadpool(_model, to, asyncio.get_running_loop())  # a slow import
    from pydantic_ai import messages as said
    from pydantic_ai.direct import model_request_stream

    sent: list[said.ModelMessage] = [said.ModelRequest.user_text_prompt(prompt)]
    room = HISTORY_CHARS
    for message in reversed(history):
        if (room := room - len(message.text)) < 0:
            break
        if message.role == "user":
            sent.append(said.ModelRequest.user_text_prompt(clean(message.text)))
        else:
            sent.append(said.ModelResponse([said.TextPart(clean(message.text))]))
    async with model_request_stream(model, sent[::-1]) as events:
        async for event in events:
            match event:
                case said.PartStartEvent(part=said.TextPart(content=piece)):
                    yield piece
                case said.PartDeltaEvent(delta=said.TextPartDelta(content_delta=piece)):
                    yield piece


@lru_cache(maxsize=8)
def _model(to: Endpoint, loop: asyncio.AbstractEventLoop) -> "Model":
    from oneira.recall.subagent import connect

    return connect(to)
