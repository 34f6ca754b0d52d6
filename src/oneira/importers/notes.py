"""Copy the Markdown notes of another workspace, which a recall ledger is about."""

from pathlib import Path

from oneira import forgetting
from oneira.errors import TooLargeError
from oneira.importers.files import reported
from oneira.importers.report import Report
from oneira.memory import Memory
from oneira.redaction import redact
from oneira.store.tables import tombstones
from oneira.store.workspace import MAX_FILE_BYTES, decode, is_source


def copy_notes(folder: Path, memory: Memory, report: Report) -> None:
    """Add the files that the space lacks, less what it has forgotten. None is overwritten."""
    workspace, folder = memory.space.view().workspace, folder.resolve()
    forgotten = {row.hash for row in memory.space.rows.select(tombstones)}
    for file in sorted([*folder.glob("*"), *folder.glob("memory/**/*")]):
        name = file.relative_to(folder).as_posix()
        if not (is_source(name) and file.is_file()):
            continue
        if not file.resolve().is_relative_to(folder):
            report.leave_out("links to notes outside the workspace")
            continue
        with reported(str(file), report):
            if file.stat().st_size > MAX_FILE_BYTES:
                raise TooLargeError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes")
            data, ours = file.read_bytes(), workspace.read(name)
            text = decode(name, forgetting.without(name, data, forgotten))
            if ours and ours not in (data, redact(text).encode()):
                report.leave_out("note files that the workspace has another version of")
            elif not ours and text.strip():
                memory.write(name, text)
                report.notes += 1
                report.agents.setdefault(memory.space.rows.agent, 0)
