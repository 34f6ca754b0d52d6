"""The plugin in a real OpenClaw gateway."""

import pytest
from installed import eventually, oneira
from real_openclaw import OpenClaw
from scripted_model import REPLY, ScriptedModel

from oneira import Memory

FACT = "We picked the Hotel Miradouro for Lisbon."
QUESTION = "Which hotel did we pick for Lisbon?"
NOTE = "The boiler was serviced by Vandermeer Heating."


@pytest.fixture(scope="module")
def model():
    return ScriptedModel()


@pytest.fixture(scope="module")
def openclaw(tmp_path_factory, model):
    host = OpenClaw(tmp_path_factory.mktemp("user"), model.url)
    (host.workspace / "memory" / "2026-11-02.md").write_text(f"- {NOTE}\n")
    oneira(host.env, "connect", "openclaw")
    host.run("config", "validate")
    with host.running():
        host.say("agent:main:explicit:monday", FACT)
        yield host
    oneira(host.env, "connect", "openclaw", "--remove")
    assert "oneira" not in host.config.read_text()
    host.run("config", "validate")


@pytest.fixture
def memory(openclaw):
    with Memory(openclaw.state.parent / ".oneira") as memory:
        eventually(lambda: len(memory.transcript("agent:main:explicit:monday")) == 2)
        yield memory


@pytest.fixture
def prompt(openclaw, model, memory):
    """What OpenClaw's own call to the model held, on one turn."""

    def turn(session, text):
        model.requests.clear()
        assert openclaw.say(session, text) == REPLY
        (request,) = [request for request in model.requests if "tool_search" in request]
        return request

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


def test_the_existing_workspace_is_recalled(prompt):
    assert NOTE in prompt("agent:main:explicit:notes", "Who serviced our boiler last time?")


def test_chat_commands(openclaw, prompt, memory):
    main = "agent:main:main"
    assert "core" in command(openclaw, main, "/dreaming status")
    assert "Only the owner" in command(openclaw, main, "/dreaming off")
    command(openclaw, main, "/remember The spare key is under the blue pot.")
    assert "blue pot" in (openclaw.workspace / "MEMORY.md").read_text()
    command(openclaw, main, "/active-memory off")
    assert "Miradouro" not in prompt(main, QUESTION)
    command(openclaw, main, "/active-memory on")
    assert FACT in prompt(main, QUESTION)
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
