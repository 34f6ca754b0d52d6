"""`Memory`: the one door of the library. It checks arguments, and wires the rooms together."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, Self

from oneira.errors import InputError, NotFoundError
from oneira.messages import Message, check_origin, check_text
from oneira.recall.active import ActiveMemory
from oneira.recall.outcome import Recall
from oneira.redaction import redact
from oneira.search import notes
from oneira.search.passages import Hit
from oneira.space import Space
from oneira.store import disk, journal, transcripts
from oneira.store.workspace import LONG_TERM, Folder, decode

MAX_LIMIT = 1000


class Memory:
    """All that one `agent` knows of one `person`; `None` is the owner. Nothing crosses spaces.

    `home` defaults to `$ONEIRA_HOME`, then `~/.oneira`. `config` is laid over the settings file,
    which `config_file` or `$ONEIRA_CONFIG` may name. `clock` returns an aware `datetime`.
    Cheap to open, and safe to share between threads, as a home is between processes.
    """

    def __init__(
        self,
        home: str | Path | None = None,
        *,
        agent: str = "main",
        person: str | None = None,
        config: Mapping[str, Any] | None = None,
        config_file: str | Path | None = None,
        clock: Callable[[], datetime] | None = None,
        timezone: str | tzinfo | None = None,
    ) -> None:
        self._open(Space(home, agent, person, config, config_file, clock, timezone))

    def sibling(self, agent: str, person: str | None = None) -> Self:
        """Another space of this home, with the same settings, clock and models."""
        other = copy(self)
        other._open(self.space.sibling(agent, person))
        return other

    def _open(self, space: Space) -> None:
        self.space = space
        self._active = ActiveMemory(self.space, lambda *heard: None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Write out the bookkeeping that still waits."""
        journal.flush(self.space.rows)
        self.space.view().catalog.close()

    # Conversations

    def record(self, session: str, messages: Iterable[Message], *, origin: str = "user") -> int:
        """Store messages, durably, and return how many were new."""
        check_origin(origin)
        messages = _checked(messages)
        if origin != "user":
            return 0
        view = self.space.view(session)
        if session is None or view.audience.chat.kind == "unknown":
            raise InputError(
                f"unknown session key {session!r}: use a name with no colon, or a key of "
                f"agent {self.space.rows.agent!r}"
            )
        if not view.audience.is_recorded or "incognito" in view.state.switches:
            return 0
        times = (message.at or view.now for message in messages)
        stamps = [
            (at if at.tzinfo else at.replace(tzinfo=self.space.zone)).timestamp() for at in times
        ]
        stored = transcripts.append(
            self.space.rows, session, list(zip(messages, stamps, strict=True))
        )
        view.catalog.embed_soon()
        return stored

    def recall(
        self,
        text: str,
        session: str,
        *,
        origin: str = "user",
        history: Iterable[Message] = (),
        turn: str | None = None,
    ) -> Recall:
        """Active Memory for one incoming message. `history` is what the model already sees."""
        check_origin(origin)
        check_text(text, "the message")
        check_text(session, "the session key")
        return self._active.recall(text, session, origin, _checked(history), turn)

    def search(
        self,
        query: str,
        *,
        session: str | None = None,
        limit: int = 10,
        track: bool = True,
        turn: str | None = None,
    ) -> list[Hit]:
        """Notes and conversations, best first: what `session` may read, or else the whole space.

        Calls that name the same `turn` count once for Dreaming.
        """
        check_text(query, "the query")
        if not (isinstance(limit, int) and 0 <= limit <= MAX_LIMIT):
            raise InputError(f"limit must be a whole number up to {MAX_LIMIT}, not {limit!r}")
        view = self.space.view(session)
        if "incognito" in view.state.switches:
            return []
        matches = view.search(query, limit)
        return [match.hit(self.space.zone) for match in matches]

    async def arecord(
        self, session: str, messages: Iterable[Message], *, origin: str = "user"
    ) -> int:
        return await asyncio.to_thread(self.record, session, messages, origin=origin)

    async def arecall(self, text: str, session: str, **options: Any) -> Recall:
        return await asyncio.to_thread(self.recall, text, session, **options)

    async def asearch(self, query: str, **options: Any) -> list[Hit]:
        return await asyncio.to_thread(self.search, query, **options)

    def conversations(self) -> list[dict[str, Any]]:
        """Newest first: each one's `session`, count of `messages`, last `at` and `opening`."""
        return [
            row._asdict() | {"at": datetime.fromtimestamp(row.at, self.space.zone)}
            for row in transcripts.sessions(self.space.rows)
        ]

    def transcript(self, session: str) -> list[Message]:
        """A conversation as it is stored."""
        return [
            Message(
                row.role, row.text, datetime.fromtimestamp(row.at, self.space.zone), row.speaker
            )
            for row in transcripts.of_session(self.space.rows, session)
        ]

    # The workspace

    @property
    def workspace(self) -> Path:
        """The folder of the space's Markdown files."""
        workspace = self.space.view().workspace
        if not isinstance(workspace, Folder):
            raise InputError("on PostgreSQL the files are rows: use `read` and `write`")
        with disk.explained():
            disk.folder(workspace.root / "memory")
        return workspace.root

    def note(self, text: str) -> str:
        """Append to today's note, and return that file's name."""
        check_text(text, "the note")
        return self._append(f"memory/{self.space.now():%Y-%m-%d}.md", notes.item(text))

    def remember(self, text: str, *, triggers: Sequence[str] = ()) -> str:
        """Append to `MEMORY.md`. A message that holds one of the `triggers` always gets it."""
        check_text(text, "the entry")
        return self._append(LONG_TERM, notes.item(text, at=self.space.now(), triggers=triggers))

    def files(self) -> list[str]:
        """The names of the files that memory is drawn from."""
        return sorted(self.space.view().workspace.stamps())

    def read(self, name: str) -> str:
        """A workspace file. A curated one that does not exist yet is empty."""
        data = self.space.view().workspace.read(name)
        if data is None and "/" in name:
            raise NotFoundError(f"there is no {name} in the workspace")
        return decode(name, data or b"")

    def write(self, name: str, text: str) -> None:
        """Replace a workspace file."""
        check_text(text, "the file's text")
        view = self.space.view()
        view.workspace.edit(name, lambda old: redact(text).encode(errors="replace"))
        view.catalog.embed_soon()

    def sync(self, progress: Callable[[int], object] = lambda waiting: None) -> None:
        """Return once every note and message is fully indexed."""
        self.space.view().catalog.sync(progress)
        journal.flush(self.space.rows)

    def _append(self, name: str, item: str) -> str:
        view = self.space.view()
        view.workspace.append(name, item)
        view.catalog.embed_soon()
        return name


def _checked(messages: Iterable[Message]) -> list[Message]:
    if isinstance(messages, Iterable):
        messages = list(messages)
        if all(isinstance(message, Message) for message in messages):
            return messages
    raise InputError("expected a list of `Message`s")
