"""One message's way: eligibility, the fast lane, the gate, deep recall, the context."""

import logging
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from oneira.config import Settings
from oneira.errors import InputError
from oneira.messages import Message
from oneira.recall import gate
from oneira.recall.choice import Choice, choose, explained
from oneira.recall.context import block
from oneira.recall.deadline import Deadline
from oneira.recall.evidence import Evidence
from oneira.recall.expiring import Expiring
from oneira.recall.fast_lane import fast_lane, unseen
from oneira.recall.outcome import Recall, Status
from oneira.recall.seen import Seen
from oneira.recall.summary import cut, is_none, plain
from oneira.search.index import Index
from oneira.search.passages import Match
from oneira.search.ranker import RELATED, Query, rank
from oneira.space import Space, View

if TYPE_CHECKING:
    from pydantic_ai.models import Model

log = logging.getLogger("oneira")

# Hears a turn's message, what its deep recall found, and the fast lane's entries.
Listener = Callable[[View, str, Sequence[Match], Sequence[Match], str | None], None]

_RANKED = 40
_NOTES: dict[Status, str] = {
    "no-intent": "The past was not searched for this message.",
    "none": "A search of memory found nothing more on this.",
    "unavailable": "Recall was unavailable, so this may be incomplete.",
    "timeout": "Recall ran out of time, so this may be incomplete.",
}


class _Result(NamedTuple):
    recall: Recall
    message: str
    settings: Settings
    memory: Hashable


_results: Expiring[_Result] = Expiring(1000)


@dataclass(eq=False)
class Turn:
    """`run` fills this in on a thread of its own; `outcome` can be asked for at any moment."""

    space: Space
    listener: Listener
    own_model: Model | str | None
    tools: Sequence[Any]
    text: str
    session: str
    origin: str
    history: Sequence[Message]
    name: str | None
    asking_model: Model | str | None
    deadline: Deadline

    view: View | None = None
    message: str = ""  # the part of `text` that is searched by
    choice: Choice | None = None
    is_asking: bool = False  # whether the outcome is the model's doing
    problem: str | None = None  # the detail of a failure, which no context may hold
    _query: Query | None = None
    _intent: float | None = None
    _entries: list[Match] = field(default_factory=list)
    _found: list[Match] = field(default_factory=list)
    _evidence: Evidence | None = None
    _summary: str = ""
    _memory: Hashable = None

    def run(self) -> Recall:
        try:
            return self._run()
        except Exception as error:
            if self.view is None and isinstance(error, InputError):
                raise
            return self.outcome(*self._failed(error, "memory could not be read"))

    def outcome(self, status: Status, reason: str) -> Recall:
        """What has been found so far."""
        if self.view is None:
            return Recall(status, reason)
        query, zone = self._query or Query("", self.view.now), self.space.zone
        context, shown = block(
            query,
            self.view.settings.recall.max_context_chars,
            zone,
            note=_NOTES.get(status, ""),
            summary=self._summary,
            entries=self._entries,
            excerpts=self._found,
        )
        return Recall(
            status,
            reason,
            context,
            [match.hit(zone) for match in shown],
            model_calls=self._evidence.model_calls if self._evidence else 0,
            path=self.view.audience.path,
            intent=self._intent,
            model=self.choice.name if self.choice else None,
        )

    def _run(self) -> Recall:
        # The file's deadline holds while the database is asked for the space's own settings.
        self.deadline.allow(self.space.settings_file.current().recall.timeout_ms)
        view = self.view = self.space.view(self.session)
        self.deadline.allow(view.settings.recall.timeout_ms)
        if why := refusal(view, self.origin):
            return Recall("skipped", why)
        key = self._cache_key()
        if recall := self._cached(view, key):
            return recall
        recall = self.outcome(*self._decide(view))
        if recall.status not in ("timeout", "unavailable"):
            result = _Result(recall, self.message, view.settings, self._memory)
            _results.put(key, self.space.now(), result)
        if not self.deadline.is_abandoned:
            self._tell_listener(view)
        return replace(recall, hits=list(recall.hits))

    def _decide(self, view: View) -> tuple[Status, str]:
        mode = view.settings.recall.mode
        query = self._query = view.query(self.text, self.history, self.deadline.left() / 2)
        self.message = query.text
        seen = Seen([*(message.text for message in self.history), self.text])
        with view.reading() as (index, visible):
            self._memory = _version(view, index)
            visible = seen.without_incoming(index, visible, self.session)
            ranked = rank(index, query, visible, _RANKED)
            lane = fast_lane(index, visible, query, ranked)
            self._entries = seen.others(lane.entries)
            self._intent = gate.intent(index, visible, query, ranked)
            if lane.strong and mode != "always":
                return "matched", lane.strong
            if mode == "off":
                return "skipped", "deep recall is off, and the fast lane has no strong match"
            if mode == "escalate" and self._intent < gate.THRESHOLD:
                return "no-intent", "the message does not ask about the past"
            found = seen.others(ranked)
            if len(ranked) == _RANKED > 2 * len(found):  # the history has crowded out the rest
                found = seen.others(rank(index, query, visible, 5 * _RANKED))[:_RANKED]
            related = (match for match in found if match.score >= RELATED)
            self._found = unseen(index, lane.entries, related)
            is_empty = not visible.any()
        try:
            return self._deep(view, Evidence(view, query, seen), is_empty)
        except TimeoutError:
            return "timeout", "the model did not answer in time"
        except Exception as error:
            return self._failed(error, "the model could not be used")

    def _deep(self, view: View, evidence: Evidence, is_empty: bool) -> tuple[Status, str]:
        config = view.settings.recall
        if self.tools or not is_empty:
            self.choice = choose(view, self.own_model, self.asking_model)
        if self.choice is None or not (self._found or config.tools_allow):
            return self._excerpts_alone("the search found related passages")
        if self.choice.is_resting(view):
            return "unavailable", "the model is not called for a while, after repeated timeouts"
        self._evidence, self.is_asking = evidence, True
        from oneira.recall import subagent

        excerpts = evidence.show([*self._entries, *self._found])
        reply = plain(
            subagent.ask(self.choice, evidence, excerpts, self.history, self.tools, self.deadline)
        )
        if is_none(reply):
            self._found = []
            return "none", "the model found nothing relevant"
        overhead = len(block(evidence.query, 1000, self.space.zone, note=" ")[0])
        room = (config.max_context_chars - overhead) * 2 // 3  # the rest is for the excerpts
        summary = cut(reply, min(config.max_summary_chars, room))
        support = evidence.support(summary)
        if support is None:
            return self._excerpts_alone("the model's summary was dropped: no excerpt supports it")
        cited = {match.passage.id for match in support}
        self._found = support + [match for match in self._found if match.passage.id not in cited]
        self._summary = summary
        return "recalled", "the model summed up what the search found"

    def _excerpts_alone(self, reason: str) -> tuple[Status, str]:
        if self._found:
            return "recalled", reason
        return "none", "nothing in memory is related"

    def _failed(self, error: Exception, reason: str) -> tuple[Status, str]:
        self.problem = explained(error, self.choice)
        log.warning("recall failed: %s", self.problem)
        return "unavailable", reason

    def _tell_listener(self, view: View) -> None:
        try:
            self.listener(view, self.message, self._found, self._entries, self.name)
        except Exception as error:
            log.warning("a recall was not counted for Dreaming: %s", error)

    def _cache_key(self) -> Hashable:
        models = (
            model if isinstance(model, str | None) else (id(model), Choice(model).name)
            for model in (self.own_model, self.asking_model)
        )
        said = hash((self.text, *((message.role, message.text) for message in self.history)))
        return self.space.rows, self.space.zone, self.session, said, *models, *map(id, self.tools)

    def _cached(self, view: View, key: Hashable) -> Recall | None:
        result = _results.get(key, view.now, view.settings.recall.cache_ttl_ms)
        if result is None or result.settings != view.settings:
            return None
        with view.reading() as (index, _):
            if result.memory != _version(view, index):
                return None
        self.message, recall = result.message, result.recall
        reason = f"{recall.reason} (cached)"
        return replace(recall, reason=reason, hits=list(recall.hits), model_calls=0)


def refusal(view: View, origin: str = "user") -> str | None:
    """Why a message gets no recall; `None` when it does."""
    if origin != "user":
        return f"only a person's message gets recall, and this one's origin is {origin}"
    if "incognito" in view.state.switches:
        return "this conversation is incognito"
    if "paused" in view.state.switches:
        return "recall was paused with /active-memory off"
    if not view.settings.recall.enabled:
        return "recall is switched off in the settings"
    return view.audience.refusal


def _version(view: View, index: Index) -> Hashable:
    """Differs after any change to memory, since an index only ever gains rows or marks them."""
    counts = len(index.passages), len(index.row_of), len(index.waiting)
    return view.state.epoch, weakref.ref(index), counts
