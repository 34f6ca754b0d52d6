"""Changes to a settings file, gathered so that they can be checked first and shown afterwards."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oneira.config.edit import with_item, with_key, without_item, without_key
from oneira.config.file import parse
from oneira.errors import ConfigError
from oneira.store import disk

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Change:
    """`None` stands for a key, or an item of a list, that is not there."""

    file: Path
    key: str
    before: Any
    after: Any


def lookup(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings


class Draft:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.changes: list[Change] = []
        data = path.read_bytes() if path.exists() else b""
        self.settings = parse(path, data)
        self._text = data.decode()

    def get(self, keys: Keys) -> Any:
        return lookup(self.settings, *keys)

    def put(self, keys: Keys, value: Any) -> None:
        """Set a key; with `None`, drop it and the blocks that it leaves empty."""
        if (before := self.get(keys)) != value:
            text = self._without(keys) if value is None else with_key(self._text, keys, value)
            self._change(keys, before, value, text)

    def add(self, keys: Keys, item: Any) -> None:
        if item not in self.items(keys):
            self._change(keys, None, item, with_item(self._text, keys, item))

    def discard(self, keys: Keys, item: Any) -> None:
        if (items := self.items(keys)) == [item]:
            self._change(keys, item, None, self._without(keys))
        elif item in items:
            self._change(keys, item, None, without_item(self._text, keys, items.index(item)))

    def items(self, keys: Keys) -> list[Any]:
        items = self.get(keys) or []
        if not isinstance(items, list):
            raise ConfigError(f"in {self.path}, {'.'.join(keys)} must be a list")
        return items

    def save(self) -> None:
        if self.changes:
            disk.write(self.path, self._text.encode())

    def _without(self, keys: Keys) -> str:
        while len(keys) > 1 and len(self.get(keys[:-1])) == 1:
            keys = keys[:-1]
        return without_key(self._text, keys)

    def _change(self, keys: Keys, before: Any, after: Any, text: str) -> None:
        for depth in range(1, len(keys)):
            if not isinstance(self.get(keys[:depth]), dict | None):
                raise ConfigError(f"in {self.path}, {'.'.join(keys[:depth])} must be in braces")
        self._text, self.settings = text, parse(self.path, text.encode())
        if keys[-1] == "apiKey":
            before, after = before and "(hidden)", after and "(hidden)"
        self.changes.append(Change(self.path, ".".join(keys), before, after))
