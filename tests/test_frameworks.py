"""Each framework's real run loop, around a model that calls one tool and then answers."""

import asyncio
import json
import re
from pathlib import Path

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from histories import texts
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from oneira import Memory, Message
from oneira.hosts import langchain, openai_agents
from oneira.hosts import pydantic_ai as pydantic_host

HOTEL, QUESTION = "We picked the Hotel Miradouro for Lisbon.", "Which hotel did we pick?"
REPLY = "Here you are."

agents.set_tracing_disabled(True)


def weather() -> str:
    """Today's weather."""
    return "sunny"


def blocks(prompt):
    return re.findall(r"<oneira-memory>.*?</oneira-memory>", prompt, re.DOTALL)


class PydanticAI:
    def __init__(self, *memory):
        self.prompts, self.history = [], []
        model = FunctionModel(self.answer, stream_function=self.stream)
        capability = pydantic_host.OneiraMemory(*memory)
        self.agent = pydantic_ai.Agent(model, tools=[weather], capabilities=[capability])

    def answer(self, messages, info):
        self.prompts.append(repr(messages))
        part = ToolCallPart("weather", {}) if len(self.prompts) % 2 else TextPart(REPLY)
        return ModelResponse([part])

    async def stream(self, messages, info):
        self.answer(messages, info)
        yield {0: DeltaToolCall("weather", "{}")} if len(self.prompts) % 2 else REPLY

    async def run(self, text, how):
        options = {"message_history": self.history}
        if how == "sync":
            result = await asyncio.to_thread(self.agent.run_sync, text, **options)
        elif how == "async":
            result = await self.agent.run(text, **options)
        else:
            async with self.agent.run_stream(text, **options) as result:
                await result.get_output()
        self.history = result.all_messages()


class ChatModel(BaseChatModel):
    prompts: list = []  # noqa: RUF012
    calls_tools: bool = True
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append("\n".join(message.text for message in messages))
        call = {"name": "weather", "args": {}, "id": f"call{len(self.prompts)}"}
        calls = self.calls_tools and len(self.prompts) % 2
        message = AIMessage("", tool_calls=[call]) if calls else AIMessage(REPLY)
        return ChatResult(generations=[ChatGeneration(message=message)])


class LangChain:
    def __init__(self, *memory):
        model, middleware = ChatModel(), [langchain.OneiraMemory(*memory)]
        self.prompts = model.prompts
        self.agent = create_agent(
            model, [weather], middleware=middleware, checkpointer=InMemorySaver()
        )

    async def run(self, text, how):
        arguments = {"messages": text}, {"configurable": {"thread_id": 7}}
        if how == "sync":
            self.agent.invoke(*arguments)
        elif how == "async":
            await self.agent.ainvoke(*arguments)
        else:
            assert [chunk async for chunk in self.agent.astream(*arguments, stream_mode="messages")]
        self.history = list(self.agent.get_state_history(arguments[1]))


class OpenAIAgents:
    def __init__(self, *memory):
        self.memory, self.model = memory, ScriptedModel()
        self.session = agents.SQLiteSession("s")
        self.agent = agents.Agent("a", model=self.model, tools=[agents.function_tool(weather)])

    @property
    def prompts(self):
        return [json.dumps(call.input) for call in self.model.calls]

    async def run(self, text, how, **own):
        call = function_call("weather", {}, call_id=f"call{len(self.prompts)}")
        self.model.extend([[call], [assistant_message(REPLY)]])
        options = {"session": self.session} | openai_agents.with_memory(*self.memory, **own)
        if how == "sync":
            result = await asyncio.to_thread(agents.Runner.run_sync, self.agent, text, **options)
        elif how == "async":
            result = await agents.Runner.run(self.agent, text, **options)
        else:
            result = agents.Runner.run_streamed(self.agent, text, **options)
            assert [event async for event in result.stream_events()]
        self.history = result.to_input_list(), await self.session.get_items()


@pytest.fixture(params=[PydanticAI, LangChain, OpenAIAgents])
def framework(request):
    return request.param


@pytest.mark.parametrize("how", ["sync", "async", "stream"])
def test_a_turn_recalls_once_and_records_both_sides_once(framework, how, local, monkeypatch):
    local.record("monday", [Message("user", HOTEL)])
    local.sync()
    asked, recall = [], local.recall
    monkeypatch.setattr(local, "recall", lambda *a, **k: asked.append(a[0]) or recall(*a, **k))
    host = framework(local)
    for text in (QUESTION, "Thanks", "Thanks"):
        asyncio.run(host.run(text, how))

    first, after_tool, next_turn, *_ = map(blocks, host.prompts)
    assert first == after_tool and len(first) == 1 and "Miradouro" in first[0]
    assert first[0] not in next_turn
    assert asked == [QUESTION, "Thanks", "Thanks"]
    assert "oneira-memory" not in repr(host.history)
    [session] = {row["session"] for row in local.conversations()} - {"monday"}
    assert texts(local, session) == [QUESTION, REPLY, "Thanks", REPLY, "Thanks", REPLY]


def test_a_failing_memory_does_not_fail_the_turn(framework, caplog):
    def unreachable(run):
        raise OSError("the disk is gone")

    host = framework(unreachable)
    asyncio.run(host.run(QUESTION, "async"))

    assert REPLY in repr(host.history)
    assert "the disk is gone" in caplog.text


def test_each_person_has_their_own_memory(framework, local):
    people = ["ana"]
    host = framework(lambda run: local.sibling("main", people[0]), lambda run: "chat")
    asyncio.run(host.run(HOTEL, "async"))
    people[0] = "bo"
    asyncio.run(host.run(QUESTION, "async"))

    assert "Miradouro" not in "".join(blocks(host.prompts[-1]))
    assert texts(local.sibling("main", "bo"), "chat") == [QUESTION, REPLY]


def test_a_scheduled_run_gets_nothing_and_leaves_nothing(framework, local):
    local.record("monday", [Message("user", HOTEL)])
    host = framework(local, "nightly", "cron")
    asyncio.run(host.run(QUESTION, "async"))

    assert blocks(host.prompts[0]) == texts(local, "nightly") == []


def test_a_runs_own_hooks_and_filter_keep_working(local):
    heard = []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            heard.append(result)

        async def on_agent_end(self, context, agent, output):
            heard.append(output)

    def brief(call):
        call.model_data.instructions = "Be brief."
        return call.model_data

    host, config = (
        OpenAIAgents(local),
        agents.RunConfig(call_model_input_filter=brief, group_id="g"),
    )
    parts = [{"role": "user", "content": [{"type": "input_text", "text": HOTEL}]}]
    asyncio.run(host.run(parts, "async", hooks=Hooks(), run_config=config))

    assert heard == ["sunny", REPLY]
    assert host.model.last_call.system_instructions == "Be brief."
    assert texts(local, "g") == [HOTEL, REPLY]


PAGE = (Path(__file__).parents[1] / "docs/hosts/python.md").read_text()


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=len)
def test_the_examples_in_the_docs_work(example, capsys):
    prompts = []

    def answer(messages, info):
        prompts.append(repr(messages))
        return ModelResponse([TextPart(REPLY)])

    if "pydantic_ai" in example:
        model = FunctionModel(answer)
    elif "langchain" in example:
        prompts = (model := ChatModel(calls_tools=False)).prompts
    else:
        model = ScriptedModel([[assistant_message(REPLY)] for _ in range(2)])
    exec(re.sub(r'"(openai:)?gpt-5"', "model", example), {"model": model})
    Memory().close()

    assert capsys.readouterr().out == f"{REPLY}\n"
    assert "Miradouro" in blocks(prompts[-1] if prompts else repr(model.last_call.input))[0]
