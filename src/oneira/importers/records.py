"""JSON files as streams of records, of which only one is in memory at a time."""

import io
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any, NamedTuple

import ijson

from oneira.errors import InputError, TooLargeError

# Of one record: a conversation of an export, or a line.
MAX_CHARS = 64_000_000
MAX_VALUES = 2_000_000
MAX_DEPTH = 200

_CHUNK = 1 << 19
_TOO_LONG = f"it is over the limit of {MAX_CHARS:,} characters"
_TOO_MANY = f"it is over the limit of {MAX_VALUES:,} JSON values"
_TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH}"
_ESCAPE = re.compile(r"\\(?:(\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|u[dD][89a-fA-F]\w\w)")


class Record(NamedTuple):
    place: str
    value: Any  # an `InputError` where it could not be read


def records(stream: IO[bytes], name: str) -> Iterator[Record]:
    """The items of a JSON array, the lines of JSON Lines, or a lone object."""
    buffered = io.BufferedReader(stream)  # type: ignore[type-var]
    head = buffered.peek(64)
    encoding = json.detect_encoding(head)
    is_array = head.decode(encoding, "ignore").lstrip().startswith("[")
    text = io.TextIOWrapper(buffered, encoding)
    try:
        yield from (_items if is_array or name.lower().endswith(".json") else _lines)(text, name)
    except UnicodeError:
        raise InputError("it is not Unicode text: save it as UTF-8") from None


def parse(line: str | bytes) -> Any:
    """One JSON text, or the `InputError` that says what is wrong with it."""
    try:
        return json.loads(line)
    except RecursionError:
        return TooLargeError(_TOO_DEEP)
    except ValueError as error:
        return InputError(f"it is not JSON ({getattr(error, 'msg', error)})")


def _lines(text: IO[str], name: str) -> Iterator[Record]:
    for number, line in enumerate(iter(lambda: text.readline(MAX_CHARS + 1), ""), 1):
        place = f"{name}, line {number}"
        if len(line) > MAX_CHARS:
            raise TooLargeError(f"line {number}: {_TOO_LONG}")
        if len(line) > MAX_VALUES and sum(map(line.count, ",[{")) > MAX_VALUES:
            yield Record(place, TooLargeError(_TOO_MANY))
        elif line.strip():
            yield Record(place, parse(line))


class _Feed:
    """Text as ijson can take it, metered so that no endless string is buffered."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self.taken = 0

    def read(self, size: int) -> bytes:
        pieces: list[str] = []
        while not pieces or "\\" in pieces[-1][-12:]:  # never stop inside an escape
            pieces.append(self._text.read(4096 if pieces else size))
            self.taken += len(pieces[-1])
            if self.taken > MAX_CHARS:
                raise TooLargeError(_TOO_LONG)
        # Exports hold halves of emoji, where a text was cut. ijson stops at those.
        return _ESCAPE.sub(
            lambda found: found[0] if found[1] else "\ufffd", "".join(pieces)
        ).encode()


def _items(text: IO[str], name: str) -> Iterator[Record]:
    feed, number = _Feed(text), 1
    events = ijson.basic_parse(feed, buf_size=_CHUNK, multiple_values=True)
    in_array = False
    try:
        for event, value in events:
            if event == ("end_array" if in_array else "start_array"):
                in_array = not in_array
                continue
            item = _build(event, events) if event.startswith("start_") else value
            yield Record(f"{name}, item {number}", item)
            feed.taken, number = 0, number + 1
    except TooLargeError as error:
        raise TooLargeError(f"item {number}: {error}") from None
    except UnicodeError:
        raise
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        cause = str(error).partition("\n")[0]  # the rest quotes the file
        raise InputError(f"the JSON is cut short or broken at item {number} ({cause})") from None


def _build(start: str, events: Iterator[tuple[str, Any]]) -> Any:
    """As `ijson.items` would, but within the limits."""
    root: Any = {} if start == "start_map" else []
    parents, inner, key = list[Any](), root, ""
    for count, (event, value) in enumerate(events):
        if count > MAX_VALUES:
            raise TooLargeError(_TOO_MANY)
        if event == "map_key":
            key = value
            continue
        if event in ("end_map", "end_array"):
            if not parents:
                break
            inner = parents.pop()
            continue
        opens = event in ("start_map", "start_array")
        if opens:
            value = {} if event == "start_map" else []
        elif type(value) is Decimal:
            value = float(value)
        if type(inner) is dict:
            inner[key] = value
        else:
            inner.append(value)
        if opens:
            parents.append(inner)
            inner = value
            if len(parents) > MAX_DEPTH:
                raise TooLargeError(_TOO_DEEP)
    return root
