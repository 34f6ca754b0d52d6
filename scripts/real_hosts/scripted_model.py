"""A model on loopback that speaks each host's protocol, and keeps what it was sent."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "Right you are, noted."


class ScriptedModel(ThreadingHTTPServer):
    """Answers `REPLY`. In OpenClaw, `search for <words>!` first calls `memory_search`.

    In Claude Code, it first makes each call that is put in `calls`: a tool's name and arguments.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.calls = [], []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def saw(self, text):
        """All the requests that hold `text`, as one string."""
        return "\n".join(request for request in self.requests if text in request)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(json.dumps(body, ensure_ascii=False))
        route = re.split("[/:]", self.path.partition("?")[0])[-1]
        if route not in PROTOCOLS:
            return self.send_error(404)
        self.send_response(200)
        if route == "completions" and not body.get("stream"):  # as oneira's own deep recall asks
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            return self.wfile.write(json.dumps(completion(body)).encode())
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        events = PROTOCOLS[route](body)
        if route == "messages" and body.get("tools") and self.server.calls:
            events = anthropic(body, self.server.calls.pop(0))
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *line):
        pass


def anthropic(body, call=None):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": uuid.uuid4().hex, "role": "assistant", "model": body["model"], "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": REPLY}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{message['id']}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_start", "message": message | {"type": "message", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def responses(body):
    response = {"id": uuid.uuid4().hex}
    content = [{"type": "output_text", "text": REPLY}]
    item = response | {"type": "message", "role": "assistant", "content": content}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def gemini(body):
    content = {"role": "model", "parts": [{"text": REPLY}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}]}


def chat(body):
    roles = [message["role"] for message in body["messages"]]
    turn = max((i for i, role in enumerate(roles) if role == "assistant"), default=-1) + 1
    asked = re.search(r"search for ([\w ]+)!", json.dumps(body["messages"][turn:]))
    delta, reason = {"content": REPLY}, "stop"
    if asked and "tool" not in roles[turn:]:
        arguments = {"id": "memory_search", "args": {"query": asked[1]}}
        function = {"name": "tool_call", "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": uuid.uuid4().hex, "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    yield {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


def completion(body):
    message = {"role": "assistant", "content": REPLY}
    choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
    head = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"]}
    return head | {"choices": choices}


PROTOCOLS = {
    "messages": anthropic,
    "responses": responses,
    "streamGenerateContent": gemini,
    "completions": chat,
}
