"""All that one agent knows of one person, and the view of it that one call works on."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any

from tzlocal import get_localzone

from oneira.audience import Audience, Policy
from oneira.config import Settings, SettingsFile, expand
from oneira.config.schema import zone
from oneira.errors import ConfigError, InputError
from oneira.messages import Message, check_name, clean
from oneira.search.catalog import Catalog, open_catalog
from oneira.search.embedder import open_embedder
from oneira.search.index import Index, Mask
from oneira.search.passages import Match
from oneira.search.ranker import Query, rank
from oneira.search.wording import is_follow_up
from oneira.store import restoring
from oneira.store.database import Database, open_database
from oneira.store.rows import Rows, State
from oneira.store.workspace import Workspace, open_workspace

QUERY_CHARS = 500  # of a longer message, the start and the end are used
WHOLE_CHARS = 100_000  # enough to see any injected block whole


def default_home() -> Path:
    return Path(os.environ.get("ONEIRA_HOME") or "~/.oneira").expanduser()


def bounded(text: str, size: int = QUERY_CHARS) -> str:
    """The part of a message to search by: people ask before or after what they paste."""
    return _ends(_whole(text), size)


def _whole(text: str) -> str:
    if len(text) > WHOLE_CHARS:
        text = f"{text[: WHOLE_CHARS // 2]}\n{text[-WHOLE_CHARS // 2 :]}"
    return clean(text)


def _ends(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    first, last = text[: size // 3], text[-size * 2 // 3 :]
    lines = last.splitlines()
    if len(lines) > 1 and len(lines[-1]) > 8:
        return f"{lines[-1]}\n{first.splitlines()[0]}"
    return f"{first} {last}"


class Space:
    def __init__(
        self,
        home: str | Path | None,
        agent: str,
        person: str | None,
        config: Mapping[str, Any] | None,
        config_file: str | Path | None,
        clock: Callable[[], datetime] | None,
        timezone: str | tzinfo | None,
    ) -> None:
        self.home = (Path(home).expanduser() if home else default_home()).resolve()
        self.settings_file = SettingsFile(self.home, config_file, config)
        restoring.finish(self._open_database())  # a move that was cut short may name another
        self.rows = Rows(self._open_database(), agent, person)
        self.clock = clock
        self.zone = zone(timezone) if isinstance(timezone, str) else timezone or get_localzone()
        self._derived: tuple[Settings, Policy, Workspace] | None = None

    def _open_database(self) -> Database:
        url = self._url = self.settings_file.current().oneira.database
        return open_database(self.home, expand(url) if url else None)

    def sibling(self, agent: str, person: str | None) -> Space:
        """Another space of this home, with the same settings and clock."""
        other = copy(self)
        other.rows, other._derived = Rows(self.rows.database, agent, person), None
        return other

    def now(self) -> datetime:
        now = self.clock() if self.clock else datetime.now(UTC)
        if now.tzinfo is None:
            raise InputError("the clock must return a datetime with a time zone")
        return now.astimezone(self.zone)

    def view(self, session: str | None = None) -> View:
        """The space as `session` may see it now; with none, as the person does."""
        if session is not None:
            check_name(session, "the session key")
        restoring.finish(self.rows.database)
        state = self.rows.state(session)
        settings = self.settings_file.current(state.settings)
        derived = self._derived
        if derived is None or derived[0] is not settings:
            if settings.oneira.database != self._url:  # or writes would go to the old store
                raise ConfigError("oneira.database has changed: restart oneira")
            policy = Policy.of(settings, self.rows.agent)
            derived = self._derived = settings, policy, open_workspace(self.rows, settings)
        return View(self, state, settings, Audience(derived[1], session), derived[2], self.now())


@dataclass(frozen=True)
class View:
    """One state of the settings and switches, one moment and one audience."""

    space: Space
    state: State
    settings: Settings
    audience: Audience
    workspace: Workspace
    now: datetime

    @cached_property
    def catalog(self) -> Catalog:
        return open_catalog(self.space.rows, self.workspace, open_embedder(self.settings))

    @property
    def is_incognito(self) -> bool:
        return "incognito" in self.state.switches

    def dated(self, messages: Sequence[Message]) -> list[tuple[Message, float]]:
        """Each with its time. A missing one is now, and a naive one is local."""
        dated, now, said_now = [], self.now.timestamp(), set[str]()
        for message in messages:
            if at := message.at:
                local = at.replace(tzinfo=at.tzinfo or self.space.zone)
                dated.append((message, local.timestamp()))
                continue
            if message.text in said_now:  # a second "yes" is a message of its own
                now, said_now = now + 0.001, set()
            said_now.add(message.text)
            dated.append((message, now))
        return dated

    def query(self, text: str, history: Sequence[Message] = (), wait: float = 8.0) -> Query:
        """Prepare `text` for ranking, waiting at most `wait` seconds for the embedding model."""
        whole = _whole(text)
        text = _ends(whole, QUERY_CHARS)
        earlier = "\n".join(bounded(message.text, 200) for message in history[-2:])
        embedder = self.catalog.embedder
        texts = [text, earlier] if earlier and is_follow_up(text) else [text]
        vectors = embedder.embed(texts, min(wait, 3)) if text and embedder.ready(wait) else None
        if vectors is None:
            return Query(text, self.now, earlier=earlier, whole=whole)
        before = vectors[1] if len(vectors) > 1 else None
        return Query(text, self.now, vectors[0], embedder.is_built_in, earlier, before, whole)

    @contextmanager
    def reading(self) -> Iterator[tuple[Index, Mask]]:
        """The index, fresh and held, and the rows of it that this audience may read."""
        with self.catalog.fresh(self.state) as index:
            yield index, index.visible(self.audience) & (not self.is_incognito)

    def search(self, text: str, limit: int) -> list[Match]:
        query = self.query(text)
        with self.reading() as (index, visible):
            return rank(index, query, visible, limit)
