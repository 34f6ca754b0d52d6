"""Changes one key in JSON5 text, and leaves every other character as it is.

Decode the file as plain UTF-8, with no newline translation: its BOM and line endings then survive.
What is added is strict JSON, so a file that was JSON stays JSON.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import json5

from oneira.config.file import nest
from oneira.errors import ConfigError

_TOKEN = re.compile(
    r"""//[^\r\n\u2028\u2029]*|/\*.*?\*/
    |(?P<code>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][{}:,]|[^][{}:,/"'\s\ufeff]+)""",
    re.DOTALL | re.VERBOSE,
)


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int
    comma: int | None


def with_key(text: str, keys: Sequence[str], value: Any) -> str:
    """`text` with `value` at the path `keys`. Blocks that are missing on the way are made."""
    newline = "\r\n" if "\r\n" in text else "\n"
    opening = _root(text)
    if opening is None:
        gap = newline if text.strip("\ufeff") and not text.endswith("\n") else ""
        return f"{text}{gap}{_dump(nest(keys, value), '  ', newline)}{newline}"
    for depth, key in enumerate(keys, 1):
        members, closing = _members(text, opening)
        member = next((member for member in reversed(members) if member.key == key), None)
        inner = nest(keys[depth:], value)
        if member is None:
            return _appended(text, opening, members, closing, key, inner, newline)
        if depth == len(keys) or text[member.value] != "{":
            return f"{text[: member.value]}{_dump(inner)}{text[member.end :]}"
        opening = member.value
    return text


def without_key(text: str, keys: Sequence[str]) -> str:
    """`text` with nothing at the path `keys`."""
    opening = _root(text)
    for depth, key in enumerate(keys, 1):
        if opening is None or text[opening] != "{":
            break
        members, _ = _members(text, opening)
        member = next((member for member in reversed(members) if member.key == key), None)
        if member and depth == len(keys):  # again, since JSON5 lets a key stand twice
            return without_key(_removed(text, opening, members, member), keys)
        opening = member.value if member else None
    return text


def _root(text: str) -> int | None:
    """Where the outermost object opens; `None` in a text of nothing but comments."""
    first = next((token for token in _TOKEN.finditer(text) if token["code"]), None)
    if first is None:
        return None
    try:
        json5.loads(text.lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"not valid JSON5: {str(error).replace('<string>:', 'line ')}") from None
    if first[0] != "{":
        raise ConfigError("settings must be one object, in braces")
    return first.start()


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object at `opening`, and where it closes."""
    members, depth = [], 0
    held: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text, opening + 1):
        code = token["code"]
        if depth == 0 and code in (",", "}"):
            if held:
                (key,) = json5.loads(f"{{{held[0][0]}:0}}")
                comma = token.start() if code == "," else None
                members.append(
                    _Member(key, held[0].start(), held[2].start(), held[-1].end(), comma)
                )
            if code == "}":
                break
            held = []
        elif code:
            depth += (code in ("{", "[")) - (code in ("}", "]"))
            held.append(token)
    return members, token.start()


def _appended(
    text: str,
    opening: int,
    members: list[_Member],
    closing: int,
    key: str,
    value: Any,
    newline: str,
) -> str:
    last = members[-1] if members else None
    end = len(text[:closing].rstrip())
    if "\n" in text[end:closing] or (last is None and end == opening + 1):
        outer = _indent(text, opening)
        inner = (_indent(text, last.start) if last else "").removeprefix(outer)
        step = inner or "  "
        lead = f"{newline}{outer}{step}"
        new = f"{lead}{_dump(key)}: {_dump(value, step, lead)}"
        tail = "" if "\n" in text[end:closing] else f"{newline}{outer}"
    else:
        new, tail = f" {_dump(key)}: {_dump(value)}", ""
    if last and last.comma is None:
        return f"{text[: last.end]},{text[last.end : end]}{new}{tail}{text[end:]}"
    return f"{text[:end]}{new}{',' if last else ''}{tail}{text[end:]}"


def _removed(text: str, opening: int, members: list[_Member], gone: _Member) -> str:
    start = len(text[: gone.start].rstrip(" \t"))
    if gone.comma is None:
        rest = text[gone.end :]
    else:
        rest = text[gone.end : gone.comma] + text[gone.comma + 1 :]
    head = text[:start]
    if head.endswith("\n"):
        emptied = re.match(r"[ \t]*\r?\n", rest)
        rest = rest[emptied.end() :] if emptied else text[start : gone.start] + rest.lstrip(" \t")
    if gone.comma is None and len(members) > 1 and (comma := members[-2].comma):
        head = head[:comma] + head[comma + 1 :]
    if len(head.rstrip()) == opening + 1 and rest.lstrip().startswith("}"):
        return head.rstrip() + rest.lstrip()
    return head + rest


def _indent(text: str, place: int) -> str:
    line = text[text.rfind("\n", 0, place) + 1 : place]
    return line.removesuffix(line.lstrip(" \t"))


def _dump(value: Any, step: str | None = None, newline: str = "\n") -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", newline)
