"""The settings that are in force in an OpenClaw, as oneira's own keys."""

import os
from pathlib import Path
from typing import Any

from oneira.config import expand
from oneira.hosts.draft import Keys, lookup

ACTIVE_MEMORY = ("plugins", "entries", "active-memory")
DREAMING = ("plugins", "entries", "memory-core", "config", "dreaming")
REMEMBER = ("memory", "search", "rememberAcrossConversations")

_GATES = ("limit", "minScore", "minRecallCount", "minUniqueQueries")


def state_folder() -> Path:
    profile = os.environ.get("OPENCLAW_PROFILE") or "default"
    name = ".openclaw" if profile.lower() == "default" else f".openclaw-{profile}"
    return _path(os.environ.get("OPENCLAW_STATE_DIR") or f"~/{name}")


def settings_path() -> Path:
    return _path(os.environ.get("OPENCLAW_CONFIG_PATH") or str(state_folder() / "openclaw.json"))


def agents(settings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    listed = {agent["id"]: agent for agent in lookup(settings, "agents", "list") or []}
    entries = lookup(settings, "agents", "entries") or listed or {"main": {}}
    return {name.lower(): agent for name, agent in entries.items()}


def recall(settings: dict[str, Any]) -> dict[Keys, Any]:
    """Active Memory, and who may recall what. `None` is a key that is not set."""
    found: dict[Keys, Any] = {
        (*ACTIVE_MEMORY, "enabled"): lookup(settings, *ACTIVE_MEMORY, "enabled") is not False
    }
    for key, value in (lookup(settings, *ACTIVE_MEMORY, "config") or {}).items():
        found[*ACTIVE_MEMORY, "config", key] = value
    scopes = [lookup(part, "session") for part in [settings, *settings.get("bindings", [])]]
    if any(lookup(scope, "groupScope") == "main" for scope in scopes):
        found["session", "groupScope"] = "main"
    # Set for each agent: `dmScope` itself would also stop recall in the home's coding projects.
    isolated = any(lookup(scope, "dmScope") not in (None, "main") for scope in scopes)
    for name, agent in agents(settings).items():
        choices = [
            lookup(agent, *REMEMBER),
            lookup(settings, *REMEMBER),
            False if isolated else None,
        ]
        found["agents", "entries", name, *REMEMBER] = _first(choices)
        found["agents", "entries", name, "workspace"] = str(_workspace(settings, name))
    return found


def dreaming(settings: dict[str, Any]) -> dict[Keys, Any]:
    block = lookup(settings, *DREAMING) or {}
    deep = lookup(block, "phases", "deep") or {}
    switches = [
        block.get("enabled"),
        deep.get("enabled"),
        lookup(settings, *DREAMING[:3], "enabled"),
    ]
    in_slot = lookup(settings, "plugins", "slots", "memory") in (None, "memory-core")
    found = {
        "mode": block.get("mode", "core") if in_slot and False not in switches else "off",
        "frequency": block.get("frequency"),
        "timezone": block.get("timezone") or lookup(settings, "agents", "defaults", "userTimezone"),
    }
    found |= {gate: _first([deep.get(gate), block.get(gate)]) for gate in _GATES}
    return {(*DREAMING, key): value for key, value in found.items()}


def primary_model(settings: dict[str, Any], agent: str) -> str | None:
    choices = [
        agents(settings)[agent].get("model"),
        lookup(settings, "agents", "defaults", "model"),
    ]
    names = (model if isinstance(model, str) else lookup(model, "primary") for model in choices)
    return next(filter(None, names), None)


def _workspace(settings: dict[str, Any], name: str) -> Path:
    entries = agents(settings)
    if own := entries[name].get("workspace"):
        return _path(own)
    shared = lookup(settings, "agents", "defaults", "workspace")
    if len(entries) == 1 or entries[name].get("default"):
        usual = os.environ.get("OPENCLAW_WORKSPACE_DIR") or str(state_folder() / "workspace")
        return _path(shared or usual)
    return _path(shared) / name if shared else state_folder() / f"workspace-{name}"


def _path(text: str) -> Path:
    text = expand(text.strip())
    if text.startswith("~/") and (home := os.environ.get("OPENCLAW_HOME")):
        text = home + text[1:]
    return Path(text).expanduser().absolute()


def _first(choices: list[Any]) -> Any:
    return next((choice for choice in choices if choice is not None), None)
