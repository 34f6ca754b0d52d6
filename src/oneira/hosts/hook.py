"""`oneira hook HOST`: one event of a coding agent on standard input, and context on the output."""

import os
import sys
import time

from oneira.hosts.bare_json import dumps, loads
from oneira.hosts.coding_agents import CODING_AGENTS
from oneira.hosts.projects import agent_for, file_for, message_id, session_key
from oneira.hosts.resident import Resident

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

START_SECONDS = 6
RECALL_SECONDS = 20  # deep recall's default deadline, and a margin
TIMEOUT_SECONDS = 40  # for the host's settings: more than all the waits together
MAX_CONTEXT_CHARS = 10_000  # the hosts put a longer one in a file


def main(arguments: list[str]) -> None:
    """Never fails: to a host, an exit status of 2 means that the prompt is to be blocked."""
    try:
        host, options = _parse(arguments)
        event = loads(sys.stdin.buffer.read())
        if answer := _answer(host, options, event):
            print(dumps(answer))
    except Exception as error:
        print(f"oneira: the hook did nothing: {type(error).__name__}: {error}", file=sys.stderr)


def _parse(arguments: list[str]) -> tuple[str, dict[str, str]]:
    hosts, options, words = [], {}, iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        if name in ("--home", "--agent", "--config"):
            options[name[2:]] = value if equals else next(words, "")
        elif name == "--person":
            raise ValueError("a hook serves the owner, so it takes no --person")
        else:
            hosts.append(word)
    if len(hosts) != 1 or hosts[0] not in CODING_AGENTS or not all(options.values()):
        raise ValueError(f"use `oneira hook {'|'.join(CODING_AGENTS)} [--agent NAME] [--home DIR]`")
    return hosts[0], options


def _answer(name: str, options: dict[str, str], event: dict[str, Any]) -> dict[str, Any]:
    host, kind = CODING_AGENTS[name], event["hook_event_name"]
    if event.get("agent_id") or host.is_headless(event):
        return {}
    home = _absolute(options.get("home") or os.environ.get("ONEIRA_HOME") or "~/.oneira")
    config = options.get("config") or os.environ.get("ONEIRA_CONFIG")
    gateway = Resident(home, config and _absolute(config))
    if kind == host.start_event:
        gateway.reach(0)  # it starts while the person types
        return {}
    if kind not in (host.prompt_event, host.reply_event):
        return {}
    role = "user" if kind == host.prompt_event else "assistant"
    text = host.prompt(event) if role == "user" else host.reply(event)
    session, turn = session_key(name, host.session(event)), host.turn(event)
    if host.is_own_turn(event, file_for(home, "hooks", session)) or not text.strip():
        return {}
    agent = options.get("agent") or agent_for(host.folder(event), home)
    place = {"agent": agent, "session": session}
    message = {"role": role, "text": text, "at": time.time(), "id": message_id(role, text, turn)}
    recall = {}
    try:
        if not gateway.reach(START_SECONDS):
            raise OSError("the gateway is still starting")
        if role == "user":
            recall = gateway.call("recall", place | {"text": text, "turn": turn}, RECALL_SECONDS)
    except (OSError, ValueError) as error:
        recall = {"notice": f"oneira: no recall for this prompt: {error}"} if role == "user" else {}
    gateway.record(place | {"messages": [message]})
    return output(kind, recall.get("context", ""), recall.get("notice", ""))


def output(kind: str, context: str, notice: str) -> dict[str, Any]:
    answer: dict[str, Any] = {"systemMessage": notice} if notice else {}
    if len(context) >= MAX_CONTEXT_CHARS:  # whole lines go, but not the last, which closes it
        closing = context.rpartition("\n")[2]
        kept = context[: MAX_CONTEXT_CHARS - len(closing) - 1].rpartition("\n")[0]
        context = f"{kept}\n{closing}"
    if context:
        answer["hookSpecificOutput"] = {"hookEventName": kind, "additionalContext": context}
    return answer


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
