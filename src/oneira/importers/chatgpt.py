"""ChatGPT's export, in which a conversation is a tree and the branch on screen is what counts."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from oneira.errors import InputError
from oneira.hosts.projects import session_key
from oneira.importers import shapes
from oneira.importers.report import Report
from oneira.importers.shapes import Content, Said, Sayings, Time, shaped, text_of
from oneira.messages import Message

# Citations and widgets stand in the text between private-use characters.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')
_MARKUP = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【[\\d:]+†[^【】]*】")


class _Message(BaseModel):
    role: str = Field(validation_alias=AliasPath("author", "role"))
    kind: str = Field("text", validation_alias=AliasPath("content", "content_type"))
    parts: list[Any] | None = Field(None, validation_alias=AliasPath("content", "parts"))
    create_time: Any = None
    recipient: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(BaseModel):
    parent: str | None = None
    message: _Message | None = None


class _Conversation(BaseModel):
    id: str = Field(validation_alias=AliasChoices("conversation_id", "id"))
    mapping: dict[str, _Node]
    current_node: str | None = None
    create_time: Time | None = None
    is_do_not_remember: bool | None = None


class _Dated(BaseModel):
    create_time: Time


def read(value: object, report: Report) -> Sayings:
    chat = shaped(_Conversation, value)
    if chat.is_do_not_remember:
        report.leave_out("conversations marked as not to be remembered")
        return
    branch = dict(_upwards(chat))
    total = sum(node.message is not None for node in chat.mapping.values())
    report.leave_out(shapes.OFF_BRANCH, total - len(branch))
    at = chat.create_time
    for name, message in reversed(branch.items()):
        metadata = message.metadata or {}
        if message.role == "system" or metadata.get("is_visually_hidden_from_conversation"):
            report.leave_out(shapes.SYSTEM)
        elif not _is_spoken(message):
            report.leave_out(shapes.TOOLS)
        else:
            if message.create_time or at is None:  # else that of the message before it
                at = shaped(_Dated, {"create_time": message.create_time}).create_time
            parts: Content = [part for part in message.parts or () if isinstance(part, str | dict)]
            text = _MARKUP.sub("", _ENTITY.sub(r"\1", text_of(parts, report)))
            said = Message("user" if message.role == "user" else "assistant", text, at, id=name)
            yield Said(session_key("chatgpt", chat.id), said)


def _is_spoken(message: _Message) -> bool:
    return (
        message.role in ("user", "assistant")
        and message.recipient in (None, "all")
        and message.kind in ("text", "multimodal_text")
    )


def _upwards(chat: _Conversation) -> Iterator[tuple[str, _Message]]:
    name = chat.current_node
    if name not in chat.mapping:
        parents = {node.parent for node in chat.mapping.values()}
        leaves = [name for name in chat.mapping if name not in parents]
        name = leaves[-1] if leaves else None
    seen = set()
    while name in chat.mapping:
        if name in seen:
            raise InputError("the conversation's messages form a loop")
        seen.add(name)
        node = chat.mapping[name]
        if node.message:
            yield name, node.message
        name = node.parent
