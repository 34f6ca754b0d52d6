"""Deep recall with a model, beside the excerpts alone.

    python benchmarks/deep.py DATA --base-url URL --model NAME [--questions 60] [--tuning]
    python benchmarks/deep.py DATA

URL is any OpenAI-compatible server; its key, if it needs one, is $DEEP_API_KEY. With no URL, a
model that answers at once stands in, which shows what oneira itself adds to a deep recall.
"""

import argparse
import html
import json
import os
import random
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from oneira import Memory, Message

TUNING = 10  # questions of each set that are kept for work on the prompt, and never reported


class Instant(BaseHTTPRequestHandler):
    """Repeats the first excerpt, and notes the size of each request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [message["content"] for message in request["messages"]]
        self.server.sizes.append(len("".join(texts)) + len(json.dumps(request["tools"])))
        message = {"role": "assistant", "content": texts[-1].partition("] ")[2][:150]}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "instant"}
        body = json.dumps(reply | {"choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: object) -> None:
        pass


def holds(text: str, answer: object) -> bool:
    return "".join(str(answer).lower().split()) in "".join(html.unescape(text).lower().split())


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def sample(data: Path, count: int, tuning: bool) -> dict[Path, list[dict]]:
    """By history: as many from each set, of those whose answer stands literally in the evidence."""
    groups, chosen = sorted((data / "histories").iterdir()), defaultdict(list)
    for group in groups:
        literal = []
        for path in sorted(group.glob("*.json")):
            history = json.loads(path.read_bytes())
            turns = {t["id"]: t["text"] for s in history["sessions"] for t in s["turns"]}
            literal += [
                (path, question)
                for question in history["questions"]
                if any(holds(turns[turn], question["answer"]) for turn in question["evidence"])
            ]
        random.Random(0).shuffle(literal)
        pool = literal[:TUNING] if tuning else literal[TUNING:]
        for path, question in pool[: count // len(groups)]:
            chosen[path].append(question)
    return chosen


def recalls(path: Path, questions: list[dict], home: Path, url: str, model: str) -> Iterator[dict]:
    sessions = json.loads(path.read_bytes())["sessions"]
    now = last = max(moment(session["date"]) for session in sessions) + timedelta(1)

    def opened(**config: object) -> Memory:
        config |= {"mode": "always", "timeoutMs": 120_000}
        provider = {"baseUrl": url, "apiKey": os.environ.get("DEEP_API_KEY")}
        settings = {
            "plugins": {"entries": {"active-memory": {"config": config}}},
            "models": {"providers": {"bench": provider}},
        }
        return Memory(home, person=path.stem, config=settings, clock=lambda: now, timezone="UTC")

    with opened() as alone, opened(model=f"bench/{model}") as deep:
        for number, session in enumerate(sessions):
            at, turns = moment(session["date"]), session["turns"]
            said = [Message(t["role"], t["text"], at, t.get("speaker"), t["id"]) for t in turns]
            alone.record(f"past-{number}", said)
        alone.sync()
        for question in questions:
            now = moment(question["asked"]) if "asked" in question else last
            alone.search(question["text"], track=False)  # so that neither pays for a cold cache
            row = {"question": question["text"], "answer": question["answer"]}
            for way, memory in {"alone": alone, "deep": deep}.items():
                began = time.process_time()
                recall = memory.recall(question["text"], "new")
                row[f"{way}_cpu_ms"] = (time.process_time() - began) * 1000
                row[way] = holds(recall.context, question["answer"])
            summary = recall.context.splitlines()[2] if "summed up" in recall.reason else ""
            outcome = f"{recall.status}: {recall.reason}"
            yield row | {"outcome": outcome, "summary": summary, "calls": recall.model_calls}


def report(rows: list[dict]) -> None:
    counts = {
        "questions": len(rows),
        "answer in the excerpts alone": sum(row["alone"] for row in rows),
        "answer in the context with the model": sum(row["deep"] for row in rows),
        "answer in the summary itself": sum(holds(row["summary"], row["answer"]) for row in rows),
        "NONE, though the excerpts held the answer": sum(
            row["alone"] and row["outcome"].startswith("none") for row in rows
        ),
        "model calls": sum(row["calls"] for row in rows),
    } | Counter(row["outcome"] for row in rows)
    for name, count in counts.items():
        print(f"{count:5}  {name}")
    alone, deep = (median(row[f"{way}_cpu_ms"] for row in rows) for way in ("alone", "deep"))
    print(f"median CPU of a recall: {alone:.1f} ms alone, {deep:.1f} ms with the model")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--base-url")
    parser.add_argument("--model", default="default")
    parser.add_argument("--questions", type=int, default=60)
    parser.add_argument("--tuning", action="store_true", help="ask the questions kept for tuning")
    parser.add_argument("--home", type=Path, help="keep the indexed histories here, for next time")
    parser.add_argument("--each", action="store_true", help="print every recall as JSON")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadingHTTPServer(("127.0.0.1", 0), Instant) as instant,
    ):
        instant.sizes, rows = [], []
        threading.Thread(target=instant.serve_forever, daemon=True).start()
        url = options.base_url or f"http://127.0.0.1:{instant.server_port}/v1"
        for path, questions in sample(options.data, options.questions, options.tuning).items():
            for row in recalls(path, questions, options.home or Path(scratch), url, options.model):
                rows.append(row)
                if options.each:
                    print(json.dumps(row), flush=True)
        instant.shutdown()
    report(rows)
    if sizes := instant.sizes:
        print(f"prompt characters, with the tools: median {median(sizes):.0f}, most {max(sizes)}")


if __name__ == "__main__":
    main()
