"""Short-term and long-term memory at one moment, and where each candidate stands in them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from oneira.dreaming import entries, history, ledger
from oneira.dreaming.candidates import OPEN, Candidate, Counts, Obstacle, Signals, State, decide
from oneira.dreaming.history import Entry
from oneira.dreaming.modes import Rules
from oneira.search import notes, twins
from oneira.search.index import Index
from oneira.search.passages import Passage
from oneira.space import View
from oneira.store.tables import promotions
from oneira.store.workspace import LONG_TERM, decode

_REASONS = {
    "promoted": "it was promoted",
    "edited": "it was promoted, and you have edited its entry",
    "deleted": "it was promoted, and you have deleted its entry",
    "rejected": "you rejected it",
}


class Review:
    """Valid while `index` is held."""

    def __init__(self, view: View, index: Index) -> None:
        self.view, self.index = view, index
        self.rules = Rules.of(view.settings.dreaming, view.space.zone)
        self.cycles = history.read(view.space)
        self.written = {entry.id: entry for cycle in self.cycles for entry in cycle.promoted}
        self.states = {
            row.passage: cast(State, row.state) for row in view.space.rows.select(promotions)
        }
        # An entry is oneira's own for as long as its line stands in the file untouched.
        lines = set(decode(LONG_TERM, view.workspace.read(LONG_TERM) or b"").splitlines())
        others = "\n".join(lines - {entry.line for entry in self.written.values()})
        self.own: dict[str, Entry] = {}
        for key, entry in self.written.items():
            if self.states.get(key) == "promoted" and entry.line in lines:
                self.own[key] = entry
            elif self.states.get(key) == "promoted":
                provenance = entry.line[entry.line.rindex(" [from ") :]
                self.states[key] = "edited" if provenance in others else "deleted"

    def best_first(self, counts: Sequence[Counts], min_score: float = 0.0) -> list[Counts]:
        now = self.view.now.timestamp()
        scored = sorted((-Signals.of(row, now).score, row) for row in counts)
        return [row for score, row in scored if -score > min_score - 1e-9]

    def judged(self, ranked: Iterable[Counts]) -> Iterator[Candidate]:
        """One by one, as they are asked for. Of twins, the first stands for them all."""
        chosen: dict[str, str] = {}
        for row in ranked:
            if passage := self.index.get(row.passage):
                candidate = self._judge(passage, row, chosen)
                if candidate.state in OPEN:
                    chosen[candidate.id] = candidate.text
                yield candidate

    def explain(self, passages: Sequence[Passage]) -> list[Candidate]:
        family = [twin for passage in passages for twin in self.family(passage)]
        known = ledger.counts(self.view.space.rows, only=family)
        judged = {candidate.id: candidate for candidate in self.judged(self.best_first(known))}
        return [judged.get(p.id) or self._judge(p, Counts(p.id), {}) for p in passages]

    def family(self, passage: Passage) -> list[str]:
        """The ids of the passages that share their recalls with `passage`, and its own."""
        kin = (*entries.whole(self.index, passage), *twins.twins_of(self.index, passage))
        return [other.id for other in kin]

    def _judge(self, passage: Passage, counts: Counts, chosen: dict[str, str]) -> Candidate:
        said = entries.statement(passage, entries.whole(self.index, passage))
        text = entries.worded(passage, said or passage.text)
        obstacle = self._obstacle(passage, said, text, chosen)
        return decide(passage, text, counts, obstacle, self.rules, self.view.now)

    def entry(self, candidate: Candidate) -> Entry:
        passage = self.index.passages[self.index.row_of[candidate.id]]
        line = notes.promoted_item(passage, candidate.text, self.view.now).rstrip()
        return Entry(candidate.id, candidate.text, candidate.source, line)

    def _obstacle(
        self, passage: Passage, said: str, text: str, chosen: dict[str, str]
    ) -> Obstacle | None:
        if state := self.states.get(passage.id):
            return Obstacle(state, _REASONS[state])
        if reason := entries.wrong_source(passage, self.view.audience.policy):
            return Obstacle("unfit", reason)
        if reason := entries.unfit(passage, said, self.view.catalog.embedder):
            return Obstacle("unfit", reason)
        kin = twins.twins_of(self.index, passage)
        # By text too: a settled twin's note may have been renamed or deleted since.
        settled = {key: entry.text for key, entry in self.written.items() if key in self.states}
        alike = [key for key, other in (settled | chosen).items() if twins.same(text, other)]
        for key in (*alike, *(twin.id for twin in kin)):
            if key in self.states or key in chosen:
                fate = f": {_REASONS[self.states[key]]}" if key in self.states else ""
                return Obstacle("duplicate", f"it says the same as {key}{fate}")
        for twin in kin:
            if twin.is_curated:
                return Obstacle("duplicate", f"{twin.source} says the same")
        if len(notes.promoted_item(passage, text, self.view.now)) > self.rules.max_promoted_chars:
            return Obstacle("unfit", "its entry would be longer than maxPromotedChars")
        return None
