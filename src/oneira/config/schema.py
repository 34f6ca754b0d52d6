"""The settings, under OpenClaw's key paths."""

import os
import re
from collections.abc import Mapping
from datetime import datetime
from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from oneira.errors import ConfigError

DEFAULT_EMBEDDING = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


# One of a few fixed words, however it was typed.
type Word[T] = Annotated[
    T, BeforeValidator(lambda v: v.strip().lower() if isinstance(v, str) else v)
]


def merge(base: Any, overlay: Any) -> Any:
    """`overlay` laid over `base`, block by block."""
    if not (isinstance(base, Mapping) and isinstance(overlay, Mapping)):
        return overlay
    return {**base, **{key: merge(base.get(key), value) for key, value in overlay.items()}}


def expand(value: str) -> str:
    """Fill `${VAR}` from the environment. Done on use, so an unused key needs no variable."""

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ConfigError(f"the settings name {match[0]}, which is not in the environment")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", variable, value)


def zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ConfigError(f"{name!r} is not a time zone, such as 'Europe/Lisbon'") from None


def _check_cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{expression!r} is not a cron schedule: {error}") from None
    return expression


class Block(BaseModel):
    """A block that oneira shares with OpenClaw: keys of other features are ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, coerce_numbers_to_str=True, defer_build=True
    )
    # An unknown key that is at least this like one of ours is taken for a misspelling.
    likeness: ClassVar[float | None] = None

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        """Letter case does not matter, and a misspelling is not passed over."""
        if not isinstance(data, dict):
            return data
        known = {str(field.alias).lower(): str(field.alias) for field in cls.model_fields.values()}
        block: dict[str, Any] = {}
        for key, value in data.items():
            if name := known.get(key.lower()):
                block[name] = merge(block.get(name), value)
            elif cls.likeness is not None:
                for near in get_close_matches(key.lower(), known, 1, cls.likeness):
                    raise ValueError(f"unknown key {key!r}; did you mean {known[near]!r}?")
        return block


class Guarded(Block):
    """A shared block in which a misspelt key would silently change who reads what, or when."""

    likeness = 0.85


class Ours(Block):
    """A block in which every key is known."""

    likeness = 0.0


class RecallConfig(Ours):
    enabled: bool = True
    mode: Word[Literal["escalate", "always", "off"]] = "escalate"
    agents: tuple[str, ...] = ()
    allowed_chat_types: tuple[Word[Literal["direct", "group", "channel", "explicit"]], ...] = (
        "direct",
    )
    allowed_chat_ids: tuple[str, ...] = ()
    denied_chat_ids: tuple[str, ...] = ()
    model: str | None = None
    model_fallback: str | None = None
    query_mode: Word[Literal["message", "recent", "full"]] = "recent"
    recent_user_turns: int = Field(2, ge=0)
    recent_assistant_turns: int = Field(1, ge=0)
    recent_user_chars: int = Field(220, ge=1)
    recent_assistant_chars: int = Field(180, ge=1)
    prompt_style: Word[
        Literal[
            "strict", "balanced", "contextual", "recall-heavy", "precision-heavy", "preference-only"
        ]
        | None
    ] = None
    prompt_append: str | None = None
    prompt_override: str | None = None
    thinking: Word[
        Literal["off", "minimal", "low", "medium", "high", "xhigh", "adaptive", "max"] | None
    ] = None
    tools_allow: tuple[str, ...] = ("memory_search", "memory_get")
    timeout_ms: int = Field(15_000, ge=250, le=120_000)
    max_summary_chars: int = Field(220, ge=40, le=1000)
    max_context_chars: int = Field(2000, ge=200, le=1_000_000)
    persist_transcripts: bool = False
    transcript_dir: str = "active-memory"
    cache_ttl_ms: int = Field(15_000, ge=0)
    circuit_breaker_max_timeouts: int = Field(3, ge=1)
    circuit_breaker_cooldown_ms: int = Field(60_000, ge=0)
    logging: bool = False
    # OpenClaw's own: accepted, with no effect.
    fast_mode: Any = None
    setup_grace_timeout_ms: Any = None
    model_fallback_policy: Any = None
    qmd: Any = None


class DreamingConfig(Guarded):
    mode: Word[Literal["off", "core", "rem", "deep"] | None] = None
    enabled: bool = False  # later OpenClaw versions' word for `core`
    frequency: Annotated[str, AfterValidator(_check_cron)] | None = None
    timezone: Annotated[str, AfterValidator(lambda name: zone(name).key)] | None = None
    limit: int | None = Field(None, ge=0)
    min_score: float | None = Field(None, ge=0, le=1)
    min_recall_count: int | None = Field(None, ge=0)
    min_unique_queries: int | None = Field(None, ge=0)
    require_approval: bool = False
    max_promoted_chars: int = Field(8000, ge=0)


class ActiveMemoryPlugin(Guarded):
    enabled: bool = True
    config: RecallConfig = Field(default_factory=RecallConfig)


class CoreConfig(Guarded):
    dreaming: DreamingConfig = Field(default_factory=DreamingConfig)


class CorePlugin(Block):
    config: CoreConfig = Field(default_factory=CoreConfig)


class PluginEntries(Guarded):
    likeness = 0.9  # other plugins have names such as `memory-store`

    active_memory: ActiveMemoryPlugin = Field(
        default_factory=ActiveMemoryPlugin, alias="active-memory"
    )
    memory_core: CorePlugin = Field(default_factory=CorePlugin, alias="memory-core")


class Plugins(Block):
    entries: PluginEntries = Field(default_factory=PluginEntries)


class ModelChoice(Block):
    primary: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        return {"primary": data} if isinstance(data, str) else data


class AgentSearch(Guarded):
    remember_across_conversations: bool | None = None


class AgentMemory(Block):
    search: AgentSearch = Field(default_factory=AgentSearch)


class Agent(Block):
    workspace: str | None = None
    model: ModelChoice = Field(default_factory=ModelChoice)
    memory: AgentMemory = Field(default_factory=AgentMemory)


class Agents(Block):
    defaults: Agent = Field(default_factory=Agent)
    entries: dict[str, Agent] = {}


class Provider(Block):
    base_url: str | None = None
    api_key: Any = None  # OpenClaw also has references to its own secret stores
    api: Word[str | None] = None


class Models(Block):
    providers: dict[str, Provider] = {}


class Session(Guarded):
    dm_scope: Word[str] = "main"
    group_scope: Word[str | None] = None


class Binding(Block):
    session: Session = Field(default_factory=Session)


class Auth(Block):
    token: Any = None


class Gateway(Block):
    auth: Auth = Field(default_factory=Auth)


class Embedding(Ours):
    """The built-in model; "none"; or '<provider>/<model>' at an OpenAI-compatible endpoint."""

    model: str = DEFAULT_EMBEDDING


class Backups(Ours):
    daily: bool = True
    keep: int = Field(14, ge=1)


class Oneira(Ours):
    database: str | None = None
    embedding: Embedding = Field(default_factory=Embedding)
    backups: Backups = Field(default_factory=Backups)


class Settings(Block):
    likeness = 0.8

    agents: Agents = Field(default_factory=Agents)
    memory: AgentMemory = Field(default_factory=AgentMemory)  # for every agent
    models: Models = Field(default_factory=Models)
    session: Session = Field(default_factory=Session)
    bindings: tuple[Binding, ...] = ()
    plugins: Plugins = Field(default_factory=Plugins)
    gateway: Gateway = Field(default_factory=Gateway)
    oneira: Oneira = Field(default_factory=Oneira)

    @model_validator(mode="after")
    def _check_embedding(self) -> Settings:
        name = self.oneira.embedding.model
        provider = self.models.providers.get(name.partition("/")[0])
        if name not in ("none", DEFAULT_EMBEDDING) and not (provider and provider.base_url):
            raise ValueError(
                f"oneira.embedding.model {name!r} must be 'none', or '<provider>/<model>' with "
                "models.providers.<provider>.baseUrl set"
            )
        return self

    @property
    def recall(self) -> RecallConfig:
        return self.plugins.entries.active_memory.config

    @property
    def dreaming(self) -> DreamingConfig:
        return self.plugins.entries.memory_core.config.dreaming

    def agent(self, name: str) -> Agent:
        return self.agents.entries.get(name) or Agent()

    def remembers(self, agent: str) -> bool | None:
        """The nearest explicit `rememberAcrossConversations`."""
        blocks = self.agent(agent).memory, self.agents.defaults.memory, self.memory
        values = (block.search.remember_across_conversations for block in blocks)
        return next((value for value in values if value is not None), None)

    def primary_model(self, agent: str) -> str | None:
        return self.agent(agent).model.primary or self.agents.defaults.model.primary
