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
                        layers.append((path, file.read(MAX_BYTES + 1)))
            except OSError as error:
                raise ConfigError(f"cannot read {path}: {error.strerror}") from None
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
        where = " and ".join(str(path) for path, _ in layers) or "the settings"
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
