"""A real gateway in a process of its own, a chat client, and a provider on loopback."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import openai

PROVIDER_KEY = "the-provider-key-of-these-tests"
HOTEL = "We picked the Hotel Miradouro for Lisbon."
KEYWORDS_ONLY = {"oneira": {"embedding": {"model": "none"}}}  # spares a process loading the model


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return result


def start(home, *options):
    command = [sys.executable, "-m", "oneira", "gateway", "--home", home, "--port", "0", *options]
    environment = {k: v for k, v in os.environ.items() if not re.search("ONEIRA|API_KEY", k)}
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)


class Gateway:
    def __init__(self, home, settings=None, *options):
        self.home = home
        home.mkdir(exist_ok=True)
        if settings is not None:
            self.configure(settings)
        self.process = start(home, *options)
        self.greeting = "".join(self.process.stdout.readline() for _ in range(6))
        self.link = re.search(r"http\S+#token=\S+", self.greeting)[0]
        self.url, self.owner = self.link.split("/#token=")
        self.token = self.greeting.split()[-1]
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=30)

    def configure(self, settings):
        (self.home / "oneira.json").write_text(json.dumps(settings))

    def bearer(self, token=None):
        return {"Authorization": f"Bearer {token or self.owner}"}

    def post(self, name, token=None, headers=None, /, **fields):
        headers = self.bearer(token) | (headers or {})
        return self.http.post(f"/v1/{name}", content=json.dumps(fields), headers=headers)

    def call(self, name, token=None, /, **fields):
        response = self.post(name, token, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def say(self, session, text, token=None, **space):
        messages = [{"role": "user", "text": text}]
        return self.call("record", token, session=session, messages=messages, **space)


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


class Chat:
    """A chat client, with an agent of its own."""

    def __init__(self, gateway, provider, agent):
        self.gateway, self.provider, self.agent = gateway, provider, agent
        provider.requests.clear()
        provider.script.clear()
        provider.recalls.clear()
        provider.summary = "NONE"

    def client(self, base="/v1", token=None):
        return openai.OpenAI(
            base_url=self.gateway.url + base,
            api_key=token or self.gateway.owner,
            default_headers={"X-Oneira-Agent": self.agent},
            http_client=self.gateway.http,
            max_retries=0,
        )

    def send(self, messages, session=None, *, base="/v1", token=None, headers=None, **options):
        headers = (headers or {}) | ({"X-Oneira-Session": session} if session else {})
        answer = self.client(base, token).chat.completions.create(
            **{"model": "any"} | options,
            messages=[user(messages)] if isinstance(messages, str) else messages,
            extra_headers=headers,
        )
        if options.get("stream"):
            return "".join(part.choices[0].delta.content or "" for part in answer)
        return answer.choices[0].message.content

    def call(self, name, token=None, /, **fields):
        return self.gateway.call(name, token, agent=self.agent, **fields)

    def stored(self, session):
        return [message["text"] for message in self.call("transcript", session=session)]

    @property
    def forwarded(self):
        return self.provider.requests[-1]["messages"]


def chunk(delta, finish=None):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    body = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "small"}
    return f"data: {json.dumps(body | {'choices': [choice]}, ensure_ascii=False)}\n\n".encode()


class Provider(BaseHTTPRequestHandler):
    """Answers with the next of `script`: a text, a message, or a function of this handler.

    The model that recall asks, `recaller`, answers with `summary`.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.answer(200, {"data": [{"id": "small"}, {"id": "large"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body["model"] == "recaller":
            self.server.recalls.append(body)
            step = self.server.summary
        else:
            self.server.requests.append(body)
            self.server.headers = self.headers
            step = self.server.script.pop(0) if self.server.script else "Noted."
        if callable(step):
            with suppress(ConnectionError):
                step(self)
            return
        message = {"role": "assistant"} | ({"content": step} if isinstance(step, str) else step)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        if body.get("stream"):
            self.stream([chunk(message), chunk({}, finish), b"data: [DONE]\n\n"])
        else:
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            head = {"id": "c1", "object": "chat.completion", "created": 1, "model": body["model"]}
            self.answer(200, head | {"choices": choices, "provider_extra": 7})

    def answer(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.begin(
            status, {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        )
        self.wfile.write(data)

    def stream(self, parts, *, finish=True):
        self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for part in parts:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n" if finish else b"")
        self.close_connection = not finish

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


@contextmanager
def providing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.requests, server.script, server.recalls, server.summary = [], [], [], "NONE"
        served = {"baseUrl": f"http://127.0.0.1:{server.server_port}/v1", "apiKey": PROVIDER_KEY}
        server.settings = {
            "agents": {"defaults": {"model": {"primary": "local/small"}}},
            "models": {"providers": {"local": served}},
            "plugins": {"entries": {"active-memory": {"config": {"model": "local/recaller"}}}},
        }
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()
