"""Read a Markdown file into passages, and write the lines that oneira adds to one."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote, unquote

from oneira.errors import InputError, TooLargeError
from oneira.messages import clean
from oneira.redaction import redact
from oneira.search.passages import Passage, split
from oneira.search.terms import terms
from oneira.search.wording import subject
from oneira.store.database import digest
from oneira.store.workspace import is_curated

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MAX_DEPTH = 50  # lists within lists

_DAY = re.compile(r"(?<!\d)(\d{4})[-_./]?(\d\d)[-_./]?(\d\d)(?!\d)")
_FRONT_MATTER = re.compile(
    r"\A(---|\+\+\+)[ \t]*\n[\w-]+ ?[:=].*?\n(?:\1|\.\.\.)[ \t]*$", re.S | re.M
)
_OTHER_BULLET = re.compile(r"^([ \t]*)[•◦▪‣●–—・][ \t]", re.M)
_OTHER_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")  # to Markdown, these are letters
_RUN_ON_ITEM = re.compile(r"\n[ \t]*(?:[-*+]|\d{1,3}[.)])[ \t]")  # indented too far for Markdown
_LINE_END = re.compile(r"[.!?。！？؟।]['\")*\]]*$")
_COMMENT = re.compile(r"<!--((?:(?!<!--).)*?)-->", re.S)
_ANNOTATION = re.compile(r"\s*(trigger|importance|at)s?\s*:(.*)", re.I | re.S)
# Ours has a promotion time; OpenClaw's has scores, and lines after the source.
_PROVENANCE = re.compile(
    r" \[(?:from (?P<source>[^\s,\]]+),(?: (?P<date>[\d-]+),)? promoted [\d-]{10}T[^\s\]]+"
    r"|score=[^][]{0,200}? source=(?P<theirs>[^\s\]]+?)(?::\d+-\d+)?)\]"
)
_SPEAKER = re.compile(r"([^\W\d_][\w .'-]{0,30}): ")
# Headings that say when or what kind of file, not what about.
_PLAIN_HEADING = re.compile(
    r"[\W\d_]*|promoted from short-term memory.*"
    r"|(?:long-term |daily )?(?:memory|notes|user)(?:\.md)?",
    re.I,
)


class _Block(NamedTuple):
    text: str
    lines: Sequence[int]
    heading: str
    is_code: bool = False


def passages(name: str, text: str) -> list[Passage]:
    found: dict[str, Passage] = {}
    dated = _moment(name)
    for block in _blocks(name, text):
        words, notes = (block.text, {}) if block.is_code else _annotated(block.text)
        fields: dict[str, Any] = {"heading": block.heading, "is_code": block.is_code} | dated
        if is_curated(name):
            words, fields = _curated(words, notes, fields)
        elif speaker := _SPEAKER.match(words):
            fields["speaker"] = speaker[1]
        pieces = split(words)
        fields |= {"unit": block.lines[0], "end": block.lines[1], "is_piece": len(pieces) > 1}
        for piece in pieces:
            key = digest(name, piece)
            if key in found and found[key].heading != block.heading:
                key = digest(name, piece, block.heading)
            if key in found:
                key = digest(name, piece, block.lines[0])
            if any(map(str.isalnum, piece)):
                found[key] = Passage(key, name, piece, **fields)
    return list(found.values())


def item(text: str, *, at: datetime | None = None, triggers: Sequence[str] = ()) -> str:
    """`text` as one list item, in which it can be neither an annotation nor Markdown structure."""
    words = " ".join(clean(text).split()).replace("<!--", "<! --").replace("-->", "-- >")
    words = _PROVENANCE.sub(lambda forged: f" ({forged[0][2:-1]})", words)
    if not any(map(str.isalnum, words)):
        raise InputError("there is nothing to note: the text has no words")
    words = re.sub(r"^(?:[-*+] )+", "", words)
    words = re.sub(r"^(\d+(?=[.)](?: |$))|(?=[#>`~<\[]))", r"\1\\", words)
    if at:
        words += f" <!-- at: {at.isoformat(timespec='seconds')} -->"
    if isinstance(triggers, str) or any(re.search(r"[,\n\r]|-->|<!--|^\W*$", t) for t in triggers):
        raise InputError(f"triggers are a list of phrases without commas, not {triggers!r}")
    if triggers:
        words += f" <!-- trigger: {redact(', '.join(triggers))} -->"
    return f"- {words}\n"


def promoted_item(passage: Passage, text: str, now: datetime) -> str:
    """The entry that Dreaming writes: `text`, with when and where `passage` said it."""
    source = re.sub(r"[^\w/:.@+-]", lambda sign: quote(sign[0], safe=""), passage.source)
    day = "" if passage.whole_day else f" {(passage.when(now.tzinfo) or now).date()},"
    promoted = now.isoformat(timespec="seconds").replace("+00:00", "Z")
    return f"{item(text).rstrip()} [from {source},{day} promoted {promoted}]\n"


def _annotated(text: str) -> tuple[str, dict[str, str]]:
    matches = (_ANNOTATION.fullmatch(comment) for comment in _COMMENT.findall(text))
    notes = {match[1].lower(): match[2].strip() for match in matches if match}
    text = re.sub(r"^(\d*)\\(?=[#>`~<\[.)])", r"\1", _COMMENT.sub("", text))
    return " ".join(text.split()), notes


def _curated(
    words: str, notes: dict[str, str], fields: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    if origin := _PROVENANCE.search(words):
        source = unquote(origin["source"] or origin["theirs"])
        words = words.replace(origin[0], "")
        fields = {"promoted_from": source} | _moment(origin["date"] or source)
        if origin["theirs"]:
            return words, fields  # OpenClaw makes up its entries' triggers; oneira writes none
    phrases = (phrase.strip() for phrase in re.split("[,;，、]", notes.get("trigger", "")))
    fields = fields | _moment(notes.get("at", "")) | {"triggers": tuple(filter(None, phrases))}
    if re.fullmatch("[1-9]|10", notes.get("importance", "")):
        fields["importance"] = int(notes["importance"])
    return words, fields


def _moment(text: str) -> dict[str, Any]:
    """The time fields of a passage, from a timestamp or from a date within a name."""
    try:
        if re.fullmatch(r"[12][\d-]{9}T[\d:]+[-+Z][\d:]*", text):
            return {"at": datetime.fromisoformat(text).timestamp()}
        if day := _DAY.search(text):
            noon = datetime.combine(date(*map(int, day.groups())), time(12), UTC)
            return {"at": noon.timestamp(), "whole_day": True}
    except ValueError:
        pass
    return {}


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    options = {"html": False, "maxNesting": 2 * MAX_DEPTH + 4}
    # Indented text is far more often a sloppy list than code.
    return (
        MarkdownIt("commonmark", options).enable("table").disable(["inline", "code", "reference"])
    )


def _blank(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _is_bare_list(lines: list[str]) -> bool:
    """Whether a paragraph is one thing a line, as people jot them down, and not wrapped prose."""
    lines = [_COMMENT.sub("", line).strip() for line in lines]
    if any(_RUN_ON_ITEM.match(f"\n{line}") for line in lines):
        return False
    ended = [bool(_LINE_END.search(line)) for line in lines]
    runs_on = (line.endswith((",", ":")) or not subject(terms(line)[-1:]) for line in lines[:-1])
    return all(ended) or not (
        any(ended) or any(runs_on) or min(map(len, lines[:-1]), default=0) > 55
    )


def _blocks(name: str, text: str) -> Iterator[_Block]:
    """Paragraphs, items, table rows and code, under their headings and parent items."""
    text = _OTHER_SPACE.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n"))
    text = _OTHER_BULLET.sub(r"\1- ", _FRONT_MATTER.sub(_blank, text))
    text = _COMMENT.sub(lambda c: _blank(c) if "\n" in c[0] else c[0], clean(text, keep_lines=True))
    tokens = _parser().parse(text)
    if any(token.level > 2 * MAX_DEPTH + 1 for token in tokens):
        raise TooLargeError(f"{name} is nested past the limit of {MAX_DEPTH} levels")
    headings: dict[str, str] = {}
    parents: list[str] = []  # the first words of each open list item
    columns: list[str] = []
    cells: list[str] = []
    row: Sequence[int] = (0, 0)

    def heading(*more: str) -> str:
        return " › ".join(part[:80].rstrip(":") for part in (*headings.values(), *more) if part)

    for before, token in zip([None, *tokens], tokens, strict=False):
        opener = before.type if before and token.type == "inline" else token.type
        if opener == "list_item_open":
            parents.append("")
        elif opener == "list_item_close":
            parents.pop()
        elif opener == "fence" and token.map:
            yield _Block(token.content, token.map, heading(*parents), is_code=True)
        elif opener == "table_open":
            columns = []
        elif opener == "tr_close" and cells:
            pairs = (
                f"{c}: {cell}" if c else cell
                for c, cell in zip(columns, cells, strict=False)
                if cell
            )
            yield _Block("; ".join(pairs), row, heading())
            cells = []
        elif token.type != "inline" or not before or not token.map:
            continue
        elif opener == "heading_open":
            title = _annotated(token.content)[0]
            headings = {tag: old for tag, old in headings.items() if tag < before.tag}
            if not _PLAIN_HEADING.fullmatch(title):
                headings[before.tag] = title
        elif opener == "th_open":
            columns.append(token.content)
        elif opener == "td_open":
            cells.append(token.content)
            row = token.map
        else:
            line = token.map[0]
            is_list = not parents and _is_bare_list(token.content.split("\n"))
            for part in re.split("\n" if is_list else _RUN_ON_ITEM, token.content):
                end = line + part.count("\n") + 1
                yield _Block(part, (line, end), heading(*parents[:-1]))
                line = end
            if parents and not parents[-1]:
                parents[-1] = _annotated(token.content)[0]
