"""Plain messages, one a line: `{"session": …, "role": …, "text": …, "at": …}`."""

import unicodedata
from typing import Annotated

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from oneira.importers import shapes
from oneira.importers.report import Report
from oneira.importers.shapes import Content, Said, Sayings, Time, shaped, text_of
from oneira.messages import Message, Origin, Role


def _role(name: object) -> str:
    role = str(name).strip().lower()
    return {"human": "user", "ai": "assistant"}.get(role, role)


class _Line(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    session: str = Field(validation_alias=AliasChoices("session", "session_id", "conversation_id"))
    role: Annotated[Role, BeforeValidator(_role)]
    text: Content = Field(validation_alias=AliasChoices("text", "content"))
    at: Time = Field(validation_alias=AliasChoices("at", "timestamp", "time", "created_at"))
    speaker: str | None = None
    id: str | None = None
    origin: Origin | None = None


def read(value: object, report: Report) -> Sayings:
    if isinstance(value, dict):
        value = {key.strip().lower(): item for key, item in value.items()}
        if (role := _role(value.get("role"))) in ("system", "developer", "tool"):
            report.leave_out(shapes.TOOLS if role == "tool" else shapes.SYSTEM)
            return
    line = shaped(_Line, value)
    if line.origin not in (None, "user"):
        report.leave_out(shapes.MACHINE)
        return
    if not (text := text_of(line.text, report)):
        report.leave_out("messages with no text")
        return
    session = unicodedata.normalize("NFC", line.session)  # an editor may save `é` either way
    yield Said(session, Message(line.role, text, line.at, line.speaker, line.id or None))
