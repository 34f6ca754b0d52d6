"""Claude Code's transcripts: a file a conversation, a line an event."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import AliasPath, BaseModel, Field

from oneira.hosts.coding_agents import DELIVERED
from oneira.hosts.projects import agent_for, message_id, session_key
from oneira.importers import shapes
from oneira.importers.report import Report
from oneira.importers.shapes import Content, Said, Sayings, Time, shaped, text_of
from oneira.messages import Message, check_name

_ADDED = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)>(?:(?!<\1>).)*?</\1>", re.S)
_NOTICES = ("<command-", "<local-command-", "<bash-", "[Request interrupted by user")
_HIDDEN = ("isMeta", "isCompactSummary", "isApiErrorMessage")


class _Line(BaseModel):
    type: Literal["user", "assistant"]
    session: str = Field(alias="sessionId")
    timestamp: Time
    cwd: str
    content: Content = Field(validation_alias=AliasPath("message", "content"))
    model: str | None = Field(None, validation_alias=AliasPath("message", "model"))
    origin: str = Field("human", validation_alias=AliasPath("origin", "kind"))
    prompt: str | None = Field(None, alias="promptId")
    source: str | None = Field(None, alias="promptSource")
    entrypoint: str | None = None
    is_sidechain: bool | None = Field(None, alias="isSidechain")


@dataclass
class Reader:
    """Reads one file. `agent` overrides the one that is named after the project."""

    home: Path
    agent: str | None
    _agents: dict[str, str] = field(default_factory=dict)  # by a conversation's first folder
    _prompt: str | None = None
    _by_machine: bool = False

    def read(self, value: dict[str, Any], report: Report) -> Sayings:
        if value["type"] not in ("user", "assistant"):
            return
        line = shaped(_Line, value)
        if line.is_sidechain or (line.entrypoint or "").startswith("sdk-"):
            report.leave_out(shapes.MACHINE)
            return
        by_machine = line.origin != "human" or line.source == "system"
        if any(map(value.get, _HIDDEN)) or line.model == "<synthetic>":
            self._by_machine |= by_machine  # a scheduled prompt is hidden, but its reply is not
            report.leave_out(shapes.SYSTEM)
            return
        if not (text := _ADDED.sub("", text_of(line.content, report)).strip()):
            return
        if line.type == "user":
            self._prompt = line.prompt
            self._by_machine = by_machine or text.startswith(DELIVERED)
        if self._by_machine:
            report.leave_out(shapes.MACHINE)
        elif line.type == "user" and text.startswith(_NOTICES):
            report.leave_out(shapes.COMMANDS)
        else:
            name = message_id(line.type, text, self._prompt)
            message = Message(line.type, text, line.timestamp, id=name)
            session = session_key("claude-code", line.session)
            yield Said(session, message, self._agent(line), maybe_live=True)

    def _agent(self, line: _Line) -> str:
        if line.session not in self._agents:
            check_name(line.cwd, "cwd")
            folder = line.cwd.replace("\\", "/")  # it may have been written on Windows
            self._agents[line.session] = self.agent or agent_for(folder, self.home)
        return self._agents[line.session]
