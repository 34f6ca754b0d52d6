"""An OpenAI-compatible server on loopback: chat models that answer at once, and an embedder."""

import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from huggingface_hub import hf_hub_download

EMBEDDER = "Xenova/all-MiniLM-L6-v2"  # half as deep as oneira's model, and English only
_NOTE_LINE = re.compile(r"\b[A-Z]\w+: ([A-Z][\w ,.!']{30,150})")


def embedder_files() -> list[str]:
    return [hf_hub_download(EMBEDDER, name) for name in ("tokenizer.json", "onnx/model.onnx")]


class Models(ThreadingHTTPServer):
    """`model` gives the reply. For deep recall, `reader` quotes; `searcher` first searches."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked_at: dict[str, float] = {}  # when each chat model was last called
        self.question = ""  # what `searcher` searches for
        self.embedded: set[str] = set()  # lines
        self._pool = ThreadPoolExecutor()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @cached_property
    def _embedder(self):
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        words, weights = embedder_files()
        tokenizer, options = Tokenizer.from_file(words), onnxruntime.SessionOptions()
        tokenizer.padding, tokenizer.truncation = None, Truncation(256)
        options.intra_op_num_threads = 1
        return tokenizer.compile(), onnxruntime.InferenceSession(weights, options)

    def embed(self, text: str) -> list[float]:
        tokenizer, session = self._embedder
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = session.run(None, inputs)[0][0].mean(axis=0)
        self.embedded.update(line.removeprefix("- ") for line in text.splitlines())
        return (vector / np.linalg.norm(vector)).tolist()

    def embeddings(self, body: dict) -> dict:
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        vectors = enumerate(self._pool.map(self.embed, texts))
        return {"data": [{"index": n, "embedding": vector} for n, vector in vectors]}

    def chat(self, body: dict) -> tuple[dict, str]:
        self.asked_at[body["model"]] = time.perf_counter()
        if body["model"] == "model":
            return {"content": "Noted."}, "stop"
        results = [message for message in body["messages"] if message["role"] == "tool"]
        if body["model"] == "searcher" and not results:
            search = {"name": "memory_search", "arguments": json.dumps({"query": self.question})}
            call = {"index": 0, "id": "call", "type": "function", "function": search}
            return {"tool_calls": [call]}, "tool_calls"
        quoted = _NOTE_LINE.search(json.dumps(results or body["messages"][-1]))
        return {"content": quoted[1] if quoted else "NONE"}, "stop"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/embeddings"):
            return self._send("application/json", json.dumps(self.server.embeddings(body)))
        message, reason = self.server.chat(body)
        choice = {"index": 0, "finish_reason": reason}
        choice["delta" if body.get("stream") else "message"] = message | {"role": "assistant"}
        reply = {"id": "reply", "created": 1, "model": body["model"], "choices": [choice]}
        if body.get("stream"):
            chunk = json.dumps(reply | {"object": "chat.completion.chunk"})
            return self._send("text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        return self._send("application/json", json.dumps(reply | {"object": "chat.completion"}))

    def _send(self, kind: str, text: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *line: object) -> None:
        pass
