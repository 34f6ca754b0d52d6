"""A scripted model on loopback, which speaks the protocol that a request's path asks for."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from conftest import active

from oneira import Message

KEY = "the-key-of-these-tests"
HOTEL = "We picked the Hotel Miradouro for Lisbon."
QUESTION = "Which hotel did we pick?"
SUMMARY = "The user picked Miradouro, in Lisbon."
APIS = ["openai-completions", "openai-responses", "anthropic-messages", "google-generative-ai"]


class Call(NamedTuple):
    tool: str
    arguments: dict


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    @property
    def last(self):
        return self.body["messages"][-1]["content"]


def completion(step, id):
    message, finish = {"content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        message = {"tool_calls": [{"id": id, "type": "function", "function": function}]}
        finish = "tool_calls"
    choice = {"index": 0, "message": message | {"role": "assistant"}, "finish_reason": finish}
    return {"id": id, "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def response(step, id):
    text = {"type": "output_text", "text": step, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if isinstance(step, Call):
        arguments = json.dumps(step.arguments)
        item = {"type": "function_call", "call_id": id, "name": step.tool, "arguments": arguments}
    whole = {"id": id, "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    return whole | {"output": [item | {"id": id, "status": "completed"}]}


def anthropic_message(step, id):
    part, stop = {"type": "text", "text": step}, "end_turn"
    if isinstance(step, Call):
        part = {"type": "tool_use", "id": id, "name": step.tool, "input": step.arguments}
        stop = "tool_use"
    whole = {"id": id, "type": "message", "role": "assistant", "model": "m", "content": [part]}
    return whole | {"stop_reason": stop, "usage": {"input_tokens": 1, "output_tokens": 1}}


def google_content(step, id):
    part = {"text": step}
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return {"responseId": id, "modelVersion": "m", "candidates": [candidate]}


SHAPES = {
    "/v1/chat/completions": completion,
    "/v1/responses": response,
    "/v1/messages": anthropic_message,
    "/v1beta/models/": google_content,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(Request(self.path, dict(self.headers), body))
        step = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        server.asked.set()
        if callable(step):
            with suppress(OSError):
                step(self)
            self.close_connection = True
            return server.hung_up.set()
        if isinstance(step, int):
            return self.send(step, {"error": {"message": f"provider-detail: {KEY} was refused"}})
        shape = next(shape for path, shape in SHAPES.items() if self.path.startswith(path))
        return self.send(200, shape(step, f"id{len(server.requests)}"))

    def send(self, status, body):
        data = json.dumps(body).encode()
        self.begin(status, len(data))
        self.wfile.write(data)

    def begin(self, status, size):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(size))
        self.end_headers()


def silence(handler):
    handler.rfile.read(1)  # until the client hangs up


def trickle(handler):
    handler.begin(200, 10_000)
    while not threading.Event().wait(0.1):
        handler.wfile.write(b" ")


class Provider(ThreadingHTTPServer):
    """Plays `script`, whose last step repeats: a text, a `Call`, an HTTP status or a function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests = [SUMMARY], []
        self.asked, self.hung_up = threading.Event(), threading.Event()

    def settings(self, api=APIS[0], **config):
        version = "v1beta" if "google" in api else "v1"
        url = f"http://127.0.0.1:{self.server_port}/{version}"
        providers = {"local": {"baseUrl": url, "apiKey": KEY, "api": api}}
        return {"models": {"providers": providers}} | active(**{"model": "local/m"} | config)


@pytest.fixture
def provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def deep(open_local, provider):
    """Opens a memory of the hotel, with the scripted model and these keys of Active Memory's."""
    open_local().record("monday", [Message("user", HOTEL)])
    open_local().sync()

    def opened(tools=(), **config):
        return open_local(provider.settings(**{"timeoutMs": 120_000} | config), tools=tools)

    return opened
