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
_BREAK = re.compile(r"\r\n|[\r\n\u2028\u2029]")


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int
    comma: int | None


def with_key(text: str, keys: Sequence[str], value: Any) -> str:
    """`text` with `value` at the path `keys`. Blocks that are missing on the way are made."""
    opening = _root(text)
    if opening is None:
        newline = _newline(text)
        gap = newline if text.strip("\ufeff") and not text.endswith("\n") else ""
        return f"{text}{gap}{_dump(nest(keys, value), '  ', newline)}{newline}"
    for depth, key in enumerate(keys, 1):
        member, inner = _member(text, opening, key), nest(keys[depth:], value)
        if member is None:
            return _appended(text, opening, f"{_dump(key)}: ", inner)
        if depth == len(keys) or text[member.value] != "{":
            return f"{text[: member.value]}{_dump(inner)}{text[member.end :]}"
        opening = member.value
    return text


def without_key(text: str, keys: Sequence[str]) -> str:
    """`text` with nothing at the path `keys`."""
    opening = _place(text, keys[:-1])
    if opening is None or not (member := _member(text, opening, keys[-1])):
        return text
    return without_key(_removed(text, opening, member), keys)  # JSON5 lets a key stand twice


def with_item(text: str, keys: Sequence[str], item: Any) -> str:
    """`text` with `item` at the end of the list at the path `keys`."""
    opening = _place(text, keys)
    if opening is None or text[opening] != "[":
        return with_key(text, keys, [item])
    return _appended(text, opening, "", item)


def without_item(text: str, keys: Sequence[str], index: int) -> str:
    """`text` without that item of the list at the path `keys`."""
    opening = _place(text, keys)
    return text if opening is None else _removed(text, opening, _members(text, opening)[0][index])


def _place(text: str, keys: Sequence[str]) -> int | None:
    """Where the value at the path `keys` starts."""
    place = _root(text)
    for key in keys:
        member = None if place is None else _member(text, place, key)
        place = member.value if member else None
    return place


def _member(text: str, opening: int, key: str) -> _Member | None:
    members = _members(text, opening)[0] if text[opening] == "{" else []
    return next((member for member in reversed(members) if member.key == key), None)


def _root(text: str) -> int | None:
    """Where the outermost object opens; `None` in a text of nothing but comments."""
    first = next((token for token in _TOKEN.finditer(text) if token["code"]), None)
    try:
        json5.loads(text.lstrip("\ufeff") + ("" if first else "\n{}"))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"not valid JSON5: {str(error).replace('<string>:', 'line ')}") from None
    if first and first[0] != "{":
        raise ConfigError("settings must be one object, in braces")
    return first.start() if first else None


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """The members of the object or list at `opening`, and where it closes."""
    members, depth = [], 0
    held: list[re.Match[str]] = []
    for token in _TOKEN.finditer(text, opening + 1):
        code = token["code"]
        if depth == 0 and code in (",", "}", "]"):
            if held:
                has_key = text[opening] == "{"
                (key,) = json5.loads(f"{{{held[0][0]}:0}}") if has_key else [""]
                value = held[2 if has_key else 0].start()
                comma = token.start() if code == "," else None
                members.append(_Member(key, held[0].start(), value, held[-1].end(), comma))
            if code != ",":
                break
            held = []
        elif code:
            depth += (code in ("{", "[")) - (code in ("}", "]"))
            held.append(token)
    return members, token.start()


def _appended(text: str, opening: int, label: str, value: Any) -> str:
    (members, closing), newline = _members(text, opening), _newline(text)
    last = members[-1] if members else None
    end = len(text[:closing].rstrip())
    closes_below = bool(_BREAK.search(text, end, closing))  # the last line may be a comment
    if closes_below or (last is None and end == opening + 1):
        outer = _indent(text, opening)
        inner = (_indent(text, last.start) if last else "").removeprefix(outer)
        step = inner or "  "
        lead = f"{newline}{outer}{step}"
        new = f"{lead}{label}{_dump(value, step, lead)}"
        tail = "" if closes_below else f"{newline}{outer}"
    else:
        new, tail = f" {label}{_dump(value)}", ""
    if last and last.comma is None:
        return f"{text[: last.end]},{text[last.end : end]}{new}{tail}{text[end:]}"
    return f"{text[:end]}{new}{',' if last else ''}{tail}{text[end:]}"


def _removed(text: str, opening: int, gone: _Member) -> str:
    members, _ = _members(text, opening)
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
    if len(head.rstrip()) == opening + 1 and rest.lstrip().startswith(("}", "]")):
        return head.rstrip() + rest.lstrip()
    return head + rest


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent(text: str, place: int) -> str:
    line = text[text.rfind("\n", 0, place) + 1 : place]
    return line.removesuffix(line.lstrip(" \t"))


def _dump(value: Any, step: str | None = None, newline: str = "\n") -> str:
    return json.dumps(value, indent=step, ensure_ascii=False).replace("\n", newline)
