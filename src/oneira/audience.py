"""Who may recall what. Search, recall, commands and Dreaming all ask here, and nowhere else."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from oneira.config import Settings
from oneira.sessions import ChatType, Conversation, conversation

SHARED_NOTES = "memory/shared/"


@dataclass(frozen=True)
class Policy:
    """The settings that bear on privacy, for one agent."""

    agent: str
    enabled: bool
    remembers: bool
    remembers_peers: bool
    groups_share_main: bool
    targeted: bool
    chat_types: frozenset[ChatType]
    allowed_ids: frozenset[str]
    denied_ids: frozenset[str]

    @classmethod
    def of(cls, settings: Settings, agent: str) -> Policy:
        explicit = settings.remembers(agent)
        scopes = [settings.session, *(binding.session for binding in settings.bindings)]
        isolated = any(scope.dm_scope != "main" for scope in scopes)
        config = settings.recall
        return cls(
            agent=agent,
            enabled=settings.plugins.entries.active_memory.enabled,
            remembers=not isolated if explicit is None else explicit,
            remembers_peers=explicit is True,
            groups_share_main=any(scope.group_scope == "main" for scope in scopes),
            targeted=agent in config.agents,
            chat_types=frozenset(config.allowed_chat_types),
            allowed_ids=frozenset(name.strip().lower() for name in config.allowed_chat_ids),
            denied_ids=frozenset(name.strip().lower() for name in config.denied_chat_ids),
        )

    def conversation(self, key: str) -> Conversation:
        return conversation(key, self.agent, groups_share_main=self.groups_share_main)

    def joins(self, chat: Conversation) -> bool:
        """Path 1: whether `chat` is among the conversations that recall each other."""
        member = chat.kind == "private" or (chat.kind == "peer" and self.remembers_peers)
        return self.enabled and self.remembers and member

    def targets(self, chat: Conversation) -> bool:
        """The advanced path: whether the agent, type and id lists cover `chat`."""
        listed = not self.allowed_ids or chat.chat_id in self.allowed_ids
        wanted = chat.type in self.chat_types and listed and chat.chat_id not in self.denied_ids
        return self.enabled and self.targeted and wanted


@dataclass(frozen=True)
class Audience:
    """A conversation as a reader. With no `session`, the person's own view of the space."""

    policy: Policy
    session: str | None

    @cached_property
    def chat(self) -> Conversation:
        if self.session is None:
            return Conversation("", "private")
        return self.policy.conversation(self.session)

    @cached_property
    def path(self) -> Literal["rememberAcrossConversations", "advanced"] | None:
        """The path by which this conversation gets recall, if any."""
        if self.policy.joins(self.chat):
            return "rememberAcrossConversations"
        return "advanced" if self.policy.targets(self.chat) else None

    @property
    def refusal(self) -> str | None:
        """Why this conversation gets no recall; `None` when it does."""
        if self.chat.kind == "unknown":
            return "the session key is not one of this agent's known kinds"
        if not self.policy.enabled:
            return "the active-memory plugin is disabled"
        if self.path is None:
            return (
                f"neither rememberAcrossConversations nor the advanced path covers this "
                f"{self.chat.type} conversation"
            )
        return None

    @property
    def is_recorded(self) -> bool:
        return self.chat.kind in ("private", "peer") or self.policy.targets(self.chat)

    @cached_property
    def reads_private_notes(self) -> bool:
        if self.chat.kind != "peer":
            return self.chat.kind == "private"
        named = self.chat.chat_id in self.policy.allowed_ids and self.policy.targets(self.chat)
        return named or self.policy.joins(self.chat)

    def reads_file(self, name: str) -> bool:
        if self.session is not None and name.startswith(SHARED_NOTES):
            return self.path is not None
        return self.reads_private_notes

    def reads_conversation(self, key: str) -> bool:
        own = key == self.session and self.chat.kind != "unknown"
        return own or self.reads_as_other(key)

    def reads_as_other(self, key: str) -> bool:
        """Whether `key` is readable for any reason but being this very conversation."""
        other = self.policy.conversation(key)
        if self.session is None:
            return other.kind != "unknown"
        return self.path == "rememberAcrossConversations" and self.policy.joins(other)

    @property
    def standing(self) -> Hashable:
        """Equal for two audiences that read the same, their own turns aside."""
        return self.policy, self.session is None, self.path, self.reads_private_notes
