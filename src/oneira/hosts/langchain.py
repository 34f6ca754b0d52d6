"""Memory for a LangChain agent: `create_agent(model, middleware=[OneiraMemory(memory)])`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime

from oneira.hosts.agent_turns import MemorySource, SessionSource, Turn, Turns
from oneira.messages import Message, Origin


class OneiraMemory(AgentMiddleware[AgentState[Any], Any]):
    """`memory` and `session` may be functions of the `Runtime`.

    The session defaults to the run's `thread_id`.
    """

    def __init__(
        self, memory: MemorySource, session: SessionSource = None, origin: Origin = "user"
    ) -> None:
        self._turns = Turns(memory, session, origin)

    def wrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], ModelResponse[Any]],
    ) -> ModelResponse[Any]:
        return handler(self._with_context(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._with_context, request))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        messages = state["messages"]
        if (last := _last_prompt(messages)) is not None:
            reply = messages[-1].text if isinstance(messages[-1], AIMessage) else ""
            self._turns.finish(_turn(runtime, messages[: last + 1]), reply)

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        await asyncio.to_thread(self.after_agent, state, runtime)

    def _with_context(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        messages = list(request.messages)
        if (last := _last_prompt(messages)) is None:
            return request
        turn = _turn(request.runtime, messages[: last + 1])
        if block := self._turns.context(turn, is_first_step=last == len(messages) - 1):
            asked = messages[last].content
            content = (
                f"{asked}\n\n{block}"
                if isinstance(asked, str)
                else [*asked, {"type": "text", "text": block}]
            )
            messages[last] = messages[last].model_copy(update={"content": content})
        return request.override(messages=messages)


def _last_prompt(messages: Sequence[AnyMessage]) -> int | None:
    """LangChain's own summaries pose as the person's messages, marked by `lc_source`."""
    prompts = (
        place
        for place, message in enumerate(messages)
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
    )
    return max(prompts, default=None)


def _turn(runtime: Runtime[Any], messages: Sequence[AnyMessage]) -> Turn:
    def said() -> list[Message]:
        return [
            Message("user" if message.type == "human" else "assistant", message.text, id=message.id)
            for message in messages
            if isinstance(message, HumanMessage | AIMessage)
        ]

    thread = get_config().get("configurable", {}).get("thread_id")
    return Turn(runtime, None if thread is None else str(thread), said)
