"""Claude Code, Codex and Gemini CLI, each set up to talk to a scripted model."""

import json
import re
import subprocess
import time
from contextlib import contextmanager, suppress

import pexpect
from installed import environment, program

KEY = "dummy-key-for-loopback"


class CodingAgent:
    name: str
    one_shot: str  # the argument that makes a run headless
    ready: str  # on the screen once a prompt can be typed

    def __init__(self, user, model_url, projects):
        self.user = user
        self.env = environment(user) | self.set_up(model_url, [str(path) for path in projects])

    def write(self, name, text):
        (self.user / name).parent.mkdir(parents=True, exist_ok=True)
        (self.user / name).write_text(text)

    def headless(self, project, text):
        return self.run(project, self.one_shot, text)

    def run(self, project, *arguments):
        command = [program(self.name), *arguments]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=project, env=self.env, timeout=180, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    @contextmanager
    def terminal(self, project):
        process = pexpect.spawn(program(self.name), cwd=project, env=self.env, dimensions=(50, 160))
        try:
            terminal = Terminal(process)
            self.greet(terminal)
            yield terminal
        finally:
            process.close(force=True)

    def greet(self, terminal):
        terminal.wait_for(self.ready)


class Terminal:
    def __init__(self, process):
        self.process = process
        self.output = b""

    def watch(self, seconds):
        with suppress(pexpect.TIMEOUT):
            self.process.expect("never printed", timeout=seconds)
        self.output = self.process.before

    def wait_for(self, *texts):
        """Return the first of `texts` to be shown. Spaces are drawn as cursor moves."""
        deadline, shown = time.monotonic() + 90, ""
        while time.monotonic() < deadline:
            self.watch(1)
            shown = re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|\s", "", self.output.decode(errors="replace"))
            for text in texts:
                if text.replace(" ", "") in shown:
                    return text
        raise AssertionError(f"no {texts} in: {shown[-3000:]}")

    def type(self, text):
        self.watch(2)
        self.process.send(text[:-1])
        self.watch(1)  # Gemini takes a `?` for a call for help until it has drawn the rest
        self.process.send(text[-1])
        self.watch(1)  # a return that follows at once is taken for part of a paste
        self.process.send("\r")


class ClaudeCode(CodingAgent):
    name, one_shot, ready = "claude", "-p", "Claude Code v"

    def set_up(self, url, projects):
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {path: {"hasTrustDialogAccepted": True} for path in projects},
        }
        self.write(".claude.json", json.dumps(state))
        quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        return quiet | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}


class Codex(CodingAgent):
    name, one_shot, ready = "codex", "exec", "OpenAI Codex"

    def set_up(self, url, projects):
        lines = [
            'model = "model"',
            'model_provider = "scripted"',
            "check_for_update_on_startup = false",
            f'model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1" }}',
            *(f'[projects."{path}"]\ntrust_level = "trusted"' for path in projects),
        ]
        self.write(".codex/config.toml", "\n".join(lines))
        self.trusts_hooks = False
        return {}

    def greet(self, terminal):
        super().greet(terminal)
        if not self.trusts_hooks:
            terminal.wait_for("Trust all and continue")
            terminal.type("2")
            self.trusts_hooks = True


class Gemini(CodingAgent):
    name, one_shot, ready = "gemini", "-p", "Type your message"

    def set_up(self, url, projects):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "gemini-2.5-flash"},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        self.write(".gemini/settings.json", json.dumps(settings, indent=2))
        self.write(
            ".gemini/trustedFolders.json", json.dumps(dict.fromkeys(projects, "TRUST_FOLDER"))
        )
        return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}
