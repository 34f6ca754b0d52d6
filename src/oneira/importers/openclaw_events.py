"""What people and the assistant said, among the events of an OpenClaw transcript."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from oneira.errors import InputError
from oneira.importers import shapes
from oneira.importers.records import Record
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
    r"|^\[(?:media attached\b[^\n]*|User sent media without caption)\]$"
    r"|^System(?: \(untrusted\))?: \[[^\n]*"
    r"|^Context:\n(?=<active_memory_plugin>)",
    re.DOTALL | re.MULTILINE,
)
_PREFIX = re.compile(r"\A(?:\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^]\n]*\]|\[\[reply_to[^]\n]*\]\])\s*")
_COMMAND = re.compile(r"/([a-z][\w-]*)(?:@\w+)?(?:\s+(\S+)|\s*\Z)", re.IGNORECASE)
_ANSWERED_BY = "answeredBy"


def _inside(*keys: str) -> AliasPath:
    return AliasPath("message", *keys)


class _Event(BaseModel):
    role: str = Field(validation_alias=_inside("role"))
    content: Content = Field(None, validation_alias=_inside("content"))
    at: Time = Field(validation_alias=AliasChoices(_inside("timestamp"), "timestamp"))
    provenance: str = Field("external_user", validation_alias=_inside("provenance", "kind"))
    run: str | None = Field(None, alias=_ANSWERED_BY)
    provider: str | None = Field(None, validation_alias=_inside("provider"))
    speaker: str | None = Field(None, validation_alias=_inside("__openclaw", "senderName"))


def with_run_ids(events: Iterable[Record]) -> Iterator[Record]:
    """The messages among `events`. A user's is given the id of the run that answered it."""
    messages = (
        event
        for event in events
        if isinstance(event.value, InputError)
        or (isinstance(event.value, dict) and event.value.get("type") == "message")
    )
    run = None
    for event, following in pairwise(chain(messages, [Record("", None)])):
        with suppress(KeyError, TypeError):
            reply = following.value["message"]
            if (event.value["message"]["role"], reply["role"]) == ("user", "assistant"):
                earlier, run = run, reply["__openclaw"]["runId"]
                event.value[_ANSWERED_BY] = None if run == earlier else run  # it joined that run
        yield event


@dataclass
class Reader:
    """Reads one conversation's events, in order."""

    session: str
    agent: str
    _skipping: str | None = None  # why this turn is left out, its replies included
    _incognito: bool = False

    def read(self, value: Any, report: Report) -> Sayings:
        event = shaped(_Event, value)
        if event.role not in ("user", "assistant"):
            report.leave_out(shapes.TOOLS)
            return
        text = text_of(event.content, report)
        if event.role == "user":
            typed = _PREFIX.sub("", _ADDED.sub("", text).strip())
            is_added = not typed and text.startswith(("System", "<<<"))
            self._begin_turn(typed, is_added or event.provenance != "external_user")
            text = typed
        if reason := shapes.INCOGNITO if self._incognito else self._skipping:
            report.leave_out(reason)
        elif event.provider == "openclaw" or text in ("NO_REPLY", "HEARTBEAT_OK"):
            report.leave_out(shapes.SYSTEM)
        else:
            # The plugin's ids, so that what it recorded and was forgotten stays forgotten.
            name = f"{event.role}:{event.run or round(event.at.timestamp() * 1000)}"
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
