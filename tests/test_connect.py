"""`oneira connect`: what it changes, what it keeps, and what `--remove` gives back."""

import json
import subprocess

import json5
import pytest
from hosting import Machine

from oneira import Memory
from oneira.hosts.projects import agent_for

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}
OWN_HOOKS = {
    "theme": "dunkelgrün",
    "hooks": {
        event: [{"hooks": [{"type": "command", "command": "say hello"}]}]
        for event in ("SessionStart", "PreToolUse")
    },
}
OPENCLAW = """\
// My assistant.
{
  agents: {
    defaults: { model: { primary: "local/small" }, userTimezone: "Europe/Lisbon" },
    entries: { main: { default: true }, family: { workspace: "~/family" } },
  },
  models: { providers: { local: { baseUrl: "http://127.0.0.1:9/v1", apiKey: "opensesame" } } },
  plugins: {
    allow: [
      "active-memory", // the good one
      "memory-core",
    ],
    entries: {
      "active-memory": {
        enabled: true, // since March
        config: { agents: ["family"], allowedChatTypes: ["group"], timeoutMs: 30000 },
      },
      "memory-core": { config: { dreaming: { phases: { deep: { minScore: 0.9 } } } } },
    },
  },
}
"""


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path / "a user's home")


def connect(machine, *arguments, **env):
    return json.loads(machine.run("connect", *arguments, "--json", **env).stdout)


def recalled(report):
    return {(row["agent"], row["conversations"]) for row in report["reach"] if row["recall"]}


def settings_of(machine):
    with Memory(machine.home) as memory:
        return memory.space.view().settings


@pytest.mark.parametrize("host", FILES)
def test_hooks_join_the_persons_own_once_and_leave_without_a_trace(machine, host):
    path = machine.write(FILES[host], OWN_HOOKS)
    before = path.read_bytes()
    shown = machine.run("connect", host).stdout
    assert str(path) in shown and "+ hooks.SessionStart" in shown and "headless" in shown
    hooks = json.loads(path.read_bytes())["hooks"]
    own, ours = hooks["SessionStart"]
    assert own == OWN_HOOKS["hooks"]["SessionStart"][0]
    assert ours["hooks"][0]["timeout"] == (40_000 if host == "gemini" else 40)
    assert connect(machine, host)["changes"] == []
    connect(machine, host, "--remove")
    assert path.read_bytes() == before


def test_the_installed_command_runs_from_any_folder_with_no_path(machine, tmp_path):
    connect(machine, "codex", CODEX_HOME=str(tmp_path / "codex"))
    (group,) = json.loads((tmp_path / "codex" / "hooks.json").read_text())["hooks"]["Stop"]
    (tmp_path / "json.py").write_text("raise SystemExit(2)")
    event = '{"hook_event_name": "Stop", "session_id": "1", "last_assistant_message": null}'
    options = {"cwd": tmp_path, "env": {}, "capture_output": True, "text": True}
    done = subprocess.run(group["hooks"][0]["command"], shell=True, input=event, **options)
    assert (done.returncode, done.stderr) == (0, "")


def test_connecting_anew_replaces_our_hook_and_keeps_its_neighbour(machine):
    neighbour = {"type": "command", "command": "say done"}
    by_hand = {"type": "command", "command": "oneira hook claude-code"}
    path = machine.write(
        FILES["claude-code"], {"hooks": {"Stop": [{"hooks": [by_hand, neighbour]}]}}
    )
    connect(machine, "claude-code", "--agent", "work")
    kept, ours = json.loads(path.read_text())["hooks"]["Stop"]
    assert kept == {"hooks": [neighbour]}
    assert ours["hooks"][0]["command"].endswith("--agent work")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{ nope", "not valid"), ('{"hooks": 3}', "in braces"), ('{"hooks": {"Stop": 3}}', "a list")],
)
def test_a_broken_file_is_named_and_left_alone(machine, text, cause):
    path = machine.write(FILES["codex"], text)
    error = machine.run("connect", "codex", check=False).stderr
    assert str(path) in error and cause in error
    assert path.read_text() == text


def test_openclaws_settings_move_over_and_come_back(machine):
    path = machine.write(".openclaw/openclaw.json", OPENCLAW)
    own = machine.write(".oneira/oneira.json", "{\n  oneira: { backups: { keep: 3 } }, // few\n}\n")
    before = own.read_text()
    report = connect(machine, "openclaw")
    assert "opensesame" not in str(report)
    assert own.stat().st_mode & 0o077 == 0
    assert ("family", "groups") in recalled(report)
    assert ("main", "groups") not in recalled(report)

    theirs = json5.loads(path.read_text())["plugins"]
    assert theirs["entries"]["active-memory"]["enabled"] is False
    assert theirs["entries"]["memory-core"]["config"]["dreaming"]["enabled"] is False
    assert "oneira" in theirs["allow"]
    assert theirs["entries"]["oneira"]["config"]["waitMs"] > 30_000
    ours = settings_of(machine)
    assert ours.plugins.entries.active_memory.enabled and ours.recall.timeout_ms == 30_000
    dreaming = ours.dreaming
    assert (dreaming.mode, dreaming.min_score, dreaming.timezone) == ("core", 0.9, "Europe/Lisbon")
    assert ours.primary_model("family") == "local/small"
    assert ours.agent("main").workspace == str(machine.user / ".openclaw" / "workspace")
    assert ours.agent("family").workspace == str(machine.user / "family")

    assert connect(machine, "openclaw")["changes"] == []
    connect(machine, "openclaw", "--remove")
    assert (path.read_text(), own.read_text()) == (OPENCLAW, before)
    assert connect(machine, "openclaw", "--remove")["changes"] == []


def test_later_choices_on_either_side_survive(machine):
    path = machine.write(".openclaw/openclaw.json", {})
    connect(machine, "openclaw")
    with Memory(machine.home) as memory:
        memory.command("/dreaming rem", "agent:main:main")
    theirs = json.loads(path.read_text())
    theirs["plugins"]["load"]["paths"].append("/opt/weather")
    machine.write(path, theirs)
    connect(machine, "openclaw")
    assert settings_of(machine).dreaming.mode == "rem"
    connect(machine, "openclaw", "--remove")
    assert json.loads(path.read_text()) == {"plugins": {"load": {"paths": ["/opt/weather"]}}}
    assert settings_of(machine).agent("main").workspace is None


def test_what_was_off_stays_off_also_in_an_included_file(machine):
    off = {
        "active-memory": {"enabled": False},
        "memory-core": {"config": {"dreaming": {"enabled": False}}},
    }
    machine.write(".openclaw/plugins.json5", {"entries": off})
    machine.write(".openclaw/openclaw.json", {"plugins": {"$include": "./plugins.json5"}})
    for _ in range(2):
        assert recalled(connect(machine, "openclaw")) == set()
        assert settings_of(machine).dreaming.mode == "off"


def test_isolated_direct_messages_stop_openclaws_recall_but_not_a_projects(machine):
    machine.write(".openclaw/openclaw.json", {"bindings": [{"session": {"dmScope": "per-peer"}}]})
    assert recalled(connect(machine, "openclaw")) == set()
    assert recalled(connect(machine, "codex")) == {("each project's", "interactive sessions")}


def test_openclaws_agents_and_coding_projects_never_share_a_name(machine, tmp_path):
    path = machine.write(".openclaw/openclaw.json", {"agents": {"entries": {"work": {}}}})
    connect(machine, "openclaw")
    assert agent_for(tmp_path / "work", machine.home) == "work-2"
    connect(machine, "openclaw", "--remove")
    agent_for(tmp_path / "shop", machine.home)
    before = machine.write(path, {"agents": {"entries": {"shop": {}}}}).read_text()
    assert "coding project" in machine.run("connect", "openclaw", check=False).stderr
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "there is no"),
        ("{plugins: {enabled: false}}", "forbids"),
        ("{$include: 'openclaw.json'}", "includes itself"),
        ("{agents: {entries: ['main']}}", "agents.entries"),
        ("{plugins: {entries: {'active-memory': {config: {mod: 'off'}}}}}", "did you mean 'mode'"),
    ],
)
def test_an_openclaw_that_cannot_be_connected_is_left_alone(machine, text, cause):
    path = text and machine.write(".openclaw/openclaw.json", text)
    assert cause in machine.run("connect", "openclaw", check=False).stderr
    assert not (machine.home / "oneira.json").exists()
    assert not path or path.read_text() == text
