"""What the formats have in common: a message on its way in, times, and blocks of content."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, ValidationError

from oneira.errors import InputError
from oneira.importers.records import Record
from oneira.importers.report import Report
from oneira.messages import Message

ATTACHMENTS = "attachments and images"
COMMANDS = "commands and their output"
INCOGNITO = "incognito messages"
MACHINE = "turns that no person started (schedules, sub-agents, headless runs)"
SYSTEM = "system and hidden messages"
TOOLS = "tool calls, tool results and reasoning"
OFF_BRANCH = "messages that were edited or regenerated away"


class Said(NamedTuple):
    session: str
    message: Message
    agent: str | None = None  # where the source names one
    maybe_live: bool = False  # whether a host may have recorded it as it was said


Sayings = Iterator[Said]


def _plausible(at: datetime) -> datetime:
    """A number such as 20270104 would otherwise pass as seconds since 1970."""
    if not 1973 < at.year < 3000:
        raise ValueError("expected an ISO 8601 time, or seconds or milliseconds since 1970")
    return at


Time = Annotated[datetime, AfterValidator(_plausible)]
Content = str | list[dict[str, Any] | str] | None


def shaped[Shape: BaseModel](shape: type[Shape], value: object) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))[:200]
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"].startswith("datetime"):
            cause = "expected an ISO 8601 time, such as 2027-01-31T09:30:00Z"
        raise InputError(f"{field}: {cause}" if field else "expected a JSON object") from None


def text_of(content: Content, report: Report) -> str:
    """The text blocks of a message."""
    texts = []
    for block in content if isinstance(content, list) else [content or ""]:
        if isinstance(block, str):
            texts.append(block)
        elif isinstance(block.get("text"), str) and block.get("type") != "thinking":
            texts.append(block["text"])
        else:
            kind = str(block.get("type")).lower()
            report.leave_out(TOOLS if "tool" in kind or "thinking" in kind else ATTACHMENTS)
    return "\n".join(texts).strip()


def each(
    records: Iterable[Record], read: Callable[[Any, Report], Sayings], report: Report
) -> Sayings:
    """What `read` makes of each record. One that is wrong is refused whole, and the rest go on."""
    for place, value in records:
        try:
            if isinstance(value, InputError):
                raise value
            yield from list(read(value, report))
        except InputError as error:
            report.refuse(place, error)
