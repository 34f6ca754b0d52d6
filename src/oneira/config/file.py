"""The settings in force: files, a program's overlay and a space's own choices, kept fresh."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any

import json5
from pydantic import ValidationError

from oneira.config.schema import Settings, merge
from oneira.errors import ConfigError
from oneira.redaction import redact

log = logging.getLogger("oneira")

MAX_BYTES = 1_000_000
MAX_INCLUDE_DEPTH = 10  # OpenClaw's own

Layers = tuple[tuple[Path, bytes], ...]
_last_good: dict[object, Layers] = {}


def nest(keys: Sequence[str], value: Any) -> Any:
    return reduce(lambda inner, key: {key: inner}, reversed(keys), value)


class SettingsFile:
    """`<home>/oneira.json`, or the file that `path` or `$ONEIRA_CONFIG` names.

    An `openclaw.json` is only read: the home's own file is laid over it, and takes the edits.
    """

    def __init__(
        self, home: Path, path: str | Path | None = None, overlay: Mapping[str, Any] | None = None
    ) -> None:
        self._home = home
        chosen = path or os.environ.get("ONEIRA_CONFIG")
        self._named = Path(chosen).expanduser().absolute() if chosen else None
        self._paths = [self._named] if self._named else []
        if self._named is None or self._named.name.lower() == "openclaw.json":
            self._paths.append(home / "oneira.json")
        if not isinstance(overlay, Mapping | None):
            raise ConfigError(f"config must be a dict of settings, not {type(overlay).__name__}")
        self._overlay = json.dumps(dict(overlay or {}), default=str)
        self.problem: str | None = None
        """Why the files cannot be used as they now stand."""
        self._key = (*self._paths, self._overlay)
        self.current()

    @property
    def path(self) -> Path:
        """The file that takes edits."""
        return self._paths[-1]

    def for_others(self) -> SettingsFile:
        """With only that part of the overlay which says where and how memory is stored."""
        overlay = json.loads(self._overlay)
        shared = {key: overlay[key] for key in overlay if key.lower() in ("oneira", "models")}
        return SettingsFile(self._home, self._named, shared)

    def current(self, choices: str = "{}") -> Settings:
        """The last good settings, with a space's own `choices` (JSON) laid over them."""
        try:
            layers = self._read()
            settings = self._validate(layers, choices)
        except ConfigError as error:
            if self._key not in _last_good:
                raise  # the defaults could share what the broken file keeps apart
            if self.problem != str(error):
                log.warning("%s; the last good settings stay in force", error)
            self.problem = str(error)
            return self._validate(_last_good[self._key], choices)
        _last_good[self._key], self.problem = layers, None
        return settings

    def _read(self) -> Layers:
        layers = []
        for path in self._paths:
            try:
                if path == self._named or path.exists():
                    with path.open("rb") as file:
                        data = file.read(MAX_BYTES + 1)
                    if b"$include" in data:
                        data = json.dumps(included(_parsed(path, data), path)).encode()
                    layers.append((path, data))
            except OSError as error:
                raise ConfigError(f"cannot read {error.filename}: {error.strerror}") from None
        return tuple(layers)

    def _validate(self, layers: Layers, choices: str) -> Settings:
        result = _settings(layers, self._overlay, choices)
        if isinstance(result, str):
            raise ConfigError(result)
        return result


@lru_cache(maxsize=64)
def _settings(layers: Layers, *overlays: str) -> Settings | str:
    """The settings, or what is wrong with them: a broken file, too, is parsed only once."""
    try:
        parts = [parse(path, data) for path, data in layers] + [json.loads(o) for o in overlays]
        return Settings.model_validate(reduce(merge, parts))
    except ConfigError as error:
        return str(error)
    except ValidationError as error:
        places = [str(path) for path, _ in layers] + ["the program's config"] * (
            overlays[0] != "{}"
        )
        where = " or ".join(places) or "the settings"
        faults = (
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
            for fault in error.errors()
        )
        return redact(f"in {where}, {'; '.join(faults).lstrip(': ')}")


def parse(path: Path, data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        # In a list, so that a file of nothing but comments is an empty one.
        values = json5.loads(f"[{data.decode('utf-8-sig')}\n]")
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        reason = str(error).replace("<string>:", "line ")
        raise ConfigError(f"{path} is not valid JSON5: {reason}") from None
    match values:
        case []:
            return {}
        case [dict() as settings]:
            return settings
    raise ConfigError(f"{path} must hold one object, in braces")


_parsed = lru_cache(maxsize=64)(parse)  # for readers that change nothing in the result


def included(value: Any, path: Path, depth: int = 0) -> Any:
    """`value`, from the file at `path`, with the files that its `$include`s name in their place."""
    if depth > MAX_INCLUDE_DEPTH:
        raise ConfigError(f"{path} includes itself, or is included too deeply")
    if isinstance(value, list):
        return [included(item, path, depth) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: included(inner, path, depth) for key, inner in value.items() if inner is not None}
    names = own.pop("$include", [])
    files = [path.parent / str(name) for name in (names if isinstance(names, list) else [names])]
    parts = [included(_parsed(file, file.read_bytes()), file, depth + 1) for file in files]
    return reduce(_joined, [*parts, own])


def _joined(base: Any, overlay: Any) -> Any:
    """Unlike oneira's own layers, included lists add up: none of their bindings may be lost."""
    if isinstance(base, list) and isinstance(overlay, list):
        return base + overlay
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: _joined(base.get(key), value) for key, value in overlay.items()}
