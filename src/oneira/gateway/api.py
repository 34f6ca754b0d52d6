"""The library's calls, under the same names."""

from collections.abc import Sequence

from fastapi import APIRouter, Request

from oneira.gateway.calls import call
from oneira.memory import Memory
from oneira.messages import Message, Origin
from oneira.recall.outcome import Recall
from oneira.search.passages import Hit

router = APIRouter(tags=["Memory"])


@call(router, "/v1/recall")
def recall(
    memory: Memory,
    request: Request,
    text: str,
    session: str,
    origin: Origin = "user",
    history: Sequence[Message] = (),
    turn: str | None = None,
    model: str | None = None,
) -> Recall:
    """Active Memory for one incoming message. `history` is what the model already sees."""
    found = memory.recall(text, session, origin=origin, history=history, turn=turn)
    request.app.state.metrics.recalled(found)
    return found


@call(router, "/v1/record")
def record(
    memory: Memory, session: str, messages: list[Message], origin: Origin = "user"
) -> dict[str, int]:
    """Store messages, durably. `stored` counts the new ones."""
    return {"stored": memory.record(session, messages, origin=origin)}


@call(router, "/v1/search")
def search(
    memory: Memory,
    query: str,
    session: str | None = None,
    limit: int = 10,
    track: bool = True,
    turn: str | None = None,
) -> list[Hit]:
    """Notes and conversations, best first: what `session` may read, or else the whole space."""
    return memory.search(query, session=session, limit=limit, track=track, turn=turn)


@call(router, "/v1/command")
def command(memory: Memory, text: str, session: str) -> dict[str, str | None]:
    """The `reply` to a chat command; null when `text` is not one."""
    return {"reply": memory.command(text, session)}
