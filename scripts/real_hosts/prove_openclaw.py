"""A real OpenClaw gateway: used for a while, then connected, imported and disconnected."""

import json
import os
import signal

import pytest
from installed import eventually, oneira
from real_openclaw import OpenClaw
from scripted_model import REPLY, ScriptedModel

from oneira import Memory

FACT = "We picked the Hotel Miradouro for Lisbon."
QUESTION = "Which hotel did we pick for Lisbon?"
NOTE = "The boiler was serviced by Vandermeer Heating."
EARLIER = "My bicycle is a green Brompton. " + "It folds up small, and goes on the train. " * 30
MAIN = "agent:main:main"


@pytest.fixture(scope="module")
def model():
    return ScriptedModel()


@pytest.fixture(scope="module")
def openclaw(tmp_path_factory, model):
    agents = {"agents": {"entries": {"main": {"default": True}, "work": {}}}}
    host = OpenClaw(tmp_path_factory.mktemp("user"), model.url, agents)
    (host.workspace / "memory" / "2026-11-02.md").write_text(f"- {NOTE}\n")
    with host.running():
        host.say("agent:main:explicit:earlier", EARLIER)  # so long that it is stored compressed
        host.say("agent:main:explicit:earlier", "search for boiler Vandermeer!")
        assert "Dreaming" in json.dumps(host.call("cron.list"))
    before = json.loads(host.config.read_text())
    oneira(host.env, "connect", "openclaw")
    host.run("config", "validate")
    host.imported = json.loads(oneira(host.env, "import", host.state, "--json"))
    with host.running():
        host.say("agent:main:explicit:monday", FACT)
        yield host
    oneira(host.env, "connect", "openclaw", "--remove")
    assert json.loads(host.config.read_text()).get("plugins") == before.get("plugins")
    host.run("config", "validate")


@pytest.fixture
def memory(openclaw):
    with Memory(openclaw.state.parent / ".oneira", schedule=False) as memory:
        eventually(lambda: len(memory.transcript("agent:main:explicit:monday")) == 2)
        yield memory


@pytest.fixture
def prompt(openclaw, model, memory):
    """What OpenClaw's first call to the model held, on one turn."""

    def turn(session, text):
        model.requests.clear()
        assert openclaw.say(session, text) == REPLY
        return next(one for one in model.requests if "tool_search" in one and text in one)

    return turn


def command(openclaw, session, text):
    def messages():
        return openclaw.call("chat.history", sessionKey=session)["messages"]

    def reply():
        found = messages()
        return len(found) > 1 and found[-2]["content"] == text and found[-1]["content"][0]["text"]

    openclaw.send(session, text)
    return eventually(reply)


def test_a_fact_reaches_another_conversation_but_no_group(prompt, memory):
    assert FACT in prompt("agent:main:explicit:friday", QUESTION)
    assert "Miradouro" not in prompt("agent:main:telegram:group:42", QUESTION)
    assert "Miradouro" not in prompt("agent:main:telegram:direct:7", QUESTION)
    assert [m.text for m in memory.transcript("agent:main:explicit:friday")] == [QUESTION, REPLY]
    assert memory.transcript("agent:main:telegram:group:42") == []


def test_its_history_ledger_and_workspace_come_along(openclaw, prompt, memory):
    assert (openclaw.imported["messages"], openclaw.imported["refused"]) == (4, 0)
    assert openclaw.imported["ledger_entries"] == 1
    assert "Brompton" in prompt("agent:main:explicit:bike", "Which bicycle did I say I have?")
    assert NOTE in prompt("agent:main:explicit:notes", "Who serviced our boiler last time?")
    for agent in json.loads(openclaw.run("agents", "list", "--json")):
        assert str(memory.sibling(agent["id"]).workspace) == agent["workspace"]


def test_nothing_runs_or_is_stored_twice(openclaw, prompt, model, memory):
    assert "Dreaming" not in json.dumps(openclaw.call("cron.list"))
    assert "active_memory_plugin" not in prompt("agent:main:explicit:once", QUESTION)
    assert len(model.requests) == 2  # oneira's deep recall, and the reply
    eventually(lambda: len(memory.transcript("agent:main:explicit:once")) == 2)
    assert json.loads(oneira(openclaw.env, "import", openclaw.state, "--json"))["messages"] == 0


def test_a_heartbeat_gets_nothing_and_leaves_nothing(openclaw, model, memory):
    model.requests.clear()
    openclaw.run("system", "event", "--text", f"Wake up. {QUESTION}", "--mode", "now")
    assert "oneira-memory" not in eventually(lambda: model.saw("Wake up."), 180)
    oneira(openclaw.env, "import", openclaw.state)
    assert memory.transcript(MAIN) == []


def test_the_turn_goes_on_while_oneira_hangs(prompt, memory):
    pid = json.loads((memory.space.home / "gateway.json").read_text())["pid"]
    os.kill(pid, signal.SIGSTOP)
    try:
        assert "Miradouro" not in prompt("agent:main:explicit:hung", QUESTION)
    finally:
        os.kill(pid, signal.SIGCONT)
    eventually(lambda: len(memory.transcript("agent:main:explicit:hung")) == 2)


def test_chat_commands(openclaw, prompt, memory):
    assert "core" in command(openclaw, MAIN, "/dreaming status")
    assert "Only the owner" in command(openclaw, MAIN, "/dreaming off")
    command(openclaw, MAIN, "/remember The spare key is under the blue pot.")
    assert "blue pot" in (openclaw.workspace / "MEMORY.md").read_text()
    command(openclaw, MAIN, "/active-memory off")
    assert "Miradouro" not in prompt(MAIN, QUESTION)
    command(openclaw, MAIN, "/active-memory on")
    assert FACT in prompt(MAIN, QUESTION)
    command(openclaw, "agent:main:explicit:secret", "/incognito on")
    assert "Miradouro" not in prompt("agent:main:explicit:secret", QUESTION)
    assert memory.transcript("agent:main:explicit:secret") == []


def test_the_agents_own_searches_feed_dreaming(openclaw, memory):
    memory.note("The greenhouse thermostat is a Calyx T9.")
    queries = ["greenhouse thermostat", "Calyx thermostat", "greenhouse Calyx T9"]
    for number, query in enumerate(queries):
        session = f"agent:main:explicit:search{number}"
        memory.command("/active-memory off", session)  # so that only the agent's searches count
        openclaw.say(session, f"search for {query}!")
    (found,) = eventually(lambda: [one for one in memory.promote() if "Calyx" in one.text])
    assert found.recalls == 3


def test_a_later_change_to_openclaws_privacy_settings_is_followed(openclaw, prompt):
    openclaw.run("config", "set", "session.dmScope", "per-channel-peer")
    sessions = (f"agent:main:explicit:later{number}" for number in range(1000))
    eventually(lambda: "Miradouro" not in prompt(next(sessions), QUESTION))
