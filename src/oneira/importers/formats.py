"""Which format a record is in. Its shape tells, whatever the file is called."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oneira.errors import InputError
from oneira.importers import chatgpt, claude, claude_code, plain
from oneira.importers.records import Record
from oneira.importers.report import Report
from oneira.importers.shapes import Sayings, each

_EXPECTED = (
    "a ChatGPT or Claude export, Claude Code transcripts, an OpenClaw state folder, or JSON Lines "
    "with a session, role, text and time (`at`) in each line"
)


class Formats:
    def __init__(self, home: Path, agent: str | None, report: Report) -> None:
        self._home, self._agent, self._report = home, agent, report
        self._has_history = False

    def sayings(self, path: Path, files: Iterable[Iterable[Record]]) -> Sayings:
        for records in files:
            yield from self._in_file(records)
        if not self._has_history:
            causes = "; ".join(self._report.problems[:3])
            raise InputError(causes or f"{path} holds no conversations: expected {_EXPECTED}")

    def _in_file(self, records: Iterable[Record]) -> Sayings:
        """An export has other JSON files too. Strays count as faults only in a file of history."""
        coding = claude_code.Reader(self._home, self._agent)
        strays, is_history = Report(), False
        for record in records:
            keys = _keys(record.value)
            if "mapping" in keys:
                read: Any = chatgpt.read
            elif "chat_messages" in keys:
                read = claude.read
            elif "role" in keys or isinstance(record.value, InputError):
                read = plain.read
            elif "sessionid" in keys and "type" in record.value:
                read = coding.read
            else:
                if "type" not in keys or "message" in keys:  # else an event of a host's own
                    strays.refuse(record.place, "expected a message with a session key and a role")
                continue
            is_history |= bool(keys)
            yield from each([record], read, self._report)
        self._has_history |= is_history
        if is_history:
            self._report.add_refusals(strays)
        else:
            self._report.leave_out("JSON files that hold no conversations")


def _keys(value: object) -> set[str]:
    return {key.strip().lower() for key in value} if isinstance(value, dict) else set()
