"""Memory for the OpenAI Agents SDK: `Runner.run(agent, text, **with_memory(memory))`."""

import asyncio
import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents import AgentHookContext, RunConfig, RunHooks
from agents.lifecycle import RunHooksBase
from agents.run_config import CallModelData, ModelInputData

from oneira.hosts.agent_turns import MemorySource, SessionSource, Turn, Turns
from oneira.messages import Message, Origin


def with_memory(
    memory: MemorySource,
    session: SessionSource = None,
    origin: Origin = "user",
    *,
    run_config: RunConfig | None = None,
    hooks: RunHooks[Any] | None = None,
) -> dict[str, Any]:
    """The `run_config` and `hooks` of a run, which go on doing what your own do.

    `memory` and `session` may be functions of the run's `context`. The session defaults to the
    `group_id` of `run_config`.
    """
    turns, config = Turns(memory, session, origin), run_config or RunConfig()

    async def add_context(call: CallModelData[Any]) -> ModelInputData:
        data = call.model_data
        if config.call_model_input_filter:
            filtered = config.call_model_input_filter(call)
            data = await filtered if inspect.isawaitable(filtered) else filtered
        items: list[Any] = list(data.input)
        if (last := _last_prompt(items)) is None:
            return data
        turn = _turn(call.context, config.group_id, items[: last + 1])
        is_first = last == len(items) - 1
        if block := await asyncio.to_thread(turns.context, turn, is_first_step=is_first):
            items.insert(last + 1, {"role": "user", "content": block})
        return replace(data, input=items)

    return {
        "run_config": replace(config, call_model_input_filter=add_context),
        "hooks": _Recorder(turns, config.group_id, hooks or RunHooks()),
    }


class _Recorder(RunHooksBase[Any, Any]):
    def __init__(self, turns: Turns, conversation: str | None, theirs: RunHooks[Any]) -> None:
        self._turns, self._conversation, self._theirs = turns, conversation, theirs
        for name in vars(RunHooksBase).keys() - vars(_Recorder).keys():
            if name.startswith("on_"):
                setattr(self, name, getattr(theirs, name))

    async def on_agent_end(self, context: AgentHookContext[Any], agent: Any, output: Any) -> None:
        await self._theirs.on_agent_end(context, agent, output)
        if (last := _last_prompt(context.turn_input)) is not None:
            turn = _turn(context.context, self._conversation, context.turn_input[: last + 1])
            reply = output if isinstance(output, str) else ""
            await asyncio.to_thread(self._turns.finish, turn, reply)


def _last_prompt(items: Sequence[Any]) -> int | None:
    prompts = (place for place, item in enumerate(items) if item.get("role") == "user")
    return max(prompts, default=None)


def _turn(run: Any, conversation: str | None, items: Sequence[Any]) -> Turn:
    def said() -> list[Message]:
        spoken = (item for item in items if item.get("role") in ("user", "assistant"))
        return [Message(item["role"], _text(item["content"])) for item in spoken]

    return Turn(run, conversation, said)


def _text(content: str | list[dict[str, Any]]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)
