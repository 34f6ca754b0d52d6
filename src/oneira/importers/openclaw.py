"""An OpenClaw state folder: each agent's transcripts under their keys, and the recall ledger."""

import io
import sqlite3
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

from oneira.audience import Policy
from oneira.config import Settings, SettingsFile
from oneira.config.file import included
from oneira.config.file import parse as parse_settings
from oneira.errors import InputError
from oneira.importers import shapes
from oneira.importers.files import Progress, reported
from oneira.importers.openclaw_events import Reader, with_run_ids
from oneira.importers.records import MAX_CHARS, Record, parse, records
from oneira.importers.report import Report
from oneira.importers.shapes import Sayings, each

_DATABASE = "agent/openclaw-agent.sqlite"
_EVENTS = """
    SELECT seq, event_json, event_zstd, active.event_seq IS NOT NULL AS is_active
    FROM transcript_events AS event LEFT JOIN session_transcript_active_events AS active
        ON active.session_id = event.session_id AND active.event_seq = event.seq
    WHERE event.session_id = ? ORDER BY seq
"""

# A session key, whether OpenClaw knows it to be a group's, and its events.
Transcript = tuple[str, bool, Iterable[Record]]


def is_state_folder(path: Path) -> bool:
    return any(path.glob(f"agents/*/{_DATABASE}")) or any(path.glob("agents/*/sessions"))


class State:
    """Only reads the folder, so OpenClaw may be running. `agent` chooses one of its agents."""

    def __init__(self, folder: Path, agent: str | None, report: Report, progress: Progress) -> None:
        self._folder, self._report, self._progress = folder, report, progress
        names = sorted(path.name for path in (folder / "agents").iterdir() if path.is_dir())
        self.agents = [name for name in names if agent in (None, name)]
        if not self.agents:
            raise InputError(f"{folder} has no agent {agent!r}; it has {', '.join(names)}")
        report.leave_out("other agents", len(names) - len(self.agents))
        self._settings = Settings()
        # Its own settings say whether groups were writing to the main conversation.
        if (file := folder / "openclaw.json").exists():
            whole = included(parse_settings(file, file.read_bytes()), file)
            self._settings = SettingsFile(folder, file, whole).current()

    def sayings(self) -> Sayings:
        for agent in self.agents:
            folder, policy = self._folder / "agents" / agent, Policy.of(self._settings, agent)
            readers: dict[str, Reader] = {}
            for key, is_group, events in self._transcripts(folder):
                kind = policy.conversation(key).kind
                if kind == "unknown" or not key.startswith("agent:"):
                    self._report.leave_out("transcripts whose key is no person's conversation")
                elif ":incognito-" in key.lower():
                    self._report.leave_out("incognito conversations")
                elif is_group and kind != "shared":
                    self._report.leave_out("groups' transcripts under a private key")
                else:
                    reader = readers.setdefault(key, Reader(key, agent))
                    with reported(f"{folder}, {key}", self._report), _explained():
                        yield from each(with_run_ids(events), reader.read, self._report)

    def workspace(self, agent: str) -> Path:
        """Where the folder would hold the agent's notes."""
        folders = sorted(self._folder.glob("workspace*"))
        owned = (folder for folder in folders if self._owner(folder) == agent)
        return next(owned, self._folder / f"workspace-{agent}")

    def ledgers(self) -> dict[str, list[dict[str, Any]]]:
        """Each agent's entries, in the shape of `short-term-recall.json`."""
        found: dict[str, list[dict[str, Any]]] = {agent: [] for agent in self.agents}

        def add(workspace: Path, entries: Iterable[Any]) -> None:
            found.get(self._owner(workspace), []).extend(e for e in entries if isinstance(e, dict))

        for file in sorted(self._folder.glob("workspace*/memory/.dreams/short-term-recall.json")):
            with reported(str(file), self._report):
                add(file.parents[2], _object(_object_in(file).get("entries")).values())
        if (file := self._folder / "state/openclaw.sqlite").exists():
            query = "SELECT value_json FROM plugin_state_entries WHERE namespace = ?"
            with reported(str(file), self._report), _database(file) as database:
                for (text,) in database.execute(query, ["short-term-recall"]):
                    row = _object(parse(text))
                    add(Path(str(row.get("workspaceDir"))), [row.get("value")])
        return found

    def _owner(self, workspace: Path) -> str:
        agents = self._settings.agents
        named = {name: agent.workspace for name, agent in agents.entries.items() if agent.workspace}
        for name, folder in {"main": agents.defaults.workspace, **named}.items():
            if folder and Path(folder).expanduser() == workspace.absolute():
                return name
        return (
            "main" if workspace.name == "workspace" else workspace.name.removeprefix("workspace-")
        )

    def _transcripts(self, folder: Path) -> Iterator[Transcript]:
        with reported(str(folder / "sessions"), self._report):
            yield from self._in_files(folder / "sessions")
        if (file := folder / _DATABASE).exists():
            with reported(str(file), self._report), _database(file) as database:
                yield from self._in_archives(database)
                yield from self._in_windows(database)

    def _in_files(self, folder: Path) -> Iterator[Transcript]:
        """Older versions keep a file a transcript, and the keys in `sessions.json`."""
        index = _object_in(folder / "sessions.json") if (folder / "sessions.json").exists() else {}
        keys = {str(_object(entry).get("sessionId")): key for key, entry in index.items()}
        for file in self._counted(sorted(folder.glob("*.jsonl*"))):
            if file.suffix == ".jsonl" and (key := keys.get(file.stem.partition("-topic-")[0])):
                is_group = index[key].get("chatType") in ("group", "channel")
                with reported(str(file), self._report), file.open("rb") as stream:
                    yield key, is_group, records(stream, str(file))
            else:
                self._report.leave_out("transcript files with no session key")

    def _in_archives(self, database: sqlite3.Connection) -> Iterator[Transcript]:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        if "session_transcript_cold_archives" in tables:
            [(cold,)] = database.execute("SELECT count(*) FROM session_transcript_cold_archives")
            self._report.leave_out("transcripts in cold storage", cold)
        if "session_transcript_archives" not in tables:
            return
        for row in database.execute(
            "SELECT * FROM session_transcript_archives ORDER BY created_at"
        ):
            if row["reason"] == "deleted":
                self._report.leave_out("deleted conversations")
                continue
            data = row["archive_blob"]
            stream = _unpacked(data) if row["encoding"] == "zstd" else io.BytesIO(data)
            yield row["session_key"], False, records(stream, row["archive_name"])

    def _in_windows(self, database: sqlite3.Connection) -> Iterator[Transcript]:
        rows = database.execute("SELECT * FROM session_windows ORDER BY created_at").fetchall()
        for row in self._counted(rows):
            if row["spawned_by"] or row["hook_external_content_source"]:
                self._report.leave_out("transcripts that no person started")
                continue
            is_group = not {"group", "channel"}.isdisjoint([row["session_scope"], row["chat_type"]])
            yield row["session_key"], is_group, self._events(database, row)

    def _counted[Item](self, transcripts: list[Item]) -> Iterator[Item]:
        for done, transcript in enumerate(transcripts):
            self._progress(done, len(transcripts))
            yield transcript

    def _events(self, database: sqlite3.Connection, window: sqlite3.Row) -> Iterator[Record]:
        for number, text, packed, is_active in database.execute(_EVENTS, [window["session_id"]]):
            event = parse(text or _unpacked(packed).read(MAX_CHARS))
            if is_active:
                yield Record(f"{window['session_key']}, event {number}", event)
            elif _object(event).get("type") == "message":
                self._report.leave_out(shapes.OFF_BRANCH)


def _unpacked(data: bytes) -> IO[bytes]:
    return io.BufferedReader(zstd.ZstdFile(io.BytesIO(data)))


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _object_in(file: Path) -> dict[str, Any]:
    with file.open("rb") as stream:
        return next((_object(record.value) for record in records(stream, str(file))), {})


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, zstd.ZstdError, EOFError, IndexError) as error:  # IndexError: no column
        raise InputError(f"it is damaged, or of an unknown version ({error})") from None


@contextmanager
def _database(file: Path) -> Iterator[sqlite3.Connection]:
    address = f"{file.resolve().as_uri()}?mode=ro"
    with _explained(), closing(sqlite3.connect(address, uri=True)) as database:
        database.row_factory = sqlite3.Row
        yield database
