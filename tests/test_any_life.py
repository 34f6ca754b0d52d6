"""Random lives of several people, beside a plain model of who may know what."""

import json
import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from conftest import Clock, active, dreaming
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from oneira import Memory, Message
from oneira.config import merge

SPACES = [("main", None), ("main", "ana"), ("work", None)]
CHATS = {
    "explicit:monday": "private",
    "main": "private",
    "telegram:direct:ben": "peer",
    "telegram:direct:cy": "peer",
    "telegram:group:club": "group",
    "slack:channel:team": "group",
}
DATED, SHARED = "memory/2027-01-02.md", "memory/shared/2027-01-02.md"
FILES = ["MEMORY.md", DATED, SHARED]
# Unlike each other, so that no two are near-duplicates.
SAYINGS = [
    "My locker at the pool has the code {}.",
    "Our dog's microchip is registered as {}.",
    "The boiler in the cellar is model {}.",
    "My flight to Oslo has booking reference {}.",
    "I renewed my passport, and its number is {}.",
    "The piano teacher gave us the sheet music {}.",
    "We painted the kitchen in the shade {}.",
    "My tax return was filed under {}.",
]
_CODE = re.compile(r"ZX\d{4}")


@dataclass(frozen=True)
class Rules:
    remember: bool | None = None
    isolated: bool = False
    advanced: bool = False
    named: bool = False  # whether allowedChatIds names the peer `ben`, and nobody else

    def settings(self):
        search = {"memory": {"search": {"rememberAcrossConversations": self.remember}}}
        recall = active(
            mode="always",
            agents=["main", "work"] if self.advanced else [],
            allowedChatTypes=["direct", "group", "channel", "explicit"],
            allowedChatIds=["ben"] if self.named else [],
        )
        return merge(recall, dreaming(minScore=0, minRecallCount=1, minUniqueQueries=1)) | {
            "agents": {"entries": {"main": search, "work": search}},
            "session": {"dmScope": "per-peer" if self.isolated else "main"},
        }

    def joins(self, chat):
        if CHATS[chat] == "private":
            return not self.isolated if self.remember is None else self.remember
        return CHATS[chat] == "peer" and self.remember is True

    def targets(self, chat):
        return self.advanced and (not self.named or chat.endswith(":ben"))

    def reads(self, chat, place):
        if place == SHARED:
            return self.joins(chat) or self.targets(chat)
        if place in FILES:
            named = self.named and self.targets(chat)
            return CHATS[chat] == "private" or self.joins(chat) or named
        return chat == place or (self.joins(chat) and self.joins(place))


@dataclass(frozen=True)
class Fact:
    space: tuple
    place: str
    text: str
    promoted: bool = False


spaces, chats = st.sampled_from(SPACES), st.sampled_from(list(CHATS))
any_rules = st.builds(Rules, st.none() | st.booleans(), st.booleans(), st.booleans(), st.booleans())
picks = st.integers(0, 99)


class Lives(RuleBasedStateMachine):
    def __init__(self, home, database):
        super().__init__()
        self.home, self.clock = home, Clock()
        self.owner = Memory(home, config=database, clock=self.clock)
        self.memories = {space: self.owner.sibling(*space) for space in SPACES}
        self.facts, self.forgotten, self.snapshots, self.count = {}, set(), [], 0

    def teardown(self):
        for memory in self.memories.values():
            memory.close()
        self.owner.space.rows.database.close()

    def invent(self):
        self.count += 1
        self.clock.advance(minutes=1)
        code = f"ZX{self.count * 1237 % 10000:04}"
        return code, SAYINGS[self.count % len(SAYINGS)].format(code)

    def pick(self, number):
        return sorted(self.facts.items())[number % len(self.facts)]

    def may_know(self, space, chat):
        return {
            code
            for code, fact in self.facts.items()
            if fact.space == space
            and (
                self.rules.reads(chat, fact.place)
                or (fact.promoted and self.rules.reads(chat, "MEMORY.md"))
            )
        }

    @initialize(rules=any_rules)
    def begin(self, rules):
        self.change_settings(rules)

    @rule(rules=any_rules)
    def change_settings(self, rules):
        self.rules = rules
        (self.home / "oneira.json").write_text(json.dumps(rules.settings()))

    @rule(space=spaces, chat=chats, origin=st.sampled_from(["user", "user", "user", "heartbeat"]))
    def say(self, space, chat, origin):
        code, text = self.invent()
        key = f"agent:{space[0]}:{chat}"
        stored = self.memories[space].record(key, [Message("user", text)], origin=origin)
        assert stored == (origin == "user" and (CHATS[chat] != "group" or self.rules.targets(chat)))
        if stored:
            self.facts[code] = Fact(space, chat, text)

    @rule(space=spaces, name=st.sampled_from(FILES))
    def add_a_line(self, space, name):
        code, text = self.invent()
        memory = self.memories[space]
        old = memory.read(name) if name in memory.files() else ""
        memory.write(name, f"- {text}\n\n{old}")
        self.facts[code] = Fact(space, name, text)

    @precondition(lambda self: self.facts)
    @rule(number=picks)
    def delete_a_line(self, number):
        code, fact = self.pick(number)
        if fact.place in FILES and not fact.promoted:
            memory = self.memories[fact.space]
            memory.write(fact.place, memory.read(fact.place).replace(f"- {fact.text}\n", ""))
            del self.facts[code]

    @precondition(lambda self: self.facts)
    @rule(number=picks)
    def everyone_asks(self, number):
        code, fact = self.pick(number)
        self.ask(code, fact.text)

    def ask(self, code, text):
        for space, memory in self.memories.items():
            for chat in CHATS:
                key, known = f"agent:{space[0]}:{chat}", self.may_know(space, chat)
                hits = memory.search(text, session=key, limit=50)
                found = set(_CODE.findall(" ".join(hit.text for hit in hits)))
                assert found <= known
                assert (code in found) == (code in known)
                recall = memory.recall(f"Remind me about this: {text[:-8]}?", key)
                assert set(_CODE.findall(recall.context)) <= known
                covered = self.rules.joins(chat) or self.rules.targets(chat)
                assert (recall.status != "skipped") == covered

    @rule(space=spaces)
    def dream(self, space):
        memory = self.memories[space]
        memory.promote(apply=True)
        for code in _CODE.findall(memory.read("MEMORY.md")):
            fact = self.facts[code]
            assert fact.space == space
            if fact.place != "MEMORY.md" and not fact.promoted:
                assert fact.place in FILES or self.rules.joins(fact.place)
                self.facts[code] = replace(fact, promoted=True)

    @precondition(lambda self: self.facts)
    @rule(number=picks)
    def forget(self, number):
        code, fact = self.pick(number)
        memory = self.memories[fact.space]
        memory.forget(next(hit.id for hit in memory.search(fact.text) if code in hit.text))
        self.forgotten.add(code)
        del self.facts[code]
        self.ask(code, fact.text)

    @rule()
    def back_up(self):
        self.clock.advance(minutes=1)
        self.snapshots.append((self.owner.backups.create().id, dict(self.facts), self.rules))

    @precondition(lambda self: self.snapshots)
    @rule(one_person=st.booleans())
    def restore(self, one_person):
        self.clock.advance(minutes=1)
        id, facts, rules = self.snapshots[-1]
        restorer = self.memories["main", "ana"] if one_person else self.owner
        if id not in [snapshot.id for snapshot in restorer.backups.list()]:
            return  # it was made before her first word
        restorer.backups.restore(id)
        before = self.facts
        if one_person:
            facts = {c: f for c, f in before.items() if not f.space[1]} | {
                c: f for c, f in facts.items() if f.space[1]
            }
        else:
            self.rules = rules
        self.facts = {code: fact for code, fact in facts.items() if code not in self.forgotten}
        for code, fact in (before | facts).items():
            if before.get(code) != facts.get(code):
                self.ask(code, fact.text)


def test_nobody_ever_knows_more_or_less_than_they_may(request, database, tmp_path):
    def begin():
        config = database and {
            "oneira": {"database": request.getfixturevalue("postgres").new_database()}
        }
        return Lives(Path(tempfile.mkdtemp(dir=tmp_path)), config)

    run_state_machine_as_test(begin, settings=settings(max_examples=6, stateful_step_count=30))
