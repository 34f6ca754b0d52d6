"""Whose token a request holds, and which space it may open."""

import hmac
import re
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakSet

import sqlalchemy as sa
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from oneira.config import Settings, expand
from oneira.errors import ConfigError, InputError, StoreError
from oneira.gateway import open_webui
from oneira.gateway.metrics import Metrics
from oneira.memory import Memory
from oneira.recall.expiring import Expiring
from oneira.store import tokens
from oneira.store.tables import spaces
from oneira.store.tokens import Token

MAX_OPEN_SPACES = 1024
MAX_VOUCHED_TOKENS = 10_000
PLACEHOLDER = re.compile(r"\{\{\w+\}\}")  # in a header that a chat client was meant to fill

_ANY_PERSON = sa.select(spaces.c.space).where(spaces.c.person.is_not(None)).limit(1)


class Home:
    """The spaces behind one gateway."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.database = memory.space.rows.database
        self.metrics = Metrics()
        self.open = lru_cache(MAX_OPEN_SPACES)(self._open)
        self._others: WeakSet[Memory] = WeakSet()
        self._vouched: Expiring[Token | None] = Expiring(MAX_VOUCHED_TOKENS)

    @property
    def settings(self) -> Settings:
        return self.memory.space.settings_file.current()

    def configured_secret(self) -> str | None:
        secret = self.settings.gateway.auth.token
        if not isinstance(secret, str | None):
            raise ConfigError('gateway.auth.token must be a string, or "${A_VARIABLE}"')
        return expand(secret or "").strip() or None

    def authenticate(self, headers: Headers) -> Caller:
        scheme, _, secret = (header(headers, "Authorization") or "").partition(" ")
        if scheme.lower() != "bearer" or not (secret := secret.strip()):
            raise _unauthorized("send a token, as `Authorization: Bearer <token>`")
        configured = self.configured_secret()
        if configured and hmac.compare_digest(secret.encode(), configured.encode(errors="replace")):
            return Caller(self, Token("configured", "gateway"), headers)
        token = self._find(secret)
        if token is None or (token.scope == "gateway" and configured):
            raise _unauthorized("this token is unknown, or was revoked")
        return Caller(self, token, headers)

    def holds_people(self) -> bool:
        with self.database.read() as connection:
            return connection.scalar(_ANY_PERSON) is not None

    def close(self) -> None:
        """Close the spaces that were opened here. The first is its opener's to close."""
        for memory in list(self._others):
            memory.close()

    def _find(self, secret: str) -> Token | None:
        """While the database is down, chats go on for the tokens that it last vouched for."""
        now = self.memory.space.now()
        try:
            token = tokens.find(self.database, secret)
        except StoreError:
            if known := self._vouched.get(secret, now):
                return known
            raise
        if token or self._vouched.get(secret, now):  # a wrong guess must not push out a token
            self._vouched.put(secret, now, token)
        return token

    def _open(self, agent: str, person: str | None) -> Memory:
        rows = self.memory.space.rows
        if (agent, person) == (rows.agent, rows.person):
            return self.memory
        self._others.add(other := self.memory.sibling(agent, person))
        return other


@dataclass(frozen=True)
class Caller:
    home: Home
    token: Token
    headers: Headers

    @property
    def is_owner(self) -> bool:
        """A token that is bound to a person, or to a further agent, reaches that space alone."""
        return self.token.person is None and self.token.agent in (None, "main")

    def names(self, agent: str | None = None, person: str | None = None) -> tuple[str, str | None]:
        """The agent and person that the body, the headers and the token agree on."""
        agent = _agreed("agent", agent, header(self.headers, "X-Oneira-Agent"))
        person = _agreed(
            "person",
            person,
            header(self.headers, "X-Oneira-Person"),
            header(self.headers, open_webui.PERSON),
        )
        if person and PLACEHOLDER.fullmatch(person):
            raise InputError(
                f"the client did not fill in {person}, so everyone would share a space"
            )
        token = self.token
        if token.scope != "gateway":
            if person not in (None, token.person):
                raise HTTPException(403, "only the gateway token may name another person")
            if token.agent is not None and agent not in (None, token.agent):
                raise HTTPException(403, f"this token is for agent {token.agent!r} alone")
            person = token.person
        default = token.agent or self.home.memory.space.rows.agent
        return default if agent is None else agent, person

    def open(self, agent: str | None = None, person: str | None = None) -> Memory:
        agent, person = self.names(agent, person)
        if person is None and self.token.scope == "gateway" and self.home.holds_people():
            raise InputError(
                "this home holds people's spaces, so name the person, in `person` or "
                "X-Oneira-Person; the owner's space takes a token from `oneira token create`"
            )
        return self.home.open(agent, person)

    def spaces(self) -> list[tuple[str, str | None]]:
        """The first spaces, by name, that the token opens."""
        own = self.names()
        if self.token.scope == "space":
            return [own]
        of_people = self.token.scope == "gateway" and self.home.holds_people()
        query = sa.select(spaces.c.agent, spaces.c.person).order_by("person", "agent")
        query = query.where(
            spaces.c.person.is_not(None) if of_people else spaces.c.person.is_(None)
        )
        with self.home.database.read() as connection:
            found = [(row.agent, row.person) for row in connection.execute(query.limit(1000))]
        return found if of_people else list(dict.fromkeys([own, *found]))

    def require_owner(self, what: str) -> None:
        if not self.is_owner:
            raise HTTPException(403, f"this token opens one space, and does not reach {what}")


def header(headers: Headers, name: str) -> str | None:
    """A header's one value, as UTF-8, so that a name is the same here as in a body."""
    try:
        return _agreed(name, *(raw.encode("latin-1").decode() for raw in headers.getlist(name)))
    except UnicodeDecodeError:
        raise InputError(f"the {name} header is not UTF-8") from None


def _agreed(what: str, *values: str | None) -> str | None:
    named = {value for value in values if value is not None}
    if len(named) > 1:
        raise InputError(f"the request names more than one {what}")
    return named.pop() if named else None


def _unauthorized(reason: str) -> HTTPException:
    return HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
