"""Active Memory for one space: each turn under its deadline, and a record of how it went."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from oneira.messages import Message
from oneira.recall import log
from oneira.recall.choice import choose, explained
from oneira.recall.deadline import Deadline
from oneira.recall.outcome import Recall
from oneira.recall.turn import Listener, Turn
from oneira.space import Space, View

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_lines = logging.getLogger("oneira.recall")
_lines.setLevel(logging.INFO)  # the `logging` setting is the switch


@dataclass(frozen=True, slots=True)
class Health:
    model: str | None  # with none, the excerpts go in alone
    problem: str | None = None  # why the model cannot be used now
    answered_ms: float | None = None  # how long a probe took
    last_error: str | None = None  # among the recent recalls of any process
    last_error_at: datetime | None = None


class ActiveMemory:
    """`model` is a Pydantic AI model, and `tools` are its `Tool`s or plain functions."""

    def __init__(
        self,
        space: Space,
        listener: Listener,
        model: Model | str | None = None,
        tools: Sequence[Any] = (),
    ) -> None:
        self._space = space
        self._model = model
        self._parts = space, listener, model, tuple(tools)

    def recall(
        self,
        text: str,
        session: str,
        origin: str,
        history: Sequence[Message],
        turn: str | None,
        model: Model | str | None = None,
    ) -> Recall:
        """`model` is the conversation's own."""
        work = Turn(*self._parts, text, session, origin, history, turn, model, Deadline())
        return _delivered(work, work.deadline.wait_for(work.run))

    async def arecall(
        self,
        text: str,
        session: str,
        origin: str,
        history: Sequence[Message],
        turn: str | None,
        model: Model | str | None = None,
    ) -> Recall:
        work = Turn(*self._parts, text, session, origin, history, turn, model, Deadline())
        return _delivered(work, await work.deadline.await_for(work.run))

    def recent(self, limit: int = 20) -> list[log.Entry]:
        """The latest recalls, newest first."""
        return log.recent(self._space, limit)

    def health(self, view: View, probe: bool = False) -> Health:
        """With `probe`, the model is sent one short request, which holds nothing of memory."""
        choice = problem = answered_ms = None
        try:
            choice = choose(view, self._model, None)
            if choice and probe:
                from oneira.recall import subagent

                answered_ms = subagent.probe(choice, view.settings.recall)
        except TimeoutError:
            problem = f"no answer within {view.settings.recall.timeout_ms} ms"
        except Exception as error:
            problem = explained(error, choice)
        name = choice.name if choice else None
        return Health(name, problem, answered_ms, *log.last_problem(self._space))


def _delivered(turn: Turn, recall: Recall | None) -> Recall:
    recall = recall or turn.outcome("timeout", "the deadline passed")
    recall = replace(recall, elapsed_ms=turn.deadline.elapsed_ms())
    view, problem = turn.view, turn.problem
    if view is None:
        return recall
    if turn.choice and turn.is_asking:
        turn.choice.count(view, timed_out=recall.status == "timeout")
        if recall.status == "timeout":
            problem = f"{turn.choice.name}: no answer within {view.settings.recall.timeout_ms} ms"
    switches = view.state.switches
    if "incognito" not in switches:
        log.add(view, turn.message, recall, problem)
        if view.settings.recall.logging:
            # With no handler set up, Python prints nothing below a warning.
            level = logging.INFO if _lines.hasHandlers() else logging.WARNING
            _lines.log(level, "%s session=%r", _outcome_line(recall), turn.session)
    if turn.origin != "user" or switches.isdisjoint(("verbose", "trace")):
        return recall
    shown = [_outcome_line(recall), recall.context if "trace" in switches else ""]
    return replace(recall, notice="\n".join(filter(None, shown)))


def _outcome_line(recall: Recall) -> str:
    return (
        f"Active Memory: {recall.status} ({recall.reason}) hits={len(recall.hits)} "
        f"model_calls={recall.model_calls} elapsed={recall.elapsed_ms:.0f}ms"
    )
