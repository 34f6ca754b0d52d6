"""What differs between Claude Code, Codex and Gemini CLI."""

import os

from oneira.hosts.bare_json import loads
from oneira.hosts.projects import make_folder, message_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Event = dict[str, Any]

# How a prompt starts that Claude Code delivers for a sub-agent, a teammate or another session.
DELIVERED = ("<task-notification", "<teammate-message", "<cross-session-message")


class CodingAgent:
    title: str
    start_event, prompt_event, reply_event = "SessionStart", "UserPromptSubmit", "Stop"
    ticks_a_second = 1  # the unit of a hook's timeout
    next_step = "Start a new session."

    def hooks_file(self) -> str:
        raise NotImplementedError

    def is_headless(self, event: Event) -> bool:
        raise NotImplementedError

    def is_own_turn(self, event: Event, notes: str) -> bool:
        """Whether the host started this turn by itself. `notes` is a file for this session."""
        return False

    def session(self, event: Event) -> str:
        return str(event["session_id"])

    def folder(self, event: Event) -> str:
        return str(event.get("cwd") or os.getcwd())

    def turn(self, event: Event) -> str | None:
        return event.get("prompt_id") or event.get("turn_id")

    def prompt(self, event: Event) -> str:
        """What the person typed."""
        return event.get("prompt") or ""

    def reply(self, event: Event) -> str:
        return event.get("last_assistant_message") or ""


class ClaudeCode(CodingAgent):
    title = "Claude Code"

    def hooks_file(self) -> str:
        return os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude", "settings.json")

    def is_headless(self, event: Event) -> bool:
        entry = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "")
        return entry.startswith("sdk-") or os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"

    def folder(self, event: Event) -> str:
        # `cwd` follows the model's `cd`, also out of the project.
        return os.environ.get("CLAUDE_PROJECT_DIR") or super().folder(event)

    def is_own_turn(self, event: Event, notes: str) -> bool:
        """A scheduled prompt arrives as a typed one does; but the `Stop` before it lists it.

        So `notes` carries marks from each event to the next: the prompts that are due, and the
        turn whose reply is to be left out.
        """
        try:
            with open(notes) as file:
                marks = set(file.read().splitlines())
        except FileNotFoundError:
            marks = set()
        turn = f"turn {self.turn(event)}"
        if event["hook_event_name"] == self.reply_event:
            is_own = turn in marks
            kept = {_mark(job.get("prompt") or "") for job in event.get("session_crons") or ()}
        else:
            text = self.prompt(event).lstrip()
            is_own = text.startswith(DELIVERED) or _mark(text) in marks
            kept = marks | {turn} if is_own else marks
        if kept:
            make_folder(os.path.dirname(notes))
            with open(notes, "w") as file:
                file.write("\n".join(kept))
        elif marks:
            os.remove(notes)
        return is_own


class Codex(CodingAgent):
    title = "Codex"
    next_step = "Start Codex, and trust the new hooks when it asks: until then they do not run."

    def hooks_file(self) -> str:
        return os.path.join(os.environ.get("CODEX_HOME") or "~/.codex", "hooks.json")

    def is_headless(self, event: Event) -> bool:
        """Only the transcript's first line tells, and a run that keeps none is ephemeral."""
        if event.get("transcript_path", "") is None:
            return True
        try:
            with open(event["transcript_path"], "rb") as file:
                source = loads(file.readline())["payload"]["source"]
        except OSError, ValueError, LookupError:
            return False
        return source in ("exec", "mcp") or isinstance(source, dict)  # a sub-agent's is an object


class Gemini(CodingAgent):
    title = "Gemini CLI"
    prompt_event, reply_event = "BeforeAgent", "AfterAgent"
    ticks_a_second = 1000

    def hooks_file(self) -> str:
        return os.path.join(os.environ.get("GEMINI_CLI_HOME") or "~", ".gemini", "settings.json")

    def is_headless(self, event: Event) -> bool:
        """Gemini does not tell its hooks, so its own rule is applied: `-p`, or no terminal."""
        if "GEMINI_SESSION_ID" not in os.environ:  # so the parent is not Gemini
            return False
        options, has_terminal = _parent()
        if "--acp" in options:  # an editor's conversation, over pipes
            return False
        return not has_terminal or "-p" in options or "--prompt" in options

    def session(self, event: Event) -> str:
        """`session_id` changes in mid-conversation, whenever Gemini falls back to another model."""
        transcript = os.path.basename(event.get("transcript_path") or "")
        return os.path.splitext(transcript)[0].removeprefix("session-") or super().session(event)

    def turn(self, event: Event) -> str | None:
        return event.get("timestamp")

    def prompt(self, event: Event) -> str:
        return super().prompt(event).partition("--- Content from referenced files ---")[0]

    def reply(self, event: Event) -> str:
        return (event.get("prompt_response") or "").removeprefix("[no response text]")


def _mark(prompt: str) -> str:
    return message_id("user", prompt.strip()[:500], None)  # a long one is listed cut short


def _parent() -> tuple[list[str], bool]:
    """The parent process's options, and whether it talks to a terminal."""
    pid = os.getppid()
    if os.path.isdir(folder := f"/proc/{pid}"):
        with open(f"{folder}/cmdline", errors="replace") as file:
            words = file.read().split("\0")
        ends = (os.readlink(f"{folder}/fd/{number}") for number in (0, 1))
        has_terminal = all(end.startswith(("/dev/pts/", "/dev/tty")) for end in ends)
    elif os.name == "posix":
        with os.popen(f"ps -o tty= -o args= -p {pid}") as listing:
            terminal, *words = listing.read().split()
        has_terminal = "?" not in terminal
    else:
        return [], True
    return [word.partition("=")[0] for word in words], has_terminal


CODING_AGENTS = {"claude-code": ClaudeCode(), "codex": Codex(), "gemini": Gemini()}
