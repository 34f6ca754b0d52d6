"""What a chat completion request says: which conversation, and which turn of it."""

import re
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from starlette.datastructures import Headers

from oneira.errors import InputError
from oneira.gateway import open_webui
from oneira.gateway.access import PLACEHOLDER, header
from oneira.messages import Message, check_origin
from oneira.store.database import digest

_INCOGNITO = re.compile(r"\s*/incognito\s+(on|off)\s*", re.IGNORECASE)


def text_of(message: dict[str, Any]) -> str:
    """The words of a message, without its images and files."""
    match message.get("content"):
        case str() as text:
            return text
        case list() as parts:
            texts = (part.get("text") for part in parts if isinstance(part, dict))
            return "\n".join(text for text in texts if isinstance(text, str))
    return ""


@dataclass(frozen=True)
class Turn:
    body: dict[str, Any]
    headers: Headers
    names_itself: bool  # under /chat/v1, where a conversation needs no header

    def __post_init__(self) -> None:
        messages = self.body.get("messages")
        if not (isinstance(messages, list) and all(isinstance(m, dict) for m in messages)):
            raise InputError("messages must be a list of objects")
        check_origin(self.origin)

    @cached_property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body["messages"])

    @cached_property
    def _said(self) -> dict[int, str]:
        """The user's words, by their place. A tool's pictures come as a user message too."""
        said, previous = {}, None
        for place, message in enumerate(self.messages):
            if message.get("role") == "user" and (text_of(message) or previous != "tool"):
                said[place] = open_webui.typed(text_of(message))
            previous = message.get("role")
        return said

    @property
    def _place(self) -> int:
        return max(self._said)

    @property
    def text(self) -> str:
        return self._said[self._place]

    @cached_property
    def id(self) -> str:
        """The same for every tool step, retry and regenerated reply of this turn.

        The reply before it tells one "yes" from the next, when a client sends no more than that.
        With nothing before it, only the hour does.
        """
        before = self.messages[: self._place][-1:]
        answered = [text_of(message) for message in before if message.get("role") == "assistant"]
        hour = time.time() // 3600 if len(self._said) == 1 and not answered else 0
        return digest(*self._said.values(), *answered, hour)

    @property
    def is_later_step(self) -> bool:
        return any(m.get("role") in ("assistant", "tool") for m in self.messages[self._place :])

    @property
    def history(self) -> list[Message]:
        return [
            Message(message["role"], text)
            for message in self.messages[: self._place]
            if message.get("role") in ("user", "assistant") and (text := text_of(message))
        ]

    @property
    def origin(self) -> str:
        return header(self.headers, "X-Oneira-Origin") or "user"

    @cached_property
    def session(self) -> str | None:
        for name in ("X-Oneira-Session", open_webui.SESSION):
            if (value := header(self.headers, name)) and not PLACEHOLDER.fullmatch(value):
                return value
        if self.names_itself and self._said:
            first = min(self._said)
            return (
                f"chat-{digest(self._said[first].strip() or self.messages[first].get('content'))}"
            )
        return None

    @property
    def is_conversation(self) -> bool:
        """Whether a person is speaking. A chat client also asks for titles, tags and the like."""
        task = header(self.headers, "X-Oneira-Task")
        if not self._said or self.origin != "user" or (task and not PLACEHOLDER.fullmatch(task)):
            return False
        said, stream = list(self._said.values()), bool(self.body.get("stream"))
        is_own = open_webui.is_own_request(self.headers, said, stream)
        return not (is_own or open_webui.is_unsaved(self.headers))

    @property
    def is_incognito(self) -> bool:
        """By its own history: a name made from the first message changes when a client trims it."""
        found = [match[1] for text in self._said.values() if (match := _INCOGNITO.fullmatch(text))]
        return self.names_itself and bool(found) and found[-1].lower() == "on"

    def with_context(self, context: str) -> dict[str, Any]:
        """The body with `context` after the last user message. All before it can stay cached."""
        if not context:
            return self.body
        messages = list(self.messages)
        content = messages[self._place].get("content")
        if isinstance(content, list):
            content = [*content, {"type": "text", "text": context}]
        else:
            content = f"{content}\n\n{context}"
        messages[self._place] = messages[self._place] | {"content": content}
        return self.body | {"messages": messages}
