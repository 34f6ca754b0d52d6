"""All that the sub-agent is shown. It reads through the asking conversation's view alone."""

from collections.abc import Iterable
from datetime import date, datetime, time

from oneira.recall.context import quoted
from oneira.recall.excerpts import excerpt
from oneira.recall.seen import Seen
from oneira.recall.summary import SUPPORTED, claims, similarity
from oneira.search.passages import Match, Passage
from oneira.search.ranker import RELATED, Query, rank
from oneira.search.reading import read
from oneira.search.terms import terms
from oneira.search.wording import subject
from oneira.space import View

SHOWN_CHARS = 2000  # of excerpts, in the first request and in each tool's answer
NOTHING = "(nothing found)"


class Evidence:
    def __init__(self, view: View, query: Query, seen: Seen) -> None:
        self.view = view
        self.query = query
        self.model_calls = 0
        self.from_other_tools: list[str] = []
        self._seen = seen
        self._shown: list[Match] = []  # an excerpt's number is its place here, from 1

    def show(self, matches: Iterable[Match], about: str | None = None, whole: int = 1) -> str:
        """Numbered, dated lines. After the first `whole`, long ones are cut to what is `about`."""
        wanted = subject(terms(about or self.query.text)).keys()
        lines: dict[str, str] = {}
        room = SHOWN_CHARS
        for match in matches:
            passage = match.passage
            if passage.wording in lines:
                continue
            text = passage.wording if len(lines) < whole else excerpt(passage.wording, wanted)
            line = quoted(f"[{self._label(passage)}] {text}")
            room -= len(line) + 5
            if room < 0:
                break
            lines[passage.wording] = f"#{self._number(match)} {line}"
        return "\n".join(lines.values()) or NOTHING

    def search(self, text: str, since: date | None, until: date | None) -> str:
        query = self.view.query(text, wait=1)
        with self.view.reading() as (index, visible):
            if since:
                visible = visible & (index.rows["at"] >= self._midnight(since))
            if until:
                visible = visible & (index.rows["at"] < self._midnight(until) + 86_400)
            found = rank(index, query, visible, 40)
            if not found and (since or until):  # "what did we do that day" shares no word with it
                found = [Match(index.passages[row], 0) for row in visible.nonzero()[0][:40]]
        return self.show(self._seen.others(found), text)

    def get(self, target: str, start: int | None, count: int | None) -> str:
        numbered = {str(place): match.passage.id for place, match in enumerate(self._shown, 1)}
        target = numbered.get(target.strip("# "), target)
        with self.view.reading() as (index, visible):
            is_hit = target in index.row_of  # one passage on each side fits whatever their length
            passages = read(index, visible, target, start=start, count=1 if is_hit else count)
        matches = self._seen.others(Match(passage, 0) for passage in passages)
        return self.show(matches, whole=len(matches))

    def support(self, summary: str) -> list[Match] | None:
        """The excerpts that `summary` rests on; `None` if it is too unlike all that was shown."""
        claimed = claims(summary, self.query.text)
        held = [(match, claimed & self._terms(match.passage)) for match in self._shown]
        known = set(terms(" ".join(self.from_other_tools))).union(*(found for _, found in held))
        if similarity(summary, claimed, known) < SUPPORTED:
            return None
        support = []
        while held:
            match, found = max(held, key=lambda pair: len(pair[1] & claimed))
            if not found & claimed:
                break
            claimed -= found
            support.append(match._replace(score=max(match.score, RELATED)))
        return support

    def _number(self, match: Match) -> int:
        ids = [shown.passage.id for shown in self._shown]
        if match.passage.id in ids:
            return ids.index(match.passage.id) + 1
        self._shown.append(match)
        return len(self._shown)

    def _label(self, passage: Passage) -> str:
        when = passage.when(self.view.space.zone)
        who = passage.speaker or passage.role or passage.source
        return f"{when:%Y-%m-%d} {who}" if when else who

    def _terms(self, passage: Passage) -> set[str]:
        when = passage.when(self.view.space.zone)
        spelt = f"{when:%A %B} {when.day}" if when else ""
        return set(terms(f"{self._label(passage)} {spelt} {passage.wording}"))

    def _midnight(self, day: date) -> float:
        return datetime.combine(day, time(), self.view.space.zone).timestamp()
