"""The model that reads the excerpts, and may look further. Importing this takes seconds."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import lru_cache
from typing import Any

from oneira.config import RecallConfig
from oneira.config.providers import Endpoint
from oneira.errors import ConfigError, StoreError
from oneira.messages import Message
from oneira.recall import log, prompt
from oneira.recall.choice import NO_EXTRA, Choice
from oneira.recall.deadline import Deadline
from oneira.recall.evidence import Evidence
from oneira.redaction import redact

try:
    import pydantic_ai
except ImportError as error:
    raise ConfigError(NO_EXTRA) from error
from pydantic_ai import Agent, ModelSettings, RunContext, Tool, ToolDefinition, UsageLimits
from pydantic_ai.capabilities import PrepareTools
from pydantic_ai.direct import model_request
from pydantic_ai.messages import (
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ToolReturnPart,
)
from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile

pydantic_ai.BANNER_ENABLED = False  # it would land in a hook's or a command's output

MAX_CALLS = 4
_MAX_TOOL_CALLS = 12


def memory_search(
    context: RunContext[Evidence], query: str, since: date | None = None, until: date | None = None
) -> str:
    """Search memory again, in other words or between two dates."""
    return context.deps.search(query, since, until)


def memory_get(
    context: RunContext[Evidence], path: str, start: int | None = None, lines: int | None = None
) -> str:
    """Read around an excerpt (path is its number, such as "#2"), or a note's lines."""
    return context.deps.get(path, start, lines)


_OURS = [Tool(memory_search), Tool(memory_get)]


def ask(
    choice: Choice,
    evidence: Evidence,
    excerpts: str,
    history: Sequence[Message],
    extra_tools: Sequence[Any],
    deadline: Deadline,
) -> str:
    """The model's last words. Raises `TimeoutError` at the deadline."""
    view = evidence.view
    config = view.settings.recall
    allowed = {name.strip().lower() for name in config.tools_allow}
    extra = [tool if isinstance(tool, Tool) else Tool(tool) for tool in extra_tools]
    tools = {tool.name: tool for tool in (*extra, *_OURS) if tool.name.lower() in allowed}
    agent = Agent(
        _model(choice),
        name="active-memory",
        deps_type=Evidence,
        output_type=[str, type(None)],  # or an empty reply would be asked for again
        instructions=prompt.instructions(config, bool(tools)),
        tools=list(tools.values()),
        model_settings=_settings(config),
        retries=MAX_CALLS,
        capabilities=[PrepareTools(_until_the_last_call)],
    )
    request = prompt.request(config, evidence.query, history, excerpts)
    messages: list[ModelMessage] = []
    try:
        talk = _talk(agent, request, evidence, messages)
        return deadline.request(talk, is_callers=not isinstance(choice.model, Endpoint))
    finally:
        if config.persist_transcripts and messages:
            _save(evidence, messages)


def probe(choice: Choice, config: RecallConfig) -> float:
    """How many milliseconds the model takes over a word."""
    model, deadline = _model(choice), Deadline()
    deadline.allow(config.timeout_ms)
    hello = [ModelRequest.user_text_prompt("Reply with the word OK.")]
    deadline.request(model_request(model, hello, model_settings=_settings(config)))
    return deadline.elapsed_ms()


async def _talk(
    agent: Agent[Evidence, str | None],
    request: str,
    evidence: Evidence,
    messages: list[ModelMessage],
) -> str:
    limits = UsageLimits(request_limit=MAX_CALLS, tool_calls_limit=_MAX_TOOL_CALLS)
    async with agent.iter(request, deps=evidence, usage_limits=limits) as run:
        async for node in run:
            messages[:] = run.all_messages()
            if Agent.is_model_request_node(node) and evidence.model_calls < MAX_CALLS:
                evidence.model_calls += 1
                messages.append(node.request)
                node.request.parts = [_noted(part, evidence) for part in node.request.parts]
        return (run.result and run.result.output) or ""


def _noted(part: Any, evidence: Evidence) -> Any:
    """What a program's own tool returns is evidence too, and is sent on without secrets."""
    if not isinstance(part, ToolReturnPart) or part.tool_name in (tool.name for tool in _OURS):
        return part
    evidence.from_other_tools.append(redact(part.model_response_str()))
    return replace(part, content=evidence.from_other_tools[-1])


async def _until_the_last_call(
    context: RunContext[Evidence], tools: list[ToolDefinition]
) -> list[ToolDefinition]:
    return tools if context.run_step < MAX_CALLS else []


def _save(evidence: Evidence, messages: list[ModelMessage]) -> None:
    transcript = ModelMessagesTypeAdapter.dump_json(list(messages), indent=2).decode()
    try:
        log.save_transcript(evidence.view, redact(transcript).encode())
    except (StoreError, OSError) as error:
        logging.getLogger("oneira").warning("a recall's transcript was not saved: %s", error)


def _settings(config: RecallConfig) -> ModelSettings:
    """No retries: the reply is waiting, and the excerpts can go in without a summary."""
    settings = ModelSettings(max_retries=0)
    match config.thinking:
        case "off" | "adaptive":
            settings["thinking"] = config.thinking == "adaptive"
        case None:
            pass
        case effort:
            settings["thinking"] = effort
    return settings


def _model(choice: Choice) -> Model:
    model = choice.model
    return _connected(model, os.getpid()) if isinstance(model, Endpoint) else model


@lru_cache(maxsize=32)
def _connected(endpoint: Endpoint, process: int) -> Model:
    return connect(endpoint)


def connect(endpoint: Endpoint) -> Model:
    """A new client, whose connections belong to the event loop that first uses it."""
    try:
        return _client(endpoint)
    except ImportError as error:
        raise ConfigError(NO_EXTRA) from error


def _client(endpoint: Endpoint) -> Model:
    # Never without a key: a client would send one from the environment to this address instead.
    key, url = endpoint.key or "none", endpoint.base_url
    if endpoint.api == "anthropic-messages":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=url.removesuffix("/v1"))
        return AnthropicModel(endpoint.model, provider=anthropic)
    if endpoint.api == "google-generative-ai":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        google = GoogleProvider(api_key=key, base_url=url.removesuffix("/v1beta"))
        return GoogleModel(endpoint.model, provider=google)
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OpenAIResponsesModel if endpoint.api == "openai-responses" else OpenAIChatModel
    # The library knows only OpenAI's own models, and would keep `thinking` from all others.
    profile = None if endpoint.provider == "openai" else ModelProfile(supports_thinking=True)
    return kind(endpoint.model, provider=OpenAIProvider(api_key=key, base_url=url), profile=profile)
