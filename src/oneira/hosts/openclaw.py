"""Connecting an OpenClaw. The plugin runs this module whenever OpenClaw's settings have changed."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from oneira.config import Settings, SettingsFile, merge
from oneira.config.file import included, nest
from oneira.errors import InputError, NotFoundError, OneiraError
from oneira.hosts import openclaw_settings as theirs
from oneira.hosts.connection import Connection, Reach
from oneira.hosts.draft import Draft, Keys, lookup
from oneira.hosts.openclaw_copy import Copy
from oneira.hosts.projects import claim
from oneira.store import disk

ENTRY = ("plugins", "entries", "oneira")
PATHS = ("plugins", "load", "paths")
ALLOWED = ("plugins", "allow")
WAIT_MARGIN_MS = 5000
UNSET = "unset"

_SWITCHES: dict[str, tuple[Keys, Any]] = {  # the built-in features, and each one's word for off
    "activeMemory": ((*theirs.ACTIVE_MEMORY, "enabled"), False),
    "dreaming": ((*theirs.DREAMING, "enabled"), False),
    "dreamingMode": ((*theirs.DREAMING, "mode"), "off"),
}


def connect(home: Path, config: Path | None) -> Connection:
    host, config = _files(config)
    if not host.path.exists():
        raise NotFoundError(f"there is no {host.path}; set OpenClaw up, or $OPENCLAW_CONFIG_PATH")
    settings = _unconnected(host)
    plugins = settings.get("plugins", {})
    if plugins.get("enabled") is False or "oneira" in plugins.get("deny", []):
        raise InputError(f"plugins.enabled or plugins.deny in {host.path} forbids oneira's plugin")
    if host.get((*ENTRY, "config", "home")) not in (None, str(home)):
        earlier = host.get((*ENTRY, "config", "home"))
        raise InputError(f"OpenClaw is connected to {earlier}; undo that first, with --remove")
    copy = Copy(home, config, host.path)
    copy.take(settings)
    options = {
        "home": str(home),
        "python": sys.executable,
        "waitMs": copy.checked().recall.timeout_ms + WAIT_MARGIN_MS,
        "replaced": _switch_off(host, settings),
    } | ({"settings": str(config)} if config else {})
    host.put((*ENTRY, "enabled"), True)
    host.put((*ENTRY, "hooks", "allowConversationAccess"), True)
    host.put((*ENTRY, "config"), options)
    host.add(PATHS, str(_plugin(home)))
    if plugins.get("allow"):
        host.add(ALLOWED, "oneira")
    _install(home, copy, settings)
    host.save()
    ours = SettingsFile(home, config).current()
    reach = [row for agent in theirs.agents(settings) for row in _reach(ours, agent)]
    notes = [*copy.notes, f"Dreaming's mode is {ours.dreaming.mode}."]
    if ours.oneira.database:
        notes.append("With oneira.database set, notes are rows: OpenClaw's files are not read.")
    notes.append(f"Restart OpenClaw. `oneira import {theirs.state_folder()}` adds its history.")
    return Connection(host.changes + copy.draft.changes, reach, notes)


def disconnect(config: Path | None) -> Connection:
    host, _ = _files(config)
    options = host.get((*ENTRY, "config")) or {}
    if "home" not in options:
        return Connection([])
    home = Path(options["home"])
    copy = Copy(home, Path(options["settings"]) if "settings" in options else None, host.path)
    copy.undo()
    host.discard(ALLOWED, "oneira")
    host.discard(PATHS, str(_plugin(home)))
    for keys, value in _replaced(host).items():
        host.put(keys, value)
    host.put(ENTRY, None)
    host.save()
    copy.draft.save()
    shutil.rmtree(home / "openclaw", ignore_errors=True)
    return Connection(host.changes + copy.draft.changes, notes=["Restart OpenClaw."])


def follow(home: Path) -> None:
    host = Draft(theirs.settings_path())
    options = host.get((*ENTRY, "config")) or {}
    if options.get("home") == str(home):
        copy = Copy(home, Path(options["settings"]) if "settings" in options else None, host.path)
        copy.take(settings := _unconnected(host))
        _install(home, copy, settings)


def claim_agents(agents: Iterable[str], home: Path) -> None:
    for agent in agents:
        if not claim(agent, {"OpenClaw"}, home):
            raise InputError(
                f"OpenClaw's agent {agent!r} has the name of a coding project; use another "
                f"--home, or hand that memory to OpenClaw by deleting {home / 'projects' / agent}"
            )


def _files(config: Path | None) -> tuple[Draft, Path | None]:
    """OpenClaw's settings and oneira's: `config` may name either."""
    if config and config.name.lower() == "openclaw.json":
        return Draft(config), None
    return Draft(theirs.settings_path()), config


def _replaced(host: Draft) -> dict[Keys, Any]:
    """What the switches were, of those that still stand as connecting left them."""
    replaced = host.get((*ENTRY, "config", "replaced")) or {}
    return {
        keys: None if replaced[name] == UNSET else replaced[name]
        for name, (keys, off) in _SWITCHES.items()
        if name in replaced and host.get(keys) == off
    }


def _unconnected(host: Draft) -> dict[str, Any]:
    """OpenClaw's settings as they would be without oneira."""
    own = reduce(merge, (nest(*switch) for switch in _replaced(host).items()), host.settings)
    settings: dict[str, Any] = included(own, host.path)
    return settings


def _switch_off(host: Draft, settings: dict[str, Any]) -> dict[str, Any]:
    has_modes = lookup(settings, *theirs.DREAMING, "mode") is not None  # as older versions do
    earlier, replaced = _replaced(host), {}
    for name in ("activeMemory", "dreamingMode" if has_modes else "dreaming"):
        keys, off = _SWITCHES[name]
        before = earlier.get(keys, host.get(keys))
        replaced[name] = UNSET if before is None else before
        host.put(keys, off)
    return replaced


def _plugin(home: Path) -> Path:
    return home / "openclaw" / "plugin"


def _install(home: Path, copy: Copy, settings: dict[str, Any]) -> None:
    claim_agents(theirs.agents(settings), home)
    copy.save()
    # A copy, so that OpenClaw's settings stay valid when oneira's installation moves or goes.
    for shipped in Path(__file__).with_name("openclaw_plugin").iterdir():
        target, data = _plugin(home) / shipped.name, shipped.read_bytes()
        if not target.exists() or target.read_bytes() != data:
            disk.write(target, data)


def _reach(settings: Settings, agent: str) -> Iterator[Reach]:
    yield Reach.of(settings, agent, "the main conversation", f"agent:{agent}:main")
    yield Reach.of(settings, agent, "dashboard and named ones", f"agent:{agent}:explicit:any")
    config = settings.recall
    chat = next((id for id in config.allowed_chat_ids if id not in config.denied_chat_ids), "any")
    listed = ", if listed by id" if config.allowed_chat_ids else ""
    for kind, name in [
        ("direct", "peers' own chats"),
        ("group", "groups"),
        ("channel", "channels"),
    ]:
        yield Reach.of(settings, agent, name + listed, f"agent:{agent}:any:{kind}:{chat}")


if __name__ == "__main__":
    try:
        follow(Path(sys.argv[1]))
    except (OneiraError, OSError) as error:
        sys.exit(f"oneira: {error}")
