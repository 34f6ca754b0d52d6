"""A model on loopback that speaks each host's protocol, and keeps what it was sent."""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

REPLY = "Right you are, noted."


class ScriptedModel(ThreadingHTTPServer):
    """Answers `REPLY`. In OpenClaw, `search for <words>!` first calls `memory_search`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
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
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in PROTOCOLS[route](body):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *line):
        pass


def anthropic(body):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": uuid.uuid4().hex, "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"type": "message", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    yield {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": REPLY},
    }
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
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


PROTOCOLS = {
    "messages": anthropic,
    "responses": responses,
    "streamGenerateContent": gemini,
    "completions": chat,
}
