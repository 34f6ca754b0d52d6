"""Changes to a settings file, gathered so that they can be checked first and shown afterwards."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oneira.config.edit import with_key, without_key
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
            self._note(keys, before, value)
            self._write(keys, value)

    def add(self, keys: Keys, item: Any) -> None:
        if item not in (items := self.items(keys)):
            self._note(keys, None, item)
            self._write(keys, [*items, item])

    def discard(self, keys: Keys, item: Any) -> None:
        if item in (items := self.items(keys)):
            self._note(keys, item, None)
            self._write(keys, [other for other in items if other != item] or None)

    def items(self, keys: Keys) -> list[Any]:
        items = self.get(keys) or []
        if not isinstance(items, list):
            raise ConfigError(f"in {self.path}, {'.'.join(keys)} must be a list")
        return items

    def save(self) -> None:
        if self.changes:
            disk.write(self.path, self._text.encode())

    def _write(self, keys: Keys, value: Any) -> None:
        for depth in range(1, len(keys)):
            if not isinstance(self.get(keys[:depth]), dict | None):
                raise ConfigError(f"in {self.path}, {'.'.join(keys[:depth])} must be in braces")
        if value is None:
            while len(keys) > 1 and len(self.get(keys[:-1])) == 1:
                keys = keys[:-1]
            self._text = without_key(self._text, keys)
        else:
            self._text = with_key(self._text, keys, value)
        self.settings = parse(self.path, self._text.encode())

    def _note(self, keys: Keys, before: Any, after: Any) -> None:
        if keys[-1] == "apiKey":
            before, after = before and "(hidden)", after and "(hidden)"
        self.changes.append(Change(self.path, ".".join(keys), before, after))
