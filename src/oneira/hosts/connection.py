"""What connecting a host did, and connecting a coding agent."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from oneira.audience import Audience, Policy
from oneira.config import Settings, SettingsFile
from oneira.hosts.coding_agents import CODING_AGENTS
from oneira.hosts.draft import Change, Draft, lookup
from oneira.hosts.hook import TIMEOUT_SECONDS
from oneira.hosts.projects import session_key


@dataclass(frozen=True)
class Reach:
    """What one kind of conversation gets."""

    agent: str
    conversations: str
    recall: bool
    reads: str = ""

    @classmethod
    def of(cls, settings: Settings, agent: str, conversations: str, key: str) -> Reach:
        audience = Audience(Policy.of(settings, agent), key)
        if audience.path is None:
            return cls(agent, conversations, False)
        notes = "notes" if audience.reads_private_notes else "shared notes"
        turns = "private chats" if audience.reads_as_other(key) else "own turns"
        return cls(agent, conversations, True, f"{notes} and {turns}")


@dataclass(frozen=True)
class Connection:
    changes: list[Change]
    reach: list[Reach] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def connect_hooks(name: str, home: Path, agent: str | None, config: Path | None) -> Connection:
    settings = SettingsFile(home, config).current()
    # By full path, since a host's PATH is not the shell's. -P keeps the project's own modules out.
    words = [sys.executable, "-P", "-m", "oneira", "hook", name, "--home", str(home)]
    words += ["--agent", agent] if agent else []
    words += ["--config", str(config)] if config else []
    command = subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
    timeout = TIMEOUT_SECONDS * CODING_AGENTS[name].ticks_a_second
    changes = _set_hooks(name, {"type": "command", "command": command, "timeout": timeout})
    agent = agent or "each project's"
    reach = [
        Reach.of(settings, agent, "interactive sessions", session_key(name, "any")),
        Reach(agent, "sub-agents and headless runs", False),
    ]
    return Connection(changes, reach, [CODING_AGENTS[name].next_step])


def disconnect_hooks(name: str) -> Connection:
    return Connection(_set_hooks(name, None))


def _set_hooks(name: str, wanted: dict[str, Any] | None) -> list[Change]:
    """Leave `wanted` as oneira's only hook on each event."""
    host = CODING_AGENTS[name]
    draft = Draft(Path(host.hooks_file()).expanduser())

    def is_stale(hook: Any) -> bool:
        command = str(lookup(hook, "command"))
        return hook != wanted and bool(re.search(rf"\boneira(\.exe)?['\"]? hook {name}\b", command))

    for event in (host.start_event, host.prompt_event, host.reply_event):
        keys = ("hooks", event)
        for group in draft.items(keys):
            hooks = lookup(group, "hooks") or []
            if any(map(is_stale, hooks)):
                if others := [hook for hook in hooks if not is_stale(hook)]:
                    draft.add(keys, group | {"hooks": others})
                draft.discard(keys, group)
        if wanted and not any(wanted in (lookup(g, "hooks") or []) for g in draft.items(keys)):
            draft.add(keys, {"hooks": [wanted]})
    draft.save()
    return draft.changes
