"""Memory for a Pydantic AI agent: `Agent(model, capabilities=[OneiraMemory(memory)])`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from anyio import to_thread
from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, TextContent, TextPart, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from oneira.hosts.agent_turns import MemorySource, SessionSource, Turn, Turns
from oneira.messages import Message, Origin


@dataclass
class OneiraMemory(AbstractCapability[Any]):
    """`memory` and `session` may be functions of the `RunContext`.

    The session defaults to the run's `conversation_id`.
    """

    memory: MemorySource
    session: SessionSource = None
    origin: Origin = "user"

    def __post_init__(self) -> None:
        self._turns = Turns(self.memory, self.session, self.origin)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = list(request_context.messages)
        if (last := _last_prompt(messages)) is None:
            return request_context
        turn, is_first = _turn(ctx, messages[: last + 1]), last == len(messages) - 1
        if block := await to_thread.run_sync(
            lambda: self._turns.context(turn, is_first_step=is_first)
        ):
            asked: Any = messages[last]
            messages[last] = replace(asked, parts=[*asked.parts, UserPromptPart(block)])
            request_context.messages = messages
        return request_context

    async def after_run(
        self, ctx: RunContext[Any], *, result: AgentRunResult[Any]
    ) -> AgentRunResult[Any]:
        messages = result.all_messages()
        if isinstance(result.output, str) and (last := _last_prompt(messages)) is not None:
            turn = _turn(ctx, messages[: last + 1])
            await to_thread.run_sync(self._turns.finish, turn, result.output)
        return result


def _last_prompt(messages: Sequence[ModelMessage]) -> int | None:
    """A prompt beside a tool's result is that tool's content, and not the person's."""
    for place, message in reversed(list(enumerate(messages))):
        kinds = {part.part_kind for part in message.parts}
        if "user-prompt" in kinds and "tool-return" not in kinds:
            return place
    return None


def _turn(ctx: RunContext[Any], messages: Sequence[ModelMessage]) -> Turn:
    def said() -> list[Message]:
        return [
            _prompt(part)
            if isinstance(part, UserPromptPart)
            else Message("assistant", part.content)
            for message in messages
            for part in message.parts
            if isinstance(part, UserPromptPart | TextPart)
        ]

    return Turn(ctx, ctx.conversation_id, said)


def _prompt(part: UserPromptPart) -> Message:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = [item.content if isinstance(item, TextContent) else item for item in items]
    text = "\n".join(text for text in texts if isinstance(text, str))
    return Message("user", text, id=part.timestamp.isoformat())
