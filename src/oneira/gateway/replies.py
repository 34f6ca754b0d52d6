"""A chat completion on its way back: read for memory, and changed only to show a notice."""

import json
import secrets
import time
from collections.abc import Callable, Iterable
from typing import Any

from starlette.responses import Response

from oneira.gateway.turn import text_of


def encode(value: object) -> bytes:
    # Half of a surrogate pair goes on as the escape that it came as.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


def event(value: object) -> bytes:
    return b"data: " + encode(value) + b"\n\n"


def own_reply(text: str, model: object, stream: bool) -> Response:
    """A completion that no model wrote."""
    head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model}
    said = {"role": "assistant", "content": text}
    if not stream:
        choice = {"index": 0, "message": said, "finish_reason": "stop"}
        usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
        body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
        return Response(encode(body), media_type="application/json")
    steps: list[dict[str, Any]] = [
        {"index": 0, "delta": said, "finish_reason": None},
        {"index": 0, "delta": {}, "finish_reason": "stop"},
    ]
    events = (event(head | {"object": "chat.completion.chunk", "choices": [s]}) for s in steps)
    return Response(b"".join(events) + b"data: [DONE]\n\n", media_type="text/event-stream")


class Reply:
    """Follows the first choice. `keep` is given the whole text of a reply that calls no tool."""

    def __init__(self, keep: Callable[[str], None], notice: str) -> None:
        self._keep = keep
        self._notice = notice
        self._parts: list[str] = []
        self._calls_tools = False
        self._ended = False
        self._failed = False
        self._kept = False

    @property
    def is_due(self) -> bool:
        return self._ended and not (self._calls_tools or self._failed or self._kept)

    def keep(self) -> None:
        self._kept = True
        self._keep("".join(self._parts))

    def read_lines(self, lines: Iterable[bytes]) -> bytes:
        """Take in whole lines of an event stream, and return what the client is to get."""
        passed = []
        for line in lines:
            data = line.removeprefix(b"data:").strip() if line.startswith(b"data:") else b""
            self._ended |= data == b"[DONE]"
            passed.append(line.replace(data, self.read(data), 1) if data else line)
        return b"".join(passed)

    def read(self, data: bytes) -> bytes:
        """The same for one chunk, or a whole completion."""
        try:
            value = json.loads(data)
            self._failed |= bool(value.get("error"))
            choice = next(c for c in value["choices"] if c.get("index", 0) == 0)
            is_whole = "delta" not in choice and "message" in choice
            said = choice["message"] if is_whole else choice.get("delta") or {}
            self._parts.append(text := text_of(said))
            self._calls_tools |= bool(said.get("tool_calls") or said.get("function_call"))
        except ValueError, LookupError, TypeError, AttributeError, StopIteration:
            return data  # usage, an error, or a shape that only the client need understand
        if self._ended or not (is_whole or choice.get("finish_reason")):
            return data
        self._ended = True
        if self._calls_tools or not self._notice:
            return data
        choice["message" if is_whole else "delta"] = said | {"content": f"{text}\n\n{self._notice}"}
        return encode(value)
