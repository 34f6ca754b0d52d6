"""`Memory`: the one door of the library. It checks arguments, and wires the rooms together."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any, Self

from oneira import backups, commands, forgetting
from oneira.dreaming import scheduler
from oneira.dreaming.candidates import Candidate
from oneira.dreaming.dreams import Dreams
from oneira.dreaming.history import Cycle
from oneira.errors import InputError, NotFoundError, OneiraError
from oneira.forgetting import Forgotten
from oneira.messages import Message, check_name, check_origin, check_text
from oneira.recall.active import ActiveMemory
from oneira.recall.log import Entry
from oneira.recall.outcome import Recall
from oneira.search import notes, reading
from oneira.search.passages import Hit, Match
from oneira.space import Space
from oneira.status import Status, status
from oneira.store import disk, transcripts
from oneira.store.workspace import LONG_TERM, Folder, decode

MAX_LIMIT = 1000

scheduler.JOBS += [forgetting.sweep_home, backups.daily]


class Memory:
    """All that one `agent` knows of one `person`; `None` is the owner. Nothing crosses spaces.

    `home` defaults to `$ONEIRA_HOME`, then `~/.oneira`. `config` is laid over the settings file,
    which `config_file` or `$ONEIRA_CONFIG` may name. `clock` returns an aware `datetime`.
    `model` is a Pydantic AI model for deep recall, and `tools` are extra recall tools for it.
    Dreaming and backups run by themselves, unless there is a `clock` or `schedule` is false.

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
        model: Any = None,
        tools: Sequence[Any] = (),
        schedule: bool = True,
    ) -> None:
        self._model, self._tools = model, tools
        self._open(Space(home, agent, person, config, config_file, clock, timezone))
        if schedule and clock is None:
            self.dreams.watch()

    def sibling(self, agent: str, person: str | None = None) -> Self:
        """Another space of this home, with the same settings, clock and model."""
        other = copy(self)
        other._tools = ()  # they were written for this space, and may read it
        other._open(self.space.sibling(agent, person))
        return other

    def _open(self, space: Space) -> None:
        self.space = space
        self.dreams = Dreams(space)
        self.backups = backups.Backups(space)
        self._active = ActiveMemory(space, self.dreams.track, self._model, self._tools)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop keeping the schedule, and write out the bookkeeping that still waits."""
        self.dreams.unwatch()
        with suppress(OneiraError):  # none of it was acknowledged, and it would hide a real error
            self.dreams.flush()
            forgetting.sweep(self.space)
            self.space.view().catalog.close()

    # Conversations

    def record(self, session: str, messages: Iterable[Message], *, origin: str = "user") -> int:
        """Store messages, durably, and return how many were new."""
        check_origin(origin)
        messages = _checked(messages)
        if origin != "user":
            return 0
        check_name(session, "the session key")
        view = self.space.view(session)
        if view.audience.chat.kind == "unknown":
            raise InputError(
                f"unknown session key {session!r}: use a name with no colon, or a key of "
                f"agent {self.space.rows.agent!r}"
            )
        if not view.audience.is_recorded or view.is_incognito:
            return 0
        stored = transcripts.append(self.space.rows, session, view.dated(messages))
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
        model: Any = None,
    ) -> Recall:
        """Active Memory for one incoming message. `history` is what the model already sees.

        `model` is the conversation's own. Calls that name one `turn` count once for Dreaming.
        """
        _check_turn(text, session, origin)
        return self._active.recall(text, session, origin, _checked(history), turn, model)

    def command(self, text: str, session: str) -> str | None:
        """The reply to a chat command, or `None` when `text` is not one."""
        _check_turn(text, session, "user")
        return commands.reply(self.space, self.dreams, text, session)

    def search(
        self,
        query: str,
        *,
        session: str | None = None,
        limit: int = 10,
        track: bool = True,
        turn: str | None = None,
    ) -> list[Hit]:
        """Notes and conversations, best first: what `session` may read, or else the whole space."""
        check_text(query, "the query")
        _check_limit(limit)
        view = self.space.view(session)
        matches = view.search(query, limit)
        if track:
            self.dreams.track(view, query, matches, (), turn)
        return [match.hit(self.space.zone) for match in matches]

    def get(
        self,
        ref: str,
        *,
        session: str | None = None,
        start: int | None = None,
        count: int | None = None,
    ) -> list[Hit]:
        """A hit with `count` neighbours each side; or `count` lines of a note, from `start`."""
        check_text(ref, "the id or path")
        with self.space.view(session).reading() as (index, visible):
            passages = reading.read(index, visible, ref, start=start, count=count)
        return [Match(passage, 1.0).hit(self.space.zone) for passage in passages]

    async def arecord(
        self, session: str, messages: Iterable[Message], *, origin: str = "user"
    ) -> int:
        return await asyncio.to_thread(self.record, session, messages, origin=origin)

    async def arecall(
        self,
        text: str,
        session: str,
        *,
        origin: str = "user",
        history: Iterable[Message] = (),
        turn: str | None = None,
        model: Any = None,
    ) -> Recall:
        _check_turn(text, session, origin)
        return await self._active.arecall(text, session, origin, _checked(history), turn, model)

    async def asearch(
        self,
        query: str,
        *,
        session: str | None = None,
        limit: int = 10,
        track: bool = True,
        turn: str | None = None,
    ) -> list[Hit]:
        return await asyncio.to_thread(
            self.search, query, session=session, limit=limit, track=track, turn=turn
        )

    def conversations(self) -> list[dict[str, Any]]:
        """Newest first: each one's `session`, count of `messages`, last `at` and `opening`."""
        return [
            row._asdict() | {"at": datetime.fromtimestamp(row.at, self.space.zone)}
            for row in transcripts.sessions(self.space.rows)
        ]

    def transcript(self, session: str) -> list[Message]:
        """A conversation as it is stored."""
        check_name(session, "the session key")
        return [
            Message(m.role, m.text, datetime.fromtimestamp(m.at, self.space.zone), m.speaker)
            for m in transcripts.of_session(self.space.rows, session)
        ]

    def recalls(self, limit: int = 50) -> list[Entry]:
        """The latest recalls, newest first, each with why it went as it did."""
        _check_limit(limit)
        return self._active.recent(limit)

    # The workspace

    @property
    def workspace(self) -> Path:
        """The folder of the space's Markdown files."""
        workspace = self.space.view().workspace
        if not isinstance(workspace, Folder):
            raise InputError("on PostgreSQL the files are rows: use `read` and `write`")
        self.space.rows.register()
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

    def write(self, name: str, text: str, *, replacing: str | None = None) -> None:
        """Replace a workspace file; given `replacing`, only if it still holds that text."""
        check_text(text, "the file's text")
        view = self.space.view()
        view.workspace.replace(name, text, replacing)
        view.catalog.embed_soon()

    def sync(self, progress: Callable[[int], object] = lambda waiting: None) -> None:
        """Return once every note and message is fully indexed."""
        self.space.view().catalog.sync(progress)
        self.dreams.flush()

    def status(self, *, deep: bool = False) -> Status:
        """What the space holds, and what is wrong. `deep` also tests each part."""
        return status(self.space, self._active, self.dreams, deep)

    def _append(self, name: str, item: str) -> str:
        view = self.space.view()
        view.workspace.append(name, item)
        view.catalog.embed_soon()
        return name

    # Dreaming and forgetting

    def promote(
        self, *, apply: bool = False, limit: int | None = None, include_promoted: bool = False
    ) -> list[Candidate]:
        """Preview or apply one cycle: the candidates that pass every gate, best first."""
        return self.dreams.promote(apply, limit, include_promoted)

    def dream(self) -> Cycle | None:
        """Run the cycle that is due, if any."""
        return self.dreams.dream()

    def forget(self, id: str) -> Forgotten:
        """Remove the message or note item behind a hit, and every trace of it."""
        return self._with_snapshots(forgetting.forget(self.space, id))

    def forget_conversation(self, session: str) -> Forgotten:
        return self._with_snapshots(forgetting.forget_conversation(self.space, session))

    def erase(self) -> Forgotten:
        """Forget the whole space."""
        return self._with_snapshots(forgetting.erase(self.space))

    def export(self, path: str | Path) -> Path:
        """Write the whole space to a folder, or to a file that ends in `.zip`."""
        return forgetting.export(self.space, path)

    def _with_snapshots(self, forgotten: Forgotten) -> Forgotten:
        return replace(forgotten, snapshots=backups.holding(self.space, forgotten.marks))


def _check_turn(text: str, session: str, origin: str) -> None:
    check_text(text, "the message")
    check_name(session, "the session key")
    check_origin(origin)


def _check_limit(limit: int) -> None:
    if not (isinstance(limit, int) and 0 <= limit <= MAX_LIMIT):
        raise InputError(f"limit must be a whole number up to {MAX_LIMIT}, not {limit!r}")


def _checked(messages: Iterable[Message]) -> list[Message]:
    if isinstance(messages, Iterable):
        messages = list(messages)
        if all(isinstance(message, Message) for message in messages):
            return messages
    raise InputError("expected a list of `Message`s")
