"""The OpenAI-compatible endpoint: recall, forward, record."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Body, Request, Response
from starlette.concurrency import run_in_threadpool

from oneira.config.providers import Endpoint, is_known
from oneira.errors import ConfigError, OneiraError, StoreError
from oneira.gateway.access import Caller
from oneira.gateway.calls import caller_of
from oneira.gateway.metrics import Metrics
from oneira.gateway.relay import Relay, chat_endpoint
from oneira.gateway.replies import Reply, own_reply
from oneira.gateway.turn import Turn
from oneira.memory import Memory
from oneira.messages import Message
from oneira.recall.expiring import Expiring
from oneira.recall.outcome import Recall
from oneira.redaction import redact
from oneira.store.database import digest

log = logging.getLogger("oneira")

MAX_OPEN_TURNS = 2000
NO_MODEL = 'no model is configured: set agents.defaults.model.primary to "<provider>/<model>"'

_THOUGHTS = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)  # as local models write them

# Described here and not by a model, since all but `messages` is the provider's to judge.
_MESSAGES = {"messages": {"type": "array", "items": {"type": "object"}}}
_DESCRIPTION = {
    "parameters": [
        {"name": f"X-Oneira-{name}", "in": "header", "schema": {"type": "string"}}
        for name in ("Session", "Person", "Agent", "Origin", "Task")
    ],
    "requestBody": {
        "content": {
            "application/json": {"schema": {"properties": _MESSAGES, "required": ["messages"]}}
        }
    },
    "responses": {"200": {"content": {"text/event-stream": {}}}},
}


class _Plan(NamedTuple):
    to: Endpoint
    body: dict[str, Any]
    reply: Reply | None = None
    status: str = "skipped"


class Chat:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._relay = Relay()
        self._recalls: Expiring[tuple[Recall, str]] = Expiring(MAX_OPEN_TURNS)

    def add_routes(self, router: APIRouter) -> None:
        for prefix in ("/v1", "/chat/v1"):
            path = f"{prefix}/chat/completions"
            router.post(path, tags=["Chat"], openapi_extra=_DESCRIPTION)(self.completions)
            router.get(f"{prefix}/models", tags=["Chat"])(self.models)

    async def completions(
        self, request: Request, body: Annotated[dict[str, Any], Body()]
    ) -> Response:
        """OpenAI's chat completions, with memory. `X-Oneira-Session` names the conversation;
        `X-Oneira-Person`, `X-Oneira-Agent` and `X-Oneira-Origin` are optional. Under `/chat/v1`,
        a conversation with no header is named after its first user message.
        """
        turn = Turn(body, request.headers, request.scope["path"].startswith("/chat/"))
        plan = await run_in_threadpool(self._plan, caller_of(request), turn)
        if isinstance(plan, str):
            return own_reply(plan, body.get("model") or "oneira", bool(body.get("stream")))
        response = await self._relay.forward(plan.to, plan.body, request.headers, plan.reply)
        response.headers["X-Oneira-Recall"] = plan.status
        return response

    async def models(self, request: Request) -> dict[str, Any]:
        """The agent's primary model, then those that the configured providers list."""
        caller = caller_of(request)
        settings = caller.home.settings
        names = [settings.primary_model(caller.names()[0]), *await self._relay.models(settings)]
        models = [
            {"id": name, "object": "model", "created": 0, "owned_by": name.partition("/")[0]}
            for name in dict.fromkeys(filter(None, names))
        ]
        return {"object": "list", "data": models}

    def _plan(self, caller: Caller, turn: Turn) -> _Plan | str:
        """What to forward, or else the reply to a chat command."""
        session = turn.session
        if session is None and turn.is_conversation:
            self._metrics.unnamed.inc()
        if session is None or not turn.is_conversation:
            return _Plan(_destination(caller, turn), turn.body)
        is_command = turn.text.lstrip().startswith("/") and not turn.is_later_step
        try:
            memory = caller.open()
        except StoreError as error:
            self._failed(error)
            return _not_run(error) if is_command else _Plan(_destination(caller, turn), turn.body)
        try:
            if is_command and (answer := memory.command(turn.text, session)) is not None:
                return answer
        except OneiraError as error:  # a model would pretend that it had worked
            return _not_run(error)
        to = _destination(caller, turn)
        if turn.is_incognito:
            return _Plan(to, turn.body)
        recall = self._recall(memory, session, turn, f"{to.provider}/{to.model}")

        def keep(text: str) -> None:
            with self._spared():
                said = Message("assistant", _THOUGHTS.sub("", text), id=f"reply-{turn.id}")
                memory.record(session, [said])

        notice = "" if turn.body.get("response_format") else recall.notice
        return _Plan(to, turn.with_context(recall.context), Reply(keep, notice), recall.status)

    def _recall(self, memory: Memory, session: str, turn: Turn, model: str) -> Recall:
        """Recall for the user's message, and store it. Later steps of its turn reuse the result."""
        # By the text alone, since a client may trim the history between two steps.
        key = memory.space.rows.space, session, digest(turn.text)
        now, epoch = memory.space.now(), ""
        with self._spared():
            epoch = memory.space.rows.state().epoch  # a new one starts when something is forgotten
        known = self._recalls.get(key, now) if turn.is_later_step else None
        if known and known[1] in ("", epoch):
            return known[0]
        if not turn.text.strip():
            return Recall("skipped", "the message has no text")
        recall = Recall("unavailable", "memory failed")
        with self._spared():
            recall = memory.recall(
                turn.text, session, history=turn.history, turn=digest(session, turn.id), model=model
            )
            self._metrics.recalled(recall)
        with self._spared():
            memory.record(session, [Message("user", turn.text, id=turn.id)])
        self._recalls.put(key, now, (recall, epoch))
        return recall

    @contextmanager
    def _spared(self) -> Iterator[None]:
        """A failure of memory never fails the chat."""
        try:
            yield
        except Exception as error:
            self._failed(error)

    def _failed(self, error: Exception) -> None:
        self._metrics.failures.inc()
        log.warning("a chat went on without memory: %s", redact(str(error)))


def _destination(caller: Caller, turn: Turn) -> Endpoint:
    settings, model = caller.home.settings, turn.body.get("model")
    primary = settings.primary_model(caller.names()[0])
    if not (isinstance(model, str) and is_known(settings, model)):
        model = primary
    if model is None:
        raise ConfigError(NO_MODEL)
    return chat_endpoint(settings, model)


def _not_run(error: Exception) -> str:
    return redact(f"That command was not run: {error}")
