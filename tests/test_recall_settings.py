"""Every key of Active Memory's, and the choice of a model. `test_privacy` has who reads what."""

import json

import providers
import pytest
from conftest import active
from providers import APIS, HOTEL, KEY, QUESTION, SUMMARY, Call, silence

from oneira import Message
from oneira.config import merge

deep, provider = providers.deep, providers.provider  # fixtures

JOKE = "Tell me a joke"
GROUP = "agent:main:telegram:group:G1"
HISTORY = [
    Message(role, f"{role}{number} {'x' * 300} end{number}")
    for number in range(4)
    for role in ("user", "assistant")
]


@pytest.fixture
def sent(deep, provider):
    """The request that these keys lead to."""

    def request(**config):
        assert deep(**config).recall(QUESTION, "friday", history=HISTORY).model_calls
        return provider.requests[-1]

    return request


def turns(request):
    return [m.text.split()[0] for m in HISTORY if m.text.split()[0] in request.last]


def test_enabled(deep, open_local):
    plugin_off = {"plugins": {"entries": {"active-memory": {"enabled": False}}}}
    assert deep().recall(QUESTION, "friday").status == "recalled"
    recall = deep(enabled=False).recall(QUESTION, "friday")
    assert (recall.status, recall.context) == ("skipped", "")
    assert open_local(plugin_off).recall(QUESTION, "friday").status == "skipped"


@pytest.mark.parametrize(
    ("mode", "calls", "statuses"),
    [
        ("escalate", [1, 0, 0], ["none", "no-intent", "matched"]),
        ("always", [1, 1, 1], ["none", "none", "none"]),
        ("off", [0, 0, 0], ["skipped", "skipped", "matched"]),
    ],
)
def test_mode(deep, provider, mode, calls, statuses):
    memory, provider.script = deep(mode=mode), ["NONE"]
    memory.remember("Deploys need a second pair of eyes.", triggers=["ship it"])
    recalls = [memory.recall(text, "friday") for text in (QUESTION, JOKE, "Let's ship it")]
    assert [recall.model_calls for recall in recalls] == calls
    assert [recall.status for recall in recalls] == statuses
    assert "second pair" in recalls[2].context


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({}, "advanced"),
        ({"agents": ["other"]}, None),
        ({"allowedChatTypes": ["direct"]}, None),
        ({"allowedChatIds": ["g1"]}, "advanced"),
        ({"allowedChatIds": ["g2"]}, None),
        ({"allowedChatIds": ["g1"], "deniedChatIds": ["G1"]}, None),
    ],
)
def test_the_advanced_path(open_local, change, path):
    config = active(**{"agents": ["main"], "allowedChatTypes": ["group"]} | change)
    recall = open_local(config).recall(QUESTION, GROUP)
    assert (recall.path, recall.status == "skipped") == (path, path is None)


def test_the_order_of_models(deep, open_local, provider):
    def asked(settings, **options):
        recall = open_local(settings).recall(QUESTION, "friday", **options)
        assert recall.model == f"local/{provider.requests[-1].body['model']}"
        return recall.model

    settings = provider.settings(model=None, modelFallback="local/fallback")
    assert asked(settings) == "local/fallback"
    settings["agents"] = {"defaults": {"model": {"primary": "signed-in-elsewhere/big"}}}
    assert asked(settings) == "local/fallback"
    settings["agents"] = {"defaults": {"model": {"primary": "local/default"}}}
    assert asked(settings) == "local/default"
    settings["agents"]["entries"] = {"main": {"model": {"primary": "local/agent"}}}
    assert asked(settings) == "local/agent"
    assert asked(settings, model="signed-in-elsewhere/big") == "local/agent"
    assert asked(settings, model="local/own") == "local/own"
    assert asked(merge(settings, active(model="local/a/b")), model="local/own") == "local/a/b"


def test_a_providers_address_and_key_come_from_the_environment(
    deep, open_local, provider, monkeypatch, caplog
):
    def recall(name, **keys):
        settings = {"models": {"providers": {name: keys}}} | active(model=f"{name}/m")
        return open_local(settings).recall(QUESTION, "friday").status

    url = provider.settings()["models"]["providers"]["local"]["baseUrl"]
    monkeypatch.setenv("MY_URL", url)
    assert recall("mine", baseUrl="${MY_URL}", apiKey="${MY_KEY}") == "unavailable"
    assert "${MY_KEY}" in caplog.text
    monkeypatch.setenv("MY_KEY", "first")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "second")
    assert recall("mine", baseUrl="${MY_URL}", apiKey="${MY_KEY}") == "recalled"
    assert recall("anthropic", baseUrl=url) == "recalled"
    assert recall("ollama", baseUrl=url.removesuffix("/v1"), api="ollama") == "recalled"
    mine, anthropic, _ = provider.requests
    assert "Bearer first" in mine.headers.values()
    assert anthropic.path.startswith("/v1/messages")
    assert "second" in str(anthropic.headers)


def test_api(sent):
    assert [sent(api=api).path.partition("?")[0] for api in APIS] == [
        "/v1/chat/completions",
        "/v1/responses",
        "/v1/messages",
        "/v1beta/models/m:generateContent",
    ]


def test_a_configured_workspace_is_read(open_local, tmp_path):
    for name in ("default", "own"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "MEMORY.md").write_text(f"- We picked the {name} hotel.\n")
    agents = {"defaults": {"workspace": str(tmp_path / "default")}}
    assert "default hotel" in open_local({"agents": agents}).recall(QUESTION, "a").context
    agents["entries"] = {"main": {"workspace": str(tmp_path / "own")}}
    assert "own hotel" in open_local({"agents": agents}).recall(QUESTION, "a").context


def test_query_mode(sent):
    assert turns(sent(queryMode="message")) == []
    assert turns(sent()) == ["user2", "user3", "assistant3"]
    assert len(turns(full := sent(queryMode="full"))) == 8
    assert "end0" in full.last


def test_the_size_of_recent(sent):
    def lengths(request):
        lines = (line.partition(": ") for line in request.last.splitlines())
        return {role: len(text) for role, _, text in lines if role in ("user", "assistant")}

    assert turns(sent(recentUserTurns=0)) == ["assistant3"]
    assert turns(sent(recentAssistantTurns=2)) == ["user2", "assistant2", "user3", "assistant3"]
    assert lengths(sent()) == {"user": 220, "assistant": 180}
    assert lengths(sent(recentUserChars=50)) == {"user": 50, "assistant": 180}
    assert lengths(sent(recentAssistantChars=60)) == {"user": 220, "assistant": 60}


def test_the_prompt(sent):
    def prompt(**config):
        return sent(**config).body["messages"][0]["content"]

    by_mode = {"message": "strict", "recent": "balanced", "full": "contextual"}
    styles = [*by_mode.values(), "recall-heavy", "precision-heavy", "preference-only"]
    prompts = {style: prompt(promptStyle=style) for style in styles}
    assert len(set(prompts.values())) == 6
    assert all(prompt(queryMode=mode) == prompts[style] for mode, style in by_mode.items())
    assert prompt(promptAppend="Be brief.") == f"{prompts['balanced']}\n\nBe brief."
    assert prompt(promptOverride="Mine {x}.", promptAppend="More.") == "Mine {x}.\n\nMore."
    assert HOTEL in sent(promptOverride="Mine.").last


def test_thinking(sent):
    def effort(**config):
        return sent(model="local/qwen3:8b", **config).body.get("reasoning_effort")

    assert [effort(), effort(thinking="low"), effort(thinking="off")] == [None, "low", "none"]


def test_tools_allow(sent):
    assert sent().tools == ["memory_search", "memory_get"]
    assert sent(toolsAllow=["memory_get", "*", "exec", "group:web"]).tools == ["memory_get"]
    assert sent(toolsAllow=[]).tools == []


@pytest.mark.parametrize("size", [40, 220, 1000])
def test_max_summary_chars(deep, provider, size):
    provider.script = ["Miradouro Lisbon " * 100]
    summary = deep(maxSummaryChars=size).recall(QUESTION, "friday").context.splitlines()[2]
    assert size - 12 < len(summary) <= size
    assert summary.endswith(("Miradouro…", "Lisbon…"))


@pytest.mark.parametrize("size", [200, 500, 1500])
def test_max_context_chars(deep, provider, size):
    memory = deep(maxContextChars=size, maxSummaryChars=1000)
    picks = (f"We picked the hotel Miradouro, and room {n} in Lisbon." for n in range(40))
    memory.record("rooms", [Message("user", pick) for pick in picks])
    for step in ("Miradouro Lisbon " * 100, 500):
        provider.script = [step]
        context = memory.recall(QUESTION, f"asking{len(provider.requests)}").context
        assert size * 0.4 < len(context) <= size


def test_transcripts_are_kept_on_request_and_are_no_source(deep, provider, home):
    deep().recall(QUESTION, "friday")
    assert list(home.rglob("recall-*.json")) == []
    provider.script = [Call("memory_search", {"query": "zeppelin"}), SUMMARY]
    memory = deep(persistTranscripts=True, transcriptDir="../../audit/mine")
    memory.recall(QUESTION, "friday")
    [path] = home.rglob("recall-*.json")
    assert path.parts[-4:-1] == ("transcripts", "audit", "mine")
    assert all(part in json.dumps(json.loads(path.read_text())) for part in (SUMMARY, "zeppelin"))
    assert KEY not in path.read_text()
    assert all("zeppelin" not in hit.text for hit in memory.search("zeppelin"))


def test_the_cache_lasts_until_anything_changes(deep, clock, home):
    memory = deep(cacheTtlMs=600_000)

    def is_cached(session="friday", **options):
        recall = memory.recall(QUESTION, session, **options)
        assert SUMMARY in recall.context
        return recall.model_calls == 0

    assert [is_cached(), is_cached()] == [False, True]
    assert not is_cached("saturday")
    assert not is_cached(history=HISTORY)
    clock.advance(seconds=599)
    assert is_cached()
    for change in (
        lambda: clock.advance(seconds=2),
        lambda: memory.record("sunday", [Message("user", "It rained.")]),
        lambda: (memory.workspace / "memory" / "a.md").write_text("- Buy stamps\n"),
        lambda: (memory.workspace / "memory" / "a.md").write_text("- Buy string\n"),
        lambda: memory.forget_conversation("sunday"),
        lambda: (home / "oneira.json").write_text(json.dumps(active(promptAppend="Hi."))),
    ):
        change()
        memory.sync()
        assert [is_cached(), is_cached()] == [False, True]
    memory = deep(cacheTtlMs=0)
    assert [is_cached(), is_cached()] == [False, False]


@pytest.mark.parametrize(
    ("config", "times", "seconds"),
    [({}, 3, 60), ({"circuitBreakerMaxTimeouts": 1, "circuitBreakerCooldownMs": 300_000}, 1, 300)],
)
def test_the_deadline_and_the_circuit_breaker(deep, provider, clock, config, times, seconds):
    def stall(count):
        provider.script = [silence]
        for _ in range(count):
            assert deep(timeoutMs=1000, **config).recall(QUESTION, "a").status == "timeout"
        provider.script = [SUMMARY]

    patient = deep(cacheTtlMs=0, **config)
    patient.recall(QUESTION, "a")
    stall(min(times - 1, 1))
    assert SUMMARY in patient.recall(QUESTION, "a").context  # and the count starts again
    stall(times)
    clock.advance(seconds=seconds - 1)
    resting = patient.recall(QUESTION, "a")
    assert (resting.status, resting.model_calls) == ("unavailable", 0)
    assert HOTEL in resting.context
    clock.advance(seconds=2)
    assert SUMMARY in patient.recall(QUESTION, "a").context


def test_logging(deep, caplog):
    deep().recall(QUESTION, "friday")
    assert caplog.messages == []
    deep(logging=True).recall(QUESTION, "friday")
    [line] = caplog.messages
    assert all(part in line for part in ("recalled", "model_calls=1", "friday"))
    assert "hotel" not in line.lower()


def test_openclaws_own_keys_are_accepted_with_no_effect(sent):
    assert sent(fastMode=True, setupGraceTimeoutMs=30_000).body == sent().body
