"""Where a model named '<provider>/<model>' is served, and with which key."""

import os
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast, get_args

from oneira.config.schema import Provider, Settings, expand
from oneira.errors import ConfigError

Api = Literal[
    "openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"
]


class _Known(NamedTuple):
    base_url: str
    key_variables: tuple[str, ...] = ()
    api: Api = "openai-completions"


_KNOWN = {
    "openai": _Known("https://api.openai.com/v1", ("OPENAI_API_KEY",)),
    "anthropic": _Known("https://api.anthropic.com", ("ANTHROPIC_API_KEY",), "anthropic-messages"),
    "google": _Known(
        "https://generativelanguage.googleapis.com",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "google-generative-ai",
    ),
    "openrouter": _Known("https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "groq": _Known("https://api.groq.com/openai/v1", ("GROQ_API_KEY",)),
    "cerebras": _Known("https://api.cerebras.ai/v1", ("CEREBRAS_API_KEY",)),
    "mistral": _Known("https://api.mistral.ai/v1", ("MISTRAL_API_KEY",)),
    "deepseek": _Known("https://api.deepseek.com/v1", ("DEEPSEEK_API_KEY",)),
    "together": _Known("https://api.together.xyz/v1", ("TOGETHER_API_KEY",)),
    "xai": _Known("https://api.x.ai/v1", ("XAI_API_KEY",)),
    "ollama": _Known("http://127.0.0.1:11434/v1"),
    "lmstudio": _Known("http://127.0.0.1:1234/v1"),
    "llama-cpp": _Known("http://127.0.0.1:8080/v1"),
    "vllm": _Known("http://127.0.0.1:8000/v1"),
}


@dataclass(frozen=True)
class Endpoint:
    provider: str
    model: str  # as the provider knows it
    base_url: str  # with no slash at its end
    api: Api
    key: str = field(repr=False)  # empty for a server that needs none


def is_known(settings: Settings, name: str) -> bool:
    """Whether `name` starts with a provider that is well known or configured."""
    provider, slash, _ = name.partition("/")
    return bool(slash) and (provider in _KNOWN or provider in settings.models.providers)


def endpoint(settings: Settings, name: str) -> Endpoint:
    """Look up '<provider>/<model>'. A `ConfigError` says what is missing."""
    provider, _, model = name.partition("/")
    if not (provider and model):
        raise ConfigError(f"a model is named '<provider>/<model>', not {name!r}")
    where = f"models.providers.{provider}"
    chosen = settings.models.providers.get(provider) or Provider()
    known = _KNOWN.get(provider, _Known(""))
    base_url = expand(chosen.base_url or known.base_url).rstrip("/")
    if not base_url.startswith(("http://", "https://")):
        raise ConfigError(f"the model {name!r} needs an http(s) address in {where}.baseUrl")
    api = chosen.api or known.api
    if api == "ollama":  # OpenClaw speaks Ollama's own protocol, one level above OpenAI's
        api, base_url = "openai-completions", f"{base_url.removesuffix('/v1')}/v1"
    if api not in get_args(Api):
        raise ConfigError(f"{where}.api must be one of {', '.join(get_args(Api))}, not {api!r}")
    key = _key(chosen.api_key, where) or next(
        filter(None, map(os.environ.get, known.key_variables)), ""
    )
    if not key and known.key_variables and base_url == known.base_url:
        raise ConfigError(f"the model {name!r} needs ${known.key_variables[0]} or {where}.apiKey")
    return Endpoint(provider, model, base_url, cast(Api, api), key.strip())


def _key(value: object, where: str) -> str:
    match value:
        case None:
            return ""
        case str() | int():
            return expand(str(value))
        case {"source": "env", "id": str() as variable}:  # OpenClaw's reference to a secret
            return expand(f"${{{variable}}}")
    raise ConfigError(f"{where}.apiKey must be the key, or ${{VARIABLE}}")
