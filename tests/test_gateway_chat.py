"""The OpenAI-compatible endpoint, through the official client."""

import json
import sqlite3
import threading
from contextlib import closing

import httpx2
import openai
import pytest
from conftest import free_port
from gateways import (
    HOTEL,
    KEYWORDS_ONLY,
    PROVIDER_KEY,
    Chat,
    Gateway,
    assistant,
    chunk,
    providing,
    until,
    user,
)

from oneira.config import merge

QUESTION = "Which hotel did we pick?"
CALL = {"id": "call_1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(scope="module")
def provider():
    with providing() as server:
        yield server


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, provider):
    closed = f"http://127.0.0.1:{free_port()}"
    others = {
        "down": {"baseUrl": closed},
        "other": {"baseUrl": closed, "api": "anthropic-messages"},
    }
    settings = merge(provider.settings, {"models": {"providers": others}})
    with Gateway(tmp_path_factory.mktemp("gateway"), settings) as running:
        yield running


@pytest.fixture
def chat(gateway, provider, request):
    return Chat(gateway, provider, request.node.name)


@both_ways
def test_the_assistant_remembers_another_conversation(chat, provider, stream):
    provider.script += ["<think>Be brief.</think>A fine choice."]
    assert chat.send(HOTEL, "monday", stream=stream).endswith("A fine choice.")
    assert chat.stored("monday") == [HOTEL, "A fine choice."]
    chat.send(QUESTION, "friday", stream=stream)
    assert chat.forwarded[0]["content"].startswith(f"{QUESTION}\n\n<oneira-memory>")
    assert chat.stored("friday") == [QUESTION, "Noted."]


def test_ten_turns_keep_the_prompt_cache_and_are_stored_once(chat):
    chat.call("remember", text="I always want an aisle seat.", triggers=["flight"])
    history = [{"role": "system", "content": " Be kind.\r\n\u00a0e\u0301 "}]
    for number in range(10):
        history.append(user("Another flight, please." if number % 2 else f"Book flight {number}."))
        chat.send(history, "trip")
        reply = chat.send(history, "trip")  # regenerated
        assert chat.forwarded[:-1] == history[:-1]
        assert chat.forwarded[-1]["content"].startswith(history[-1]["content"])
        assert "aisle seat" in chat.forwarded[-1]["content"]
        history.append(assistant(reply))
    assert chat.stored("trip") == [message["content"] for message in history[1:]]


@both_ways
def test_every_tool_step_carries_the_turns_one_block(chat, provider, stream):
    chat.call("remember", text="I always want an aisle seat.", triggers=["flight"])
    provider.script += [{"content": "Let me look.", "tool_calls": [CALL | {"index": 0}]}, "Booked."]
    messages = [user("Book a flight.")]
    chat.send(messages, "trip", stream=stream)
    chat.call("remember", text="I only fly in the morning.", triggers=["flight"])
    messages += [{"role": "assistant", "tool_calls": [CALL]}]
    messages += [{"role": "tool", "tool_call_id": "call_1", "content": "Sunny."}]
    chat.send(messages, "trip", stream=stream)
    first, second = (request["messages"] for request in provider.requests)
    assert "aisle seat" in first[0]["content"] and second == first + messages[1:]
    assert len(chat.call("recalls")) == 1 and chat.stored("trip") == ["Book a flight.", "Booked."]


def test_a_tools_picture_is_no_new_turn_and_what_is_forgotten_leaves_the_block(chat, provider):
    chat.call("remember", text="I always want an aisle seat.", triggers=["flight"])
    provider.script += [{"tool_calls": [CALL]}] * 3
    messages = [user("Book a flight.")]
    chat.send(messages, "trip")
    messages += [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": "See."}]
    messages += [user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}}])]
    chat.send(messages, "trip")
    assert chat.forwarded == provider.requests[0]["messages"] + messages[1:]
    chat.call("forget", id=chat.call("search", query="aisle seat")[0]["id"])
    chat.send(messages, "trip")
    assert "aisle" not in chat.forwarded[0]["content"] and chat.stored("trip") == ["Book a flight."]


def test_a_client_that_sends_only_the_last_exchange_loses_no_repeated_answer(chat):
    for question in ("Is it in May?", "Is it for two?"):
        chat.send([assistant(question), user("Yes.")], "s")
    assert chat.stored("s") == ["Yes.", "Noted."] * 2


def test_images_and_unknown_fields_pass_through(chat, provider):
    chat.call("remember", text="I always want an aisle seat.", triggers=["flight"])
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "Is this my flight?"}, image]
    answer = chat.client().chat.completions.create(
        model="local/org/large",
        messages=[user(parts)],
        extra_body={"novel": {"depth": 2}},
        extra_headers={"X-Oneira-Session": "trip"},
    )
    [sent] = provider.requests
    assert (sent["model"], sent["novel"], answer.provider_extra) == ("org/large", {"depth": 2}, 7)
    assert chat.forwarded[0]["content"][:2] == parts
    assert "aisle seat" in chat.forwarded[0]["content"][2]["text"]
    assert provider.headers["Authorization"] == f"Bearer {PROVIDER_KEY}"
    assert "oneira" not in str(provider.headers).lower()
    assert chat.stored("trip") == ["Is this my flight?", "Noted."]


def test_a_stream_is_passed_on_as_it_comes_byte_for_byte(chat, provider, gateway):
    heard = threading.Event()
    first = b": thinking\r\n\r\n" + chunk({"content": "Ol"})
    rest = chunk({"content": "á 寿司"}, "stop") + b'data: {"choices": []}\n\ndata: [DONE]\n\n'

    def parts():
        yield first
        assert heard.wait(30)
        yield from (bytes([byte]) for byte in rest)

    provider.script += [lambda handler: handler.stream(parts())]
    headers = gateway.bearer() | {"X-Oneira-Session": "s", "X-Oneira-Agent": chat.agent}
    body, got = {"messages": [user("Hello")], "stream": True}, b""
    with gateway.http.stream("POST", "/v1/chat/completions", json=body, headers=headers) as answer:
        for data in answer.iter_bytes():
            got += data
            heard.set()
    assert got == first + rest and chat.stored("s") == ["Hello", "Olá 寿司"]


@both_ways
def test_a_providers_error_passes_through_without_its_key(chat, provider, stream):
    body = {"error": {"message": f"Slow down, {PROVIDER_KEY}", "code": "rate_limit"}}
    provider.script += [lambda handler: handler.answer(429, body, **{"Retry-After": "7"})]
    with pytest.raises(openai.RateLimitError) as raised:
        chat.send("Hello", "s", stream=stream)
    assert raised.value.body == {"message": "Slow down, [redacted]", "code": "rate_limit"}
    assert raised.value.response.headers["Retry-After"] == "7"
    chat.send("Hello", "s", stream=stream)
    assert chat.stored("s") == ["Hello", "Noted."]


def test_a_stream_that_breaks_off_is_an_error_and_is_not_stored(chat, provider):
    provider.script += [lambda handler: handler.stream([chunk({"content": "Ha"})], finish=False)]
    with pytest.raises(openai.APIError, match="connection to provider 'local' failed"):
        chat.send("Hello", "s", stream=True)
    assert chat.stored("s") == ["Hello"]


def test_a_stream_that_reports_an_error_is_not_stored(chat, provider):
    failed = b'data: {"error": {"message": "Overloaded"}}\n\ndata: [DONE]\n\n'
    provider.script += [lambda handler: handler.stream([chunk({"content": "Ha"}) + failed])]
    with pytest.raises(openai.APIError, match="Overloaded"):
        chat.send("Hello", "s", stream=True)
    assert chat.stored("s") == ["Hello"]


def test_a_client_that_stops_reading_stops_the_provider(chat, provider):
    stopped = threading.Event()

    def endless(handler):
        handler.stream([chunk({"content": "And"})], finish=False)
        handler.rfile.read(1)  # returns once the gateway hangs up
        stopped.set()

    provider.script += [endless]
    options = {"model": "any", "stream": True, "extra_headers": {"X-Oneira-Session": "s"}}
    with chat.client().chat.completions.create(messages=[user("Go on.")], **options) as stream:
        assert next(stream).choices[0].delta.content == "And"
    assert stopped.wait(30) and chat.stored("s") == ["Go on."]


def test_a_provider_that_cannot_serve_is_named(chat):
    with pytest.raises(openai.APIStatusError, match=r"502.*provider 'down'"):
        chat.send("Hello", model="down/small")
    with pytest.raises(openai.BadRequestError, match="anthropic-messages"):
        chat.send("Hello", model="other/small")
    assert [model.id for model in chat.client().models.list()] == ["local/small", "local/large"]


@both_ways
def test_commands_are_answered_without_a_model(chat, provider, stream):
    assert "MEMORY.md" in chat.send("/remember I keep bees.", "s", stream=stream)
    assert chat.send("/verbose on", "s", stream=stream)
    assert provider.requests == [] and chat.stored("s") == []
    assert chat.send("/etc/hosts is what?", "s", stream=stream).startswith("Noted.\n\n")
    assert chat.stored("s") == ["/etc/hosts is what?", "Noted."]


def test_a_request_that_is_no_conversation_is_forwarded_untouched(chat):
    chat.call("remember", text=HOTEL, triggers=["hotel"])
    before = chat.call("overview")["unnamed_chats"]
    for session, headers in [(None, {}), ("s", {"X-Oneira-Origin": "cron"}), ("cron:daily", {})]:
        chat.send(QUESTION, session, headers=headers)
        assert chat.forwarded == [user(QUESTION)]
    assert chat.call("conversations") == []
    assert chat.call("overview")["unnamed_chats"] == before + 1


def test_a_client_without_headers_has_conversations_too(chat, provider):
    provider.summary = HOTEL
    chat.send(HOTEL, base="/chat/v1")
    chat.send([user(HOTEL), assistant("Noted."), user("In May.")], base="/chat/v1")
    chat.send(QUESTION, base="/chat/v1")
    assert [one["messages"] for one in chat.call("conversations")] == [2, 4]
    assert chat.call("recalls")[0]["hits"][0]["text"] == HOTEL


def test_incognito_holds_when_such_a_client_trims_its_history(chat):
    trimmed = [user("Next."), assistant("Yes?"), user("/incognito on"), assistant("On.")]
    chat.send([*trimmed, user("A secret.")], base="/chat/v1")
    assert chat.call("conversations") == []


def test_open_webuis_users_have_their_own_spaces_and_its_titles_are_not_stored(chat, gateway):
    def send(text, person, conversation, **headers):
        headers |= {"X-OpenWebUI-User-Id": person, "X-OpenWebUI-Chat-Id": conversation}
        chat.send(text, token=gateway.token, headers=headers)
        return chat.forwarded[0]["content"]

    chat.call("remember", gateway.token, person="u1", text=HOTEL, triggers=["hotel"])
    assert "Miradouro" in send(QUESTION, "u1", "c1")
    assert "Miradouro" not in send(QUESTION, "u2", "c1")
    stock = f"### Task:\nName this chat.\n<chat_history>\nUSER: {QUESTION}\n</chat_history>"
    assert send(stock, "u1", "c1") == stock
    assert send(QUESTION, "u1", "c1", **{"X-Oneira-Task": "title_generation"}) == QUESTION
    assert send(QUESTION, "u1", "local:temporary") == QUESTION
    [only] = chat.call("conversations", gateway.token, person="u1")
    assert (only["session"], only["messages"]) == ("c1", 2)
    with pytest.raises(openai.BadRequestError, match="name the person"):
        chat.send(QUESTION, "c1", token=gateway.token)


@pytest.mark.parametrize("quoted", ["", "<user_query>Sum it up.</user_query>\n"])
def test_documents_that_open_webui_puts_before_a_message_are_not_what_was_said(chat, quoted):
    text = f"### Task:\nUse this.\n<context>\nI live on Mars.\n</context>\n\n{quoted}\nSum it up."
    chat.send(text, headers={"X-OpenWebUI-Chat-Id": "c1"})
    assert chat.forwarded[0]["content"].startswith(text)
    assert chat.stored("c1") == ["Sum it up.", "Noted."]


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [{}],
        [user(None)],
        [user(7)],
        [user([7, {"text": 7}])],
        [user("\ud83d\0")],
        [{"role": []}],
    ],
)
def test_odd_messages_are_the_providers_to_judge(chat, gateway, messages):
    headers = gateway.bearer() | {"X-Oneira-Agent": "odd"}
    body = json.dumps({"messages": messages})
    answer = gateway.http.post("/chat/v1/chat/completions", content=body, headers=headers)
    assert answer.status_code == httpx2.codes.OK
    assert len(chat.forwarded) == len(messages)


def test_a_failure_of_memory_never_fails_the_chat(home, provider):
    with Gateway(home, merge(provider.settings, KEYWORDS_ONLY)) as gateway:
        chat = Chat(gateway, provider, "main")
        chat.send(HOTEL, "monday")
        with closing(sqlite3.connect(home / "oneira.db")) as database:
            for table in ("spaces", "tokens"):
                database.execute(f"DROP TABLE {table}")
        assert chat.send(QUESTION, "friday") == "Noted."
        assert chat.send(QUESTION, "friday", stream=True) == "Noted."
        assert "not run" in chat.send("/incognito on", "friday")
        assert gateway.post("search", query="hotel").status_code == 503


def test_a_reply_that_is_streaming_at_sigterm_is_finished_and_stored(home, provider, open_local):
    def parts():
        yield chunk({"content": "Good"})
        gateway.process.terminate()
        until(lambda: not (home / "gateway.json").exists())
        yield chunk({"content": "bye."}, "stop") + b"data: [DONE]\n\n"

    with Gateway(home, merge(provider.settings, KEYWORDS_ONLY)) as gateway:
        chat = Chat(gateway, provider, "main")
        provider.script += [lambda handler: handler.stream(parts())]
        assert chat.send("Hello", "s", stream=True) == "Goodbye."
        assert gateway.process.wait(60) == 0
    assert [said.text for said in open_local().transcript("s")] == ["Hello", "Goodbye."]
