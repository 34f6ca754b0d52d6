"""What Open WebUI sends on the chat route that no person said."""

import re
from collections.abc import Sequence

from starlette.datastructures import Headers

PERSON = "X-OpenWebUI-User-Id"
SESSION = "X-OpenWebUI-Chat-Id"

_STOCK = "### Task:"  # how each of its own prompts starts
_QUERY = re.compile(r"\s*<user_query>.*?</user_query>", re.DOTALL)


def typed(text: str) -> str:
    """A user message, less the documents and web pages that were put in front of it."""
    if not text.startswith(_STOCK) or "<chat_history>" in text or "</context>" not in text:
        return text
    rest = text.rpartition("</context>")[2]
    query = _QUERY.match(rest)
    return rest[query.end() if query else 0 :].lstrip()


def is_unsaved(headers: Headers) -> bool:
    """Whether the chat is a temporary one or a channel's, whose ids are no plain UUID."""
    chat = headers.get(SESSION, "")
    return chat == "local" or ":" in chat


def is_own_request(headers: Headers, said: Sequence[str], stream: bool) -> bool:
    """Whether it asks for a title, tags or the like, by the form of its stock prompts."""
    if len(said) != 1 or not said[0].lstrip().startswith(_STOCK):
        return False
    return "<chat_history>" in said[0] or (PERSON in headers and not stream)
