"""The hooks in the real Claude Code, Codex and Gemini CLI, typed to in a terminal."""

import json
import subprocess
import sys

import pytest
from installed import eventually, oneira
from real_coding_agents import ClaudeCode, Codex, Gemini
from scripted_model import REPLY, ScriptedModel

from oneira import Memory

FACT = "We decided to deploy to the Kestrel cluster."
QUESTION = "Which cluster did we decide to deploy to?"
KINDS = {"claude-code": ClaudeCode, "codex": Codex, "gemini": Gemini}


class Desk:
    """A connected coding agent, and two projects."""

    def __init__(self, user, name):
        self.user, self.shop, self.blog = user, user / "shop", user / "blog"
        for project in (self.shop, self.blog):
            subprocess.run(["git", "init", "-q", project], check=True)
        self.model = ScriptedModel()
        self.host = KINDS[name](user, self.model.url, [self.shop, self.blog])
        oneira(self.host.env, "connect", name)

    def stored(self, project):
        """The project's conversations, oldest first."""
        with Memory(self.user / ".oneira", agent=project.name, schedule=False) as memory:
            sessions = [row["session"] for row in reversed(memory.conversations())]
            return [[message.text for message in memory.transcript(key)] for key in sessions]

    def say(self, project, text):
        """One turn in a new session. Returns what the model was sent."""
        self.model.requests.clear()
        with self.host.terminal(project) as terminal:
            terminal.type(text)
            terminal.wait_for(REPLY)
            eventually(lambda: self.stored(project)[-1:] == [[text, REPLY]])
        return self.model.saw(text)


@pytest.mark.parametrize("name", KINDS)
def test_a_project_remembers_and_nothing_else_does(tmp_path, name):
    desk = Desk(tmp_path, name)
    desk.say(desk.shop, FACT)
    assert FACT in desk.say(desk.shop, QUESTION)
    assert "Kestrel" not in desk.say(desk.blog, QUESTION)

    desk.model.requests.clear()
    assert REPLY in desk.host.headless(desk.shop, QUESTION)
    assert desk.model.saw(QUESTION)
    assert "oneira-memory" not in desk.model.saw(QUESTION)
    assert desk.stored(desk.shop) == [[FACT, REPLY], [QUESTION, REPLY]]


def test_claude_codes_sub_agents_and_schedules_get_nothing_live_or_imported(tmp_path):
    desk, request = Desk(tmp_path, "claude-code"), "Keep an eye on the deployment."
    delegated, scheduled = f"Delegated: {QUESTION}", f"Scheduled: {QUESTION}"
    desk.say(desk.shop, FACT)
    allowed = {"permissions": {"defaultMode": "default", "allow": ["CronCreate", "Agent"]}}
    desk.host.write("shop/.claude/settings.local.json", json.dumps(allowed))
    desk.model.calls += [
        ("CronCreate", {"cron": "* * * * *", "prompt": scheduled, "recurring": True}),
        ("Agent", {"description": "Look", "prompt": delegated, "subagent_type": "Explore"}),
    ]

    def asked(text):
        """The requests with a message of just `text`, which a tool call's arguments are not."""
        starts = (f'"text": "{text}', f'"content": "{text}')
        return [one for one in desk.model.requests if any(start in one for start in starts)]

    with desk.host.terminal(desk.shop) as terminal:
        terminal.type(request)
        eventually(lambda: terminal.watch(1) or asked(scheduled), 180)
        terminal.watch(10)
    assert asked(delegated)
    assert not any("oneira-memory" in one for one in asked(delegated))
    assert "Kestrel" not in asked(scheduled)[0].rpartition(scheduled)[2]
    expected = [[FACT, REPLY], [request, REPLY]]
    assert desk.stored(desk.shop) == expected
    oneira(desk.host.env, "import", tmp_path / ".claude" / "projects")
    assert desk.stored(desk.shop) == expected


def test_claude_code_calls_the_mcp_tools(tmp_path):
    desk = Desk(tmp_path, "claude-code")
    oneira(desk.host.env, "memory", "add", FACT)
    desk.host.run(desk.shop, "mcp", "add", "oneira", "--", sys.executable, "-m", "oneira", "mcp")
    desk.model.calls.append((tool := "mcp__oneira__memory_search", {"query": "cluster"}))
    desk.host.run(desk.shop, "-p", QUESTION, "--allowedTools", tool)
    assert FACT in desk.model.saw("tool_result")
