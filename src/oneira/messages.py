"""A chat message, where it came from, and the part of it that memory keeps."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

from oneira.errors import InputError, TooLargeError
from oneira.redaction import redact

Role = Literal["user", "assistant"]
Origin = Literal[
    "user",
    "headless",
    "heartbeat",
    "cron",
    "internal",
    "subagent",
    "inter-session",
    "child-completion",
]

MAX_TEXT_CHARS = 10_000_000
BLOCK_TAG = "oneira-memory"  # delimits the context that recall injects

_BLOCK = re.compile(
    rf"<({BLOCK_TAG}|active_memory_plugin)>(?:(?!<\1>).)*?</\1>",  # ours, and OpenClaw's
    re.DOTALL,
)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. `at` defaults to now, and a naive one is local time.

    A message whose `id` the conversation already has is not stored twice.
    """

    role: Role
    text: str
    at: datetime | None = None
    speaker: str | None = None
    id: str | None = None

    def __post_init__(self) -> None:
        if self.role not in get_args(Role):
            raise InputError(f"a message's role is 'user' or 'assistant', not {self.role!r}")
        check_text(self.text, "a message's text")
        if self.speaker is not None:
            check_text(self.speaker, "a message's speaker", limit=500)
        if self.at is not None and not (isinstance(self.at, datetime) and 1 < self.at.year < 9999):
            raise InputError(f"a message's time must be a real datetime, not {self.at!r}")


def check_text(text: object, what: str, limit: int = MAX_TEXT_CHARS) -> None:
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > limit:
        raise TooLargeError(f"{what} has {len(text):,} characters; the limit is {limit:,}")


def check_name(name: object, what: str) -> None:
    """Names are compared exactly, so one that cannot be stored as it is has to be refused."""
    check_text(name, what, limit=500)
    if not name or _UNSTORABLE.search(str(name)):
        raise InputError(f"{what} must be text, and not empty: got {name!r}")


def check_origin(origin: str) -> None:
    if origin not in get_args(Origin):
        raise InputError(f"unknown origin {origin!r}; use one of {', '.join(get_args(Origin))}")


def clean(text: str, *, keep_lines: bool = False) -> str:
    """What memory may keep of `text`: no secret, and no block that memory itself injected."""
    text = _BLOCK.sub(lambda block: "\n" * block[0].count("\n") if keep_lines else "", text)
    text = _UNSTORABLE.sub("\ufffd", text).replace("\r\n", "\n")
    text = redact(unicodedata.normalize("NFC", text))
    return text if keep_lines else text.strip()
