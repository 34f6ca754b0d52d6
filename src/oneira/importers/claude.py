"""Claude's export."""

from typing import Any, Literal

from pydantic import BaseModel

from oneira.hosts.projects import session_key
from oneira.importers import shapes
from oneira.importers.report import Report
from oneira.importers.shapes import Content, Said, Sayings, Time, shaped, text_of
from oneira.messages import Message


class _Message(BaseModel):
    uuid: str | None = None
    sender: Literal["human", "assistant"]
    created_at: Time
    text: str | None = None
    content: Content = None
    attachments: list[Any] | None = None
    files: list[Any] | None = None


class _Conversation(BaseModel):
    uuid: str
    chat_messages: list[_Message]


def read(value: object, report: Report) -> Sayings:
    chat = shaped(_Conversation, value)
    for message in chat.chat_messages:
        report.leave_out(shapes.ATTACHMENTS, len(message.files or message.attachments or ()))
        # Beside blocks, `text` also holds the reasoning, and a placeholder for each tool call.
        text = text_of(message.content or message.text, report)
        if message.sender == "human":
            said = Message("user", text or message.text or "", message.created_at, id=message.uuid)
        else:
            said = Message("assistant", text, message.created_at, id=message.uuid)
        yield Said(session_key("claude", chat.uuid), said)
