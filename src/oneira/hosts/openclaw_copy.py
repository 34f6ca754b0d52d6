"""OpenClaw's settings, copied into oneira's file and kept in step, with a receipt to undo it by."""

import json
from functools import reduce
from pathlib import Path
from typing import Any

from oneira.config import Settings, SettingsFile, merge
from oneira.config.file import nest
from oneira.config.providers import endpoint
from oneira.errors import ConfigError, InputError
from oneira.hosts import openclaw_settings as theirs
from oneira.hosts.draft import Draft, Keys, lookup
from oneira.store import disk
from oneira.store.database import digest


class Copy:
    """A key is copied when it changes in OpenClaw, so a choice made in oneira since then holds."""

    def __init__(self, home: Path, config: Path | None, source: Path) -> None:
        self._home, self._config, self._source = home, config, source.resolve()
        self._receipt = home / "openclaw" / "copied.json"
        self.draft = Draft(SettingsFile(home, config).path)
        self.notes: list[str] = []
        # For each key, a digest of what was copied (it may be a secret), and what it replaced.
        self._copied: dict[Keys, tuple[str, Any]] = {}
        if self._receipt.exists():
            receipt = json.loads(self._receipt.read_bytes())
            if receipt["source"] != str(self._source) and Path(receipt["source"]).exists():
                raise InputError(f"{home} already serves {receipt['source']}; use another --home")
            self._copied = {tuple(keys): (mark, before) for keys, mark, before in receipt["keys"]}

    def take(self, settings: dict[str, Any]) -> None:
        """Draft the copy of OpenClaw's `settings`."""
        self.checked(settings)  # they share our keys, so this names whatever has the wrong shape
        wanted = theirs.recall(settings) | theirs.dreaming(settings) | self._models(settings)
        wanted = {keys: value for keys, value in wanted.items() if value is not None}
        self._put_back([keys for keys in self._copied if keys not in wanted])
        for keys, value in wanted.items():
            mark, before = self._copied.get(keys, ("", self.draft.get(keys)))
            if mark != _mark(value):
                self.draft.put(keys, value)
                self._copied[keys] = _mark(value), before
        self.checked()

    def undo(self) -> None:
        self._put_back(list(self._copied))

    def save(self) -> None:
        if any(change.key.endswith(".apiKey") for change in self.draft.changes):
            disk.folder(self.draft.path.parent)
            self.draft.path.touch()
            self.draft.path.chmod(0o600)
        self.draft.save()
        rows = [[keys, *kept] for keys, kept in self._copied.items()]
        disk.write(self._receipt, json.dumps({"source": str(self._source), "keys": rows}).encode())

    def _put_back(self, paths: list[Keys]) -> None:
        for keys in reversed(paths):
            mark, before = self._copied.pop(keys)
            if _mark(self.draft.get(keys)) == mark:
                self.draft.put(keys, before)

    def _models(self, settings: dict[str, Any]) -> dict[Keys, Any]:
        """The models for deep recall, and their providers. One that oneira has stays as it is."""
        found: dict[Keys, Any] = {}
        primaries = {name: theirs.primary_model(settings, name) for name in theirs.agents(settings)}
        config = lookup(settings, *theirs.ACTIVE_MEMORY, "config") or {}
        for model in filter(
            None, [*primaries.values(), *map(config.get, ("model", "modelFallback"))]
        ):
            block = ("models", "providers", model.partition("/")[0])
            if not self.draft.get(block) or any(keys[:3] == block for keys in self._copied):
                for key in ("baseUrl", "api", "apiKey"):
                    found[*block, key] = lookup(settings, *block, key)
        blocks = [nest(keys, value) for keys, value in found.items()]
        known = self.checked(*blocks)
        for agent, model in primaries.items():
            if model:
                found["agents", "entries", agent, "model"] = model
                try:
                    endpoint(known, model)
                except ConfigError as error:
                    self.notes.append(f"Deep recall gives {agent} excerpts, no summary: {error}.")
        return found

    def checked(self, *blocks: Any) -> Settings:
        """The settings with the draft, and `blocks`, laid over them."""
        settings = reduce(merge, blocks, self.draft.settings)
        try:
            return SettingsFile(self._home, self._config, settings).current()
        except ConfigError as error:
            raise ConfigError(f"cannot copy the settings of {self._source}: {error}") from None


def _mark(value: Any) -> str:
    return digest(json.dumps(value, sort_keys=True))
