"""What the ranker is fitted on: queries against memories, described by the product's own code."""

import json
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from examples import embed, records

from oneira.search import notes
from oneira.search.index import Index
from oneira.search.passages import Passage, of_message
from oneira.search.query import Query
from oneira.search.shortlist import DAY, Shortlist
from oneira.search.signals import describe
from oneira.search.terms import terms

FOLDS = 5
OWN = Path(__file__).parent / "data" / "ranker"
NOW = datetime(2026, 6, 15, 12, tzinfo=UTC)


class Aim(NamedTuple):
    """The scores that a passage should stay between, how much that matters, and if it answers."""

    name: str
    low: float
    high: float
    weight: float
    answers: bool = False


ANSWER = Aim("answer", 0.9, 0.99, 1.5, answers=True)
NEAR_MISS = Aim("near miss", 0.001, 0.6, 0.5)
UNRELATED = Aim("unrelated", 0.001, 0.13, 0.8)
UNKNOWN = Aim("unknown", 0.001, 0.99, 0)
# The public sets mark evidence that may be only a part of an answer, and miss some that is.
EVIDENCE = Aim("evidence", 0.55, 0.99, 0.5, answers=True)
SOLE_EVIDENCE = Aim("sole evidence", 0.85, 0.99, 0.3, answers=True)
NOT_EVIDENCE = Aim("not evidence", 0.001, 0.75, 0.1)
THAT_DAY = Aim("that day", 0.45, 0.99, 0.3, answers=True)
ASIDE = Aim("aside", 0.001, 0.45, 0.15)  # to an everyday request, which a long history may touch on
STRANGER = Aim("stranger", 0.001, 0.22, 0.15)  # to a question on something else altogether


@dataclass
class Lesson:
    group: str
    fold: int
    text: str
    passages: list[Passage]
    aims: list[Aim]
    signals: dict[str, np.ndarray]


@cache
def vector(text: str) -> np.ndarray:
    return embed([text])[0]


def indexed(passages: Iterable[Passage]) -> Index:
    index = Index()
    index.add(passages)
    texts = {key: index.passages[rows[0]].wording for key, rows in index.waiting.items()}
    index.set_vectors({key: vector(text).astype("<f2").tobytes() for key, text in texts.items()})
    return index


class Teacher:
    """Makes the lessons for one fit: with vectors, or on keywords alone."""

    def __init__(self, folder: Path, hybrid: bool) -> None:
        self.folder, self.hybrid = folder, hybrid
        self.random = random.Random(0)
        self.facts = records(OWN / "facts.jsonl")
        self.chatter, self.replies, self.days = (
            (OWN / f"{name}.txt").read_text("utf-8").splitlines()
            for name in ("chatter", "replies", "days")
        )
        self.histories: list[list[Passage]] = []

    def lessons(self) -> list[Lesson]:
        return [*self._public(), *self._small(), *self._buried(), *self._days(), *self._strangers()]

    def _lesson(self, group, fold, index, text, aims, default, now=NOW, visible=None) -> Lesson:
        query = Query(text, now, vector(text) if self.hybrid else None, built_in=True)
        shortlist = Shortlist(index, query, index.rows["alive"] if visible is None else visible)
        signals = describe(shortlist)
        passages = [index.passages[row] for row in shortlist.rows]
        wanted = [aims.get(passage.id, default) for passage in passages]
        if not self.hybrid:  # no weights can find an answer that has no word of the question
            lost = signals["cover_none"] & (signals["cover_asked"] == 0)
            unfair = [gone and aim is ANSWER for aim, gone in zip(wanted, lost, strict=True)]
            wanted = [UNKNOWN if no else aim for aim, no in zip(wanted, unfair, strict=True)]
        return Lesson(group, fold % FOLDS, text, passages, wanted, signals)

    def _public(self) -> Iterator[Lesson]:
        """A set of several histories is folded by history, and a pooled one by question."""
        for folder in sorted((self.folder / "histories").iterdir()):
            paths = sorted(folder.glob("*.json"))
            for number, path in enumerate(paths):
                history = json.loads(path.read_bytes())
                shapes = {folder.name: _as_conversations(history)}
                self.histories.append([p for ps in shapes[folder.name].values() for p in ps])
                if "speaker" in history["sessions"][0]["turns"][0]:
                    shapes[f"{folder.name} as notes"] = _as_notes(history)
                last = _moment(history["sessions"][-1]["date"]) + timedelta(1)
                for group, turns in shapes.items():
                    index = indexed(p for passages in turns.values() for p in passages)
                    for place, question in enumerate(history["questions"]):
                        fold = number if len(paths) > 1 else place
                        now = _moment(question["asked"]) if "asked" in question else last
                        text, aims = question["text"], _evidence(question, turns)
                        yield self._lesson(group, fold, index, text, aims, NOT_EVIDENCE, now)

    def _queries(self, fact: dict) -> Iterator[tuple[str, str, Aim]]:
        yield from (("questions", text, ANSWER) for text in fact["questions"])
        yield from (("keywords", text, ANSWER) for text in fact.get("keywords", ()))
        yield from (("near misses", text, NEAR_MISS) for text in fact.get("near_misses", ()))

    def _small(self) -> Iterator[Lesson]:
        """Each fact among a few others, in each way that people keep them; and left out."""
        requests = [
            next(of_message(f"crowd {n // 10}", n, "user", None, NOW.timestamp() - n * 9000, text))
            for n, text in enumerate(self._sample(self.folder / "messages" / "xquad.jsonl", 600))
        ]
        for number, fact in enumerate(self.facts):
            others = [f for f in self.facts if f["topic"] != fact["topic"] and "after" not in f]
            for kind, text, aim in self._queries(fact):
                for size in (1, 3, 3, 10, 40):
                    chosen = [*self.random.sample(others, size - 1), fact]
                    index, aims = self._memory(chosen, fact, aim)
                    yield self._lesson(f"{kind}, small", number, index, text, aims, UNRELATED)
                crowd = self.random.sample(requests, self.random.choice([60, 300]))
                index, aims = self._memory([*self.random.sample(others, 3), fact], fact, aim, crowd)
                yield self._lesson(f"{kind}, crowded", number, index, text, aims, UNKNOWN)
                index, _ = self._memory(self.random.sample(others, self.random.choice([1, 3, 20])))
                yield self._lesson("no answer, small", number, index, text, {}, UNRELATED)

    def _memory(self, facts: list[dict], target=None, aim: Aim = UNKNOWN, crowd=()):
        pick = self.random.choice
        shape = pick(["apart", "apart", "together", "chatty", "asked", "notes", "curated"])
        if target and ("after" in target or "heading" in target):
            shape = "notes" if "heading" in target else pick(["apart", "together"])
        # Age may break a tie, but must not hide an answer.
        at = NOW.timestamp() - DAY * pick([0, 0, 0.1, 1, 5, 30, 200, 800, -3])
        speaker = pick([None, None, None, "Robin"])
        self.random.shuffle(facts)
        turns = []
        for number, fact in enumerate(facts):
            said = self._turns(fact, aim if fact is target else UNRELATED)
            if shape == "chatty":
                said.append((pick(["user", "assistant"]), pick(self.chatter), UNRELATED))
            elif shape == "asked":
                said.append(("user", pick(fact["questions"]), UNKNOWN))
                said.append(("assistant", pick(self.replies), UNRELATED))
            turns += [(number if shape == "apart" else 0, fact, *turn) for turn in said]
        passages, aims = [], {}
        for number, (source, fact, role, text, wanted) in enumerate(turns):
            if shape in ("notes", "curated"):
                day = datetime.fromtimestamp(at, UTC).date()
                name = "MEMORY.md" if shape == "curated" else f"memory/{day}.md"
                made = notes.passages(name, f"# {fact.get('heading', '')}\n- {text}")
            else:
                when = at - DAY * pick([0, 0, 3, 60]) * (shape == "apart")
                text = f"{fact['heading']}: {text}" if "heading" in fact else text
                made = list(of_message(str(source), number, role, speaker, when, text))
            passages += made
            aims |= {passage.id: wanted for passage in made}
        return indexed([*crowd, *passages]), aims

    def _turns(self, fact: dict, aim: Aim) -> list[tuple[str, str, Aim]]:
        beside = UNRELATED if aim is UNRELATED else UNKNOWN
        if after := fact.get("after"):
            role = "user" if after["role"] == "assistant" else "assistant"
            return [(after["role"], after["text"], beside), (role, fact["fact"], aim)]
        return [("user", fact[key], aim) for key in ("earlier", "fact") if key in fact]

    def _buried(self) -> Iterator[Lesson]:
        """Each fact in the largest public history, where its neighbours are of unknown worth."""
        crowd = max(self.histories, key=len)
        now = datetime.fromtimestamp(max(passage.at for passage in crowd), UTC)
        plain = [f for f in self.facts if not {"after", "heading"} & f.keys()]
        ages = [DAY * self.random.choice([0, 2, 30, 700]) for _ in plain]
        own = [
            next(of_message(f"own {n}", n, "user", None, now.timestamp() - age, fact["fact"]))
            for n, (fact, age) in enumerate(zip(plain, ages, strict=True))
        ]
        index = indexed([*own, *crowd])
        for row, fact in enumerate(plain):
            visible = index.rows["alive"].copy()
            visible[: len(own)] = np.arange(len(own)) == row
            for kind, text, aim in self._queries(fact):
                fold, aims = self.facts.index(fact), {own[row].id: aim._replace(answers=False)}
                yield self._lesson(f"{kind}, large", fold, index, text, aims, UNKNOWN, now, visible)

    def _days(self) -> Iterator[Lesson]:
        """Questions that name a day and no subject: what was said on it answers them."""
        for number, history in enumerate(self.histories):
            index = indexed(history)
            for form in self.days:
                day = datetime.fromtimestamp(self.random.choice(history).at, UTC)
                ago = self.random.randint(2, 9)
                aims = {p.id: THAT_DAY for p in history if p.when(UTC).date() == day.date()}
                text, now = form.format(day=day, ago=ago), day + timedelta(ago)
                yield self._lesson("days", number, index, text, aims, NOT_EVIDENCE, now)

    def _strangers(self) -> Iterator[Lesson]:
        """Questions of general knowledge, and everyday requests, that no memory here answers."""
        messages = self.folder / "messages"
        for history in self.histories:
            index = indexed(history)
            now = datetime.fromtimestamp(max(passage.at for passage in history), UTC)
            for place, text in enumerate(self._sample(messages / "xquad.jsonl", 100)):
                yield self._lesson("no answer, large", place, index, text, {}, STRANGER, now)
            for name in ("massive", "clinc-open"):
                for place, text in enumerate(self._sample(messages / f"{name}.jsonl", 50)):
                    yield self._lesson("ordinary, large", place, index, text, {}, ASIDE, now)
        for name in ("xquad", "massive", "clinc-open", "self-instruct"):
            for place, text in enumerate(self._sample(messages / f"{name}.jsonl", 150)):
                index, _ = self._memory(self.random.sample(self.facts, 5))
                yield self._lesson("ordinary, small", place, index, text, {}, STRANGER)

    def _sample(self, path: Path, count: int) -> list[str]:
        texts = [line["text"][:500] for line in records(path) if terms(line["text"])]
        return self.random.sample(texts, count)


def _moment(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def _as_conversations(history: dict) -> dict[str, list[Passage]]:
    return {
        turn["id"]: list(
            of_message(session["id"], number, turn["role"], turn.get("speaker"), at, turn["text"])
        )
        for session in history["sessions"]
        for at in [_moment(session["date"]).timestamp()]
        for number, turn in enumerate(session["turns"])
    }


def _as_notes(history: dict) -> dict[str, list[Passage]]:
    return {
        turn["id"]: notes.passages(f"memory/{session['date'][:10]}.md", f"- {line}")
        for session in history["sessions"]
        for turn in session["turns"]
        for line in [" ".join(f"{turn['speaker']}: {turn['text']}".split())]
    }


def _evidence(question: dict, turns: dict[str, list[Passage]]) -> dict[str, Aim]:
    """Of a long turn, the pieces that share most with the answer are the evidence."""
    aim = SOLE_EVIDENCE if len(question["evidence"]) == 1 else EVIDENCE
    answer = set(terms(str(question["answer"])))
    aims = {}
    for turn in question["evidence"]:
        shared = {piece.id: len(answer.intersection(terms(piece.text))) for piece in turns[turn]}
        aims |= {key: aim if n == max(shared.values()) else UNKNOWN for key, n in shared.items()}
    return aims
