"""The plugin under Node, given OpenClaw's events as a real one sends them, and a real gateway."""

import json
import signal
import subprocess
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from hosting import Machine, eventually

from oneira import Memory
from oneira.hosts.resident import Resident

FACT = "We picked the Hotel Miradouro for Lisbon."
QUESTION = "Which hotel did we pick for Lisbon?"
REPLY = "Understood."
MAIN = "agent:main:main"


class OpenClaw(Machine):
    def __init__(self, user):
        super().__init__(user)
        settings = {"commands": {"ownerAllowFrom": ["telegram:1"]}}
        self.config = self.write(".openclaw/openclaw.json", settings)
        self.run("connect", "openclaw")
        command = ["node", Path(__file__).with_name("openclaw_replay.mjs"), self.config]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.node = subprocess.Popen(command, env=self.env, **pipes)

    def fire(self, name, event, context):
        print(json.dumps([name, event, context]), file=self.node.stdin, flush=True)
        return json.loads(self.node.stdout.readline())

    def turn(self, session, text, reply=REPLY, search=None, **context):
        """One run, from the prompt to the end. Returns what the prompt gained."""
        run = {"agentId": "main", "sessionKey": session, "runId": uuid.uuid4().hex}
        earlier = [said("user", "Good morning"), said("assistant", "And to you")]
        event = {"prompt": text, "messages": earlier}
        added = self.fire("before_prompt_build", event, run | {"trigger": "user"} | context)
        if search:
            call = {"toolName": "memory_search", "params": {"query": search}}
            self.fire("after_tool_call", call, run)
        messages = [*earlier, said("user", text), said("assistant", reply)]
        self.fire("agent_end", {"messages": messages, "success": True}, run)
        return added.get("prependContext", "")

    def command(self, session, text, **context):
        name, _, args = text.partition(" ")
        context = {"agentId": "main", "sessionKey": session, "args": args} | context
        return self.fire(name, {}, context)["text"]

    def call(self, name):
        gateway = Resident(str(self.home), None)
        assert gateway.reach(0)
        return gateway.call(name, {}, 60)

    @contextmanager
    def reconfigured(self, **settings):
        before = self.config.read_text()
        self.write(self.config, json.loads(before) | settings)
        yield
        self.write(self.config, before)


def said(role, text):
    content = [{"type": "text", "text": text}]
    return {"role": role, "content": content, "timestamp": time.time_ns() // 1_000_000}


def named():
    return f"agent:main:explicit:{uuid.uuid4().hex}"


@pytest.fixture(scope="module")
def openclaw(tmp_path_factory):
    host = OpenClaw(tmp_path_factory.mktemp("user"))
    with host.node:
        host.fire("start", {}, {})
        eventually(host.card.exists)
        host.turn(MAIN, FACT)
        yield host
    host.stop_gateway()


def test_a_fact_reaches_another_conversation_and_only_the_new_turn_is_kept(openclaw):
    session = named()
    assert FACT in openclaw.turn(session, QUESTION)
    assert openclaw.said(session) == [QUESTION, REPLY]


@pytest.mark.parametrize(
    "session",
    [
        "agent:main:telegram:group:42",
        "agent:main:subagent:1",
        "agent:main:dashboard:incognito-1",
        "agent:main:main:active-memory:ab12",
        "global",
        "unknown",
        "cron:nightly",
    ],
)
def test_other_conversations_get_nothing_and_leave_nothing(openclaw, session):
    assert openclaw.turn(session, QUESTION) == ""
    assert openclaw.said(session) == []


@pytest.mark.parametrize(
    "context",
    [
        *(
            {"trigger": name}
            for name in ("heartbeat", "cron", "memory", "overflow", "manual", None)
        ),
        {"inputProvenance": {"kind": "inter_session", "sourceTool": "sessions_send"}},
        {"inputProvenance": {"kind": "inter_session", "sourceTool": "subagent_announce"}},
        {"inputProvenance": {"kind": "internal_system"}},
        {"tools": ["read"]},
    ],
    ids=str,
)
def test_other_turns_get_nothing_and_leave_nothing(openclaw, context):
    session = named()
    assert openclaw.turn(session, QUESTION, **context) == ""
    assert openclaw.said(session) == []


def test_openclaws_own_additions_are_not_kept(openclaw):
    session = named()
    openclaw.turn(session, "[media attached: /photos/1.jpg (image/jpeg)]\nMy new bike", "NO_REPLY")
    openclaw.turn(session, "Notes of today\n\nA new session was started via /new or /reset. Greet.")
    assert openclaw.said(session) == ["My new bike"]


def test_a_block_that_comes_back_fifty_times_is_not_stored_or_counted(openclaw):
    session = named()
    block = openclaw.turn(named(), QUESTION)
    with Memory(openclaw.home, schedule=False) as memory:

        def recalls():
            return [one.recalls for one in memory.dreams.candidates(50) if one.text == FACT]

        openclaw.call("sync")
        before = recalls()
        for _ in range(50):
            openclaw.turn(session, f"{block}\nGo on")
        openclaw.call("sync")
        assert recalls() == before != []
    assert set(openclaw.said(session)) == {"Go on", REPLY}


def test_two_peers_recall_neither_each_other_nor_the_owner(openclaw):
    ana, bo = (f"agent:main:telegram:direct:{name}" for name in ("ana", "bo"))
    openclaw.turn(ana, "We picked the Hotel Tejo for Lisbon.")
    assert openclaw.turn(bo, QUESTION) == ""
    assert "Tejo" not in openclaw.turn(named(), QUESTION)


def test_the_agents_own_searches_feed_dreaming_but_a_heartbeats_do_not(openclaw):
    with Memory(openclaw.home) as memory:
        memory.note("The greenhouse thermostat is a Calyx T9.")
        for query in ("greenhouse thermostat", "Calyx thermostat", "greenhouse Calyx T9"):
            openclaw.turn(named(), "Go on", search=query, trigger="heartbeat")
            openclaw.turn(named(), "Go on", search=query)
        (found,) = eventually(lambda: [one for one in memory.promote() if "Calyx" in one.text])
    assert found.recalls == 3


def test_chat_commands(openclaw):
    session = named()
    openclaw.command(session, "/active-memory off")
    assert openclaw.turn(session, QUESTION) == ""
    openclaw.command(session, "/remember The spare key is under the blue pot.")
    assert "blue pot" in (openclaw.user / ".openclaw" / "workspace" / "MEMORY.md").read_text()


def test_only_the_owner_changes_settings(openclaw):
    for guest in (
        {"channel": "telegram", "senderId": "2"},
        {"gatewayClientScopes": ["operator.write"]},
    ):
        for text in ("/dreaming rem", "/active-memory off --global"):
            assert "Only the owner" in openclaw.command(MAIN, text, **guest)
        assert "core" in openclaw.command(MAIN, "/dreaming status", **guest)
    openclaw.command(MAIN, "/dreaming rem", channel="telegram", senderId="1")
    assert '"rem"' in (openclaw.home / "oneira.json").read_text()
    openclaw.command(MAIN, "/dreaming core", gatewayClientScopes=["operator.admin"])
    assert '"core"' in (openclaw.home / "oneira.json").read_text()


def test_once_groups_share_the_main_conversation_it_recalls_nothing(openclaw):
    openclaw.turn(named(), "My passport is in the red drawer.")
    with openclaw.reconfigured(session={"groupScope": "main"}):
        assert openclaw.turn(MAIN, "Where did I say my passport is?") == ""
    assert "red drawer" in openclaw.turn(MAIN, "Where did I say my passport is?")


def test_the_turn_goes_on_and_is_recorded_when_the_gateway_hangs(openclaw):
    session, run = named(), {"agentId": "main", "runId": "1", "trigger": "user"}
    openclaw.signal_gateway(signal.SIGSTOP)
    try:
        event = {"prompt": QUESTION, "messages": []}
        assert openclaw.fire("before_prompt_build", event, run | {"sessionKey": session}) == {}
        time.sleep(2.5)  # until the record, too, has been given up on
    finally:
        openclaw.signal_gateway(signal.SIGCONT)
    eventually(lambda: openclaw.said(session) == [QUESTION])


def test_a_killed_gateway_is_started_again(openclaw):
    openclaw.stop_gateway()
    stale, session = openclaw.card.read_text(), named()
    openclaw.turn(session, QUESTION)
    assert openclaw.said(session) == [QUESTION, REPLY]
    eventually(lambda: openclaw.card.read_text() != stale)
