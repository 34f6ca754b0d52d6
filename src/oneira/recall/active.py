"""One message's way: eligibility, the fast lane, the gate, deep recall, the context."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from oneira.messages import Message
from oneira.recall import gate
from oneira.recall.context import block
from oneira.recall.fast_lane import fast_lane
from oneira.recall.outcome import Recall, Status
from oneira.search.passages import Match
from oneira.search.ranker import RELATED, rank
from oneira.space import Space, View

# Hears a turn's message, what its deep recall found, and the fast lane's entries.
Listener = Callable[[View, str, Sequence[Match], Sequence[Match], str | None], None]


class ActiveMemory:
    def __init__(self, space: Space, listener: Listener) -> None:
        self._space = space
        self._listener = listener

    def recall(
        self, text: str, session: str, origin: str, history: Sequence[Message], turn: str | None
    ) -> Recall:
        began = time.perf_counter()
        view = self._space.view(session)
        if refusal := view.audience.refusal or (origin != "user" and f"the origin is {origin}"):
            return Recall("skipped", refusal)
        config = view.settings.recall
        query = view.query(text, history)
        with view.reading() as (index, visible):
            ranked = rank(index, query, visible, 40)
            lane = fast_lane(index, visible, query, ranked)
            intent = gate.intent(index, visible, query, ranked)
        status: Status
        found: list[Match] = []
        if lane.strong and config.mode != "always":
            status, reason = "matched", lane.strong
        elif config.mode == "off":
            status, reason = "skipped", "deep recall is off"
        elif config.mode == "escalate" and intent < gate.THRESHOLD:
            status, reason = "no-intent", "the message is not about the past"
        elif ranked and ranked[0].score >= RELATED:
            status, reason, found = "recalled", "found", ranked
        else:
            status, reason = "none", "nothing in memory is related"
        zone = self._space.zone
        size = config.max_context_chars
        context, shown = block(query, size, zone, entries=lane.entries, excerpts=found)
        self._listener(view, query.text, found, lane.entries, turn)
        recall = Recall(status, reason, context, [match.hit(zone) for match in shown])
        return replace(recall, elapsed_ms=(time.perf_counter() - began) * 1000, intent=intent)
