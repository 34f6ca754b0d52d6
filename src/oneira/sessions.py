"""What a session key says about a conversation."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Kind = Literal["private", "peer", "shared", "unknown"]
ChatType = Literal["direct", "group", "channel", "explicit"]

_THREAD = re.compile(r":(?:thread|topic):.+")
_RECALL_AGENT = re.compile(r":active-memory:[0-9a-f]+(?::|$)", re.IGNORECASE)
_CHANNEL = r"(?!(?:cron|hook|subagent):)[^:]+"
# The most guarded reading comes first, since ids may hold colons and so fit several.
_SHAPES: list[tuple[re.Pattern[str], Kind, ChatType]] = [
    (re.compile(rf"{_CHANNEL}:(?:group|room):(.+)"), "shared", "group"),
    (re.compile(rf"{_CHANNEL}:channel:(.+)"), "shared", "channel"),
    (re.compile(rf"(?:{_CHANNEL}:(?:[^:]+:)??)??(?:direct|dm):(.+)"), "peer", "direct"),
    (re.compile(r"(?:explicit|dashboard):.+"), "private", "explicit"),
    (re.compile(r"main"), "private", "direct"),
]


class Conversation(NamedTuple):
    key: str
    kind: Kind
    type: ChatType | None = None
    chat_id: str | None = None  # of the peer, group or channel, in lower case


def parent(key: str) -> str:
    """The conversation that `key` is a thread of, or else `key` itself."""
    return _THREAD.sub("", key)


@lru_cache(maxsize=100_000)
def conversation(key: str, agent: str, *, groups_share_main: bool = False) -> Conversation:
    """Read `key` as `agent` sees it. Whatever is not understood is `unknown`."""
    unknown = Conversation(key, "unknown")
    if _RECALL_AGENT.search(key):
        return unknown
    prefix = f"agent:{agent}:"
    if not key.startswith(prefix):
        name = parent(key)
        machine = name == "global" or key.startswith(("agent:", "cron:", "hook:"))
        named = name.strip() and ":" not in name and not machine
        return Conversation(key, "private", "explicit") if named else unknown
    whole = key.removeprefix(prefix)
    rest = parent(whole)
    if rest == "main" and groups_share_main:
        return unknown
    for shape, kind, chat_type in _SHAPES:
        if match := shape.fullmatch(rest) or shape.fullmatch(whole):
            return Conversation(key, kind, chat_type, match[1].lower() if shape.groups else None)
    return unknown
