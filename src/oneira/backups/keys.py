"""A snapshot holds no secret, so a restore has to keep those that the live files hold."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oneira.config.edit import with_key, without_key
from oneira.config.file import parse
from oneira.redaction import REDACTED, redact

# In the settings, a secret is also known by its key, whatever its shape.
_SECRET_KEY = r"(?i:\w*(?:api[-_]?key|token|password|secret|authorization))"
_SECRET_SETTING = re.compile(
    rf"""(\b{_SECRET_KEY}["']?\s*:\s*)(?!.\$\{{\w+\}}["'])(?:(["'])(?:\\.|(?!\2).)+\2|\d+)"""
)
_WORD = re.compile(r"[\w-]+")
_PROVIDERS = ("models", "providers")

Keys = tuple[str, ...]


def hidden(data: bytes) -> bytes:
    """A workspace file without its secrets, and otherwise byte for byte."""
    return _bytes(redact(_text(data)))


def hidden_settings(data: bytes) -> bytes:
    return _bytes(_SECRET_SETTING.sub(rf'\1"{REDACTED}"', redact(_text(data))))


def revealed(saved: bytes | None, live: bytes | None) -> bytes | None:
    """`saved`, with each line of `live` that holds a secret: in its place, or else at the end."""
    secrets = list(_secret_lines(_text(live or b"")))
    if not secrets:
        return saved
    text = f"\n{_text(saved or b'')}\n"
    for lines, shown in secrets:
        if f"\n{shown}\n" in text:
            text = text.replace(f"\n{shown}\n", f"\n{lines}\n", 1)
        else:
            text = text[:-1].removesuffix("\n") + f"\n{lines}\n\n"
    return _bytes(text[1:-1])


def restored_settings(path: Path, saved: bytes, live: bytes) -> bytes:
    """`saved`, but with the live secrets, and with the data still where it is now."""
    if saved == hidden_settings(live):
        return live
    old, now = parse(path, saved), parse(path, live)
    shown = dict(_leaves(parse(path, hidden_settings(live))))
    text = _text(saved)
    kept = {keys: v for keys, v in _leaves(now) if _is_place(keys) or v != shown.get(keys)}
    for keys, value in _leaves(old):
        if keys not in kept and (_is_place(keys) or REDACTED in str(value)):
            text = without_key(text, keys)
    for keys, value in kept.items():
        text = with_key(text, keys, value)
    for name in {keys[2] for keys in kept if keys[:2] == _PROVIDERS and len(keys) > 3}:
        # A key stays with its provider's address, or it could be sent to another host.
        provider = now["models"]["providers"][name]
        if parse(path, _bytes(text))["models"]["providers"][name] != provider:
            text = with_key(text, (*_PROVIDERS, name), provider)
    for line in _text(live).splitlines():  # what is still missing stood in a comment
        if any(secret not in text for secret in _secrets(line)):
            text = f"{text.rstrip()}\n// {line.strip().removeprefix('//').strip()}\n"
    return _bytes(text)


def _secrets(line: str) -> set[str]:
    """The words of a line of the settings that a snapshot leaves out."""
    return set(_WORD.findall(line)) - set(_WORD.findall(_text(hidden_settings(_bytes(line)))))


def _is_place(keys: Keys) -> bool:
    return keys == ("oneira", "database") or (keys[0], keys[-1]) == ("agents", "workspace")


def _leaves(block: Mapping[str, Any], above: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    for key, value in block.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*above, key))
        else:
            yield (*above, key), value


def _secret_lines(text: str) -> Iterator[tuple[str, str]]:
    """Each line with a secret (or run of lines, for a PEM block), as it is and as redacted."""
    lines, shown = text.split("\n"), redact(text).split("\n")
    spans: list[slice] = []
    for number, (line, safe) in enumerate(zip(lines, shown, strict=True)):
        if line != safe:
            start = number if REDACTED in safe else spans.pop().start
            spans.append(slice(start, number + 1))
    return (("\n".join(lines[span]), "\n".join(shown[span])) for span in spans)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
