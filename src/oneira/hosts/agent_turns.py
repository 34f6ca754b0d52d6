"""What the Python frameworks share: recall once a user turn, and record each side once."""

import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from oneira.memory import Memory
from oneira.messages import Message, Origin, check_origin
from oneira.store.database import digest

log = logging.getLogger("oneira")

MemorySource = Memory | Callable[[Any], Memory]
SessionSource = str | Callable[[Any], str] | None

MAX_OPEN_TURNS = 10_000  # a run that fails never finishes its turn


@dataclass(frozen=True)
class Turn:
    """One step of a run, as its framework shows it."""

    run: Any  # the framework's context, from which a function may choose the space or session
    conversation: str | None  # the framework's own name for it
    said: Callable[[], Sequence[Message]]  # up to the user's last message; lazy, as it may fail


@dataclass
class Turns:
    """The turns of one agent. No failure of memory leaves this class."""

    memory: MemorySource
    session: SessionSource = None
    origin: Origin = "user"
    _blocks: dict[Hashable, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        check_origin(self.origin)

    def context(self, turn: Turn, *, is_first_step: bool) -> str:
        """The block for a model call. Later steps get the first one's, to keep a cached prompt."""
        block = ""
        with _forgiven():
            *history, asked = said = turn.said()
            if not asked.text.strip():
                return ""
            memory, session, key = self._place(turn, said)
            is_new = key not in self._blocks
            if not (is_new or is_first_step):
                return self._blocks[key]
            block = memory.recall(
                asked.text, session, origin=self.origin, history=history, turn=asked.id
            ).context
            self._blocks[key] = block
            if len(self._blocks) > MAX_OPEN_TURNS:
                del self._blocks[next(iter(self._blocks))]
            if is_new and (is_first_step or asked.id):  # else resumed, and recorded before
                named = replace(asked, id=asked.id or uuid4().hex)
                memory.record(session, [named], origin=self.origin)
        return block

    def finish(self, turn: Turn, reply: str) -> None:
        with _forgiven():
            if said := turn.said():
                memory, session, key = self._place(turn, said)
                self._blocks.pop(key, None)
                reply_id = digest(said[-1].id or uuid4(), reply)
                message = Message("assistant", reply, id=reply_id)
                memory.record(session, [message], origin=self.origin)

    def _place(self, turn: Turn, said: Sequence[Message]) -> tuple[Memory, str, Hashable]:
        """The turn's space, its session key, and what tells it from other open turns."""
        memory = self.memory(turn.run) if callable(self.memory) else self.memory
        session = self.session(turn.run) if callable(self.session) else self.session
        session = session or turn.conversation or f"chat-{digest(said[0].text)}"
        return memory, session, (memory.space.rows, session, said[-1].id, digest(said[-1].text))


@contextmanager
def _forgiven() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("this turn goes on without memory: %s", error)
