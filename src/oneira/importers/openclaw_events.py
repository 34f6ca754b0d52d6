"""What people and the assistant said, among the events of an OpenClaw transcript."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from oneira.importers import shapes
from oneira.importers.report import Report
from oneira.importers.shapes import Content, Said, Sayings, Time, shaped, text_of
from oneira.messages import Message

# Older versions mark machine turns, and the context around a message, in the text alone.
_WAKES = (
    *("[OpenClaw ", "[cron:", "[Inter-session message]", "[Subagent ", "Exec finished"),
    *("Read HEARTBEAT.md", "Follow the heartbeat monitor", "Pre-compaction memory flush"),
    "A new session was started via /new or /reset",
)
_ADDED = re.compile(
    r"<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>.*?(?:<<<END_OPENCLAW_INTERNAL_CONTEXT>>>|\Z)"
    r"|^Context: ⟦openclaw:ctx⟧$.*"
    r"|^[^\n]{1,200}(?:⟦openclaw:ctx⟧|\(untrusted[^\n]{0,40}\):)\n"
    r"(?:```json\n.*?(?:\n```|\Z)|.*?(?:\n\n|\Z))"
    r"|^System(?: \(untrusted\))?: \[[^\n]*"
    r"|^Context:\n(?=<active_memory_plugin>)",
    re.DOTALL | re.MULTILINE,
)
_PREFIX = re.compile(r"\A(?:\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^]\n]*\]|\[\[reply_to[^]\n]*\]\])\s*")
_COMMAND = re.compile(r"/([a-z][\w-]*)(?:@\w+)?(?:\s+(\S+)|\s*\Z)", re.IGNORECASE)


def _inside(*keys: str) -> AliasPath:
    return AliasPath("message", *keys)


class _Event(BaseModel):
    role: str = Field(validation_alias=_inside("role"))
    content: Content = Field(None, validation_alias=_inside("content"))
    at: Time = Field(validation_alias=AliasChoices(_inside("timestamp"), "timestamp"))
    provenance: str = Field("external_user", validation_alias=_inside("provenance", "kind"))
    provider: str | None = Field(None, validation_alias=_inside("provider"))
    speaker: str | None = Field(None, validation_alias=_inside("__openclaw", "senderName"))


@dataclass
class Reader:
    """Reads one conversation's events, in order."""

    session: str
    agent: str
    _skipping: str | None = None  # why this turn is left out, its replies included
    _incognito: bool = False

    def read(self, value: Any, report: Report) -> Sayings:
        if not (isinstance(value, dict) and value.get("type") == "message"):
            return
        event = shaped(_Event, value)
        if event.role not in ("user", "assistant"):
            report.leave_out(shapes.TOOLS)
            return
        text = text_of(event.content, report)
        if event.role == "user":
            typed = _PREFIX.sub("", _ADDED.sub("", text).strip())
            is_added = bool(text and not typed)
            self._begin_turn(typed, is_added or event.provenance != "external_user")
            text = typed
        if reason := shapes.INCOGNITO if self._incognito else self._skipping:
            report.leave_out(reason)
        elif event.provider == "openclaw" or text in ("NO_REPLY", "HEARTBEAT_OK"):
            report.leave_out(shapes.SYSTEM)
        else:
            name = f"{event.role}:{round(event.at.timestamp() * 1000)}"  # as the plugin names it
            message = Message(
                "user" if event.role == "user" else "assistant",
                _PREFIX.sub("", text),
                event.at,
                event.speaker,
                name,
            )
            yield Said(self.session, message, self.agent, maybe_live=True)

    def _begin_turn(self, text: str, by_machine: bool) -> None:
        self._skipping = None
        if by_machine or text.startswith(_WAKES):
            self._skipping = shapes.MACHINE
        elif command := _COMMAND.match(text.lower()):
            self._skipping = shapes.COMMANDS
            if command[1] == "incognito" and command[2] in ("on", "off"):
                self._incognito = command[2] == "on"
