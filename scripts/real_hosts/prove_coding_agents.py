"""The hooks in the real Claude Code, Codex and Gemini CLI, typed to in a terminal."""

import subprocess

import pytest
from installed import eventually, oneira
from real_coding_agents import ClaudeCode, Codex, Gemini
from scripted_model import REPLY, ScriptedModel

from oneira import Memory

FACT = "We decided to deploy to the Kestrel cluster."
QUESTION = "Which cluster did we decide to deploy to?"


@pytest.mark.parametrize(
    ("name", "kind"), [("claude-code", ClaudeCode), ("codex", Codex), ("gemini", Gemini)]
)
def test_a_project_remembers_and_nothing_else_does(tmp_path, name, kind):
    shop, blog = tmp_path / "shop", tmp_path / "blog"
    for project in (shop, blog):
        subprocess.run(["git", "init", "-q", project], check=True)
    model = ScriptedModel()
    host = kind(tmp_path, model.url, [shop, blog])
    oneira(host.env, "connect", name)

    def stored(agent):
        with Memory(tmp_path / ".oneira", agent=agent) as memory:
            sessions = [row["session"] for row in reversed(memory.conversations())]
            return [message.text for key in sessions for message in memory.transcript(key)]

    def say(project, text):
        model.requests.clear()
        with host.terminal(project) as terminal:
            terminal.type(text)
            terminal.wait_for(REPLY)
            eventually(lambda: stored(project.name)[-2:] == [text, REPLY])
        return model.saw(text)

    say(shop, FACT)
    assert FACT in say(shop, QUESTION)
    assert "Kestrel" not in say(blog, QUESTION)

    model.requests.clear()
    assert REPLY in host.headless(shop, QUESTION)
    assert model.saw(QUESTION)
    assert "oneira-memory" not in model.saw(QUESTION)
    assert stored("shop") == [FACT, REPLY, QUESTION, REPLY]

    if kind is ClaudeCode:
        oneira(host.env, "import", tmp_path / ".claude" / "projects")
        assert stored("shop") == [FACT, REPLY, QUESTION, REPLY]
