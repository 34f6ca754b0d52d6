"""Chat commands: what each one changes, who may run it, and its reply."""

import re
from collections.abc import Sequence

from oneira.config.edit import with_key
from oneira.config.file import nest
from oneira.dreaming.dreams import Dreams
from oneira.dreaming.modes import MODES, Rules
from oneira.errors import ConfigError, InputError
from oneira.recall.turn import refusal
from oneira.search import notes
from oneira.space import Space, View
from oneira.store import disk
from oneira.store.workspace import LONG_TERM

_USAGE = {
    "active-memory": "on|off|status [--global]",
    "incognito": "on|off",
    "remember": "TEXT",
    "verbose": "on|off",
    "trace": "on|off",
    "dreaming": "core|rem|deep|off|status|help",
}
# Telegram adds the bot's name to a command, and OpenClaw allows a colon after one.
_COMMAND = re.compile(rf"\s*/({'|'.join(_USAGE)})(?:@\w+)?(?::|\s|$)", re.IGNORECASE | re.ASCII)
_GLOBAL = ("--global", "\u2014global", "\u2013global")  # as phones correct it
_RECALL_SWITCH = ("plugins", "entries", "active-memory", "config", "enabled")
_DREAMING_MODE = ("plugins", "entries", "memory-core", "config", "dreaming", "mode")
_EFFECTS = {
    ("incognito", True): "nothing is recalled or recorded in this conversation",
    ("incognito", False): "recall and recording follow the settings again",
    ("verbose", True): "each reply comes with the outcome of its recall",
    ("verbose", False): "replies come without the outcome of their recall",
    ("trace", True): "each reply comes with the text that the model was given",
    ("trace", False): "replies come without the text that the model was given",
}
_DREAMING_HELP = """\
Dreaming moves what keeps being recalled into MEMORY.md.
/dreaming core: daily at 03:00
/dreaming rem: every 6 hours, with the strictest gates
/dreaming deep: every 12 hours
/dreaming off: never; recalls are still counted
/dreaming status: the schedule, the gates and the counts"""


def reply(space: Space, dreams: Dreams, text: str, session: str) -> str | None:
    """Run the command in `text` and say what happened; `None` when it is not one."""
    command = _COMMAND.match(text)
    if command is None:
        return None
    name, rest = command[1].lower(), text[command.end() :].strip()
    view = space.view(session)
    try:
        match name, rest.lower().split(maxsplit=3):
            case "remember", [_, *_]:
                return _remember(view, rest)
            case "active-memory", words if answer := _active_memory(view, session, words):
                return answer
            case "dreaming", words if answer := _dreaming(view, dreams, words):
                return answer
            case "incognito" | "verbose" | "trace", ["on" | "off" as word]:
                space.rows.switch(session, name, word == "on")
                if word == "off" and name in space.view(session).state.switches:
                    return (
                        "Incognito stays on: it is on in the conversation that this thread is of."
                    )
                return f"{name.title()} is {word}: {_EFFECTS[name, word == 'on']}."
            case "incognito" | "verbose" | "trace", [] | ["status"]:
                state = _word(name in view.state.switches)
                return f"{name.title()} is {state}. Usage: /{name} {_USAGE[name]}"
    except InputError as error:
        return f"Nothing was changed: {error}."
    return f"Usage: /{name} {_USAGE[name]}"


def _remember(view: View, text: str) -> str:
    _check_private(view)
    if view.is_incognito:
        raise InputError("this conversation is incognito; send /incognito off first")
    view.workspace.append(LONG_TERM, notes.item(text, at=view.now))
    view.catalog.embed_soon()
    return f"Added to {LONG_TERM}."


def _active_memory(view: View, session: str, words: Sequence[str]) -> str | None:
    space, is_global = view.space, any(word in _GLOBAL for word in words)
    match [word for word in words if word not in _GLOBAL]:
        case ["on" | "off" as word] if is_global:
            _set(view, _RECALL_SWITCH, word == "on")
            view = space.view(session)
            if view.settings.recall.enabled != (word == "on"):
                return _overridden(_RECALL_SWITCH)
        case ["off"]:
            space.rows.switch(session, "paused", True)
            recording = "Recording goes on: /incognito on stops that too."
            is_recorded = view.audience.is_recorded and not view.is_incognito
            paused = "Active Memory is off in this conversation."
            return f"{paused} {recording if is_recorded else 'Nothing is recorded here either.'}"
        case ["on"]:
            space.rows.switch(session, "paused", False)
            view = space.view(session)
        case [] | ["status"]:
            pass
        case _:
            return None
    why = refusal(view)
    here = f"off in this conversation: {why}" if why else "on in this conversation"
    if not is_global:
        return f"Active Memory is {here}.{_problem(view)}"
    scope = "globally" if space.rows.person is None else "in all of your conversations"
    if view.settings.recall.enabled:
        return f"Active Memory is on {scope}{f', but {here}' if why else ''}.{_problem(view)}"
    return f"Active Memory is off {scope}. Recording goes on.{_problem(view)}"


def _dreaming(view: View, dreams: Dreams, words: Sequence[str]) -> str | None:
    match words:
        case [mode] if mode in (*MODES, "off"):
            _set(view, _DREAMING_MODE, mode)
            if view.space.view().settings.dreaming.mode != mode:
                return _overridden(_DREAMING_MODE)
            if mode != Rules.of(view.settings.dreaming, view.space.zone).mode:
                dreams.reschedule()
            return _dreaming_status(view, dreams)
        case ["status"]:
            return _dreaming_status(view, dreams)
        case ["help"]:
            return _DREAMING_HELP
        case []:
            return f"{_dreaming_status(view, dreams)}\n\n{_DREAMING_HELP}"
    return None


def _dreaming_status(view: View, dreams: Dreams) -> str:
    status = dreams.status()
    schedule = f" ({status.frequency}, {status.timezone})" if status.frequency else ""
    lines = [
        f"Dreaming: {status.mode}{schedule}.{_problem(view)}",
        f"Gates: a score of {status.min_score:g}, {status.min_recall_count} recalls, "
        f"{status.min_unique_queries} distinct queries.",
    ]
    if view.audience.reads_private_notes:  # the rest tells of what others may not read
        cycles = {"Last": status.last_cycle, "Next": status.next_cycle}
        lines += [f"{which} cycle: {at:%Y-%m-%d %H:%M %Z}." for which, at in cycles.items() if at]
        lines.append(
            f"Short-term: {status.short_term}. Long-term: {status.long_term}, "
            f"of which {status.promoted} promoted."
        )
    return "\n".join(lines)


def _set(view: View, keys: Sequence[str], value: object) -> None:
    """The owner's choice goes into the settings file; a person's stays in that space."""
    _check_private(view)
    space, path = view.space, view.space.settings_file.path
    if space.rows.person is not None:
        space.rows.choose(nest(keys, value))
        return
    if problem := space.settings_file.problem:
        raise ConfigError(problem)
    if path.resolve().name.lower() == "openclaw.json":
        raise ConfigError(
            f"{path} is a link to an openclaw.json, which oneira never writes; "
            "name that file in $ONEIRA_CONFIG instead"
        )
    with space.rows.database.lock("settings"):
        text = path.read_bytes().decode() if path.exists() else ""
        disk.write(path, with_key(text, keys, value).encode())


def _check_private(view: View) -> None:
    if not view.audience.reads_private_notes:
        raise InputError("that works only in a conversation that may read the private notes")


def _overridden(keys: Sequence[str]) -> str:
    return f"Saved, but not in force: the program that runs oneira sets {'.'.join(keys)} itself."


def _problem(view: View) -> str:
    """The settings file is the owner's, and so is the news that it is broken."""
    problem = view.space.settings_file.problem
    if problem and view.space.rows.person is None and view.audience.reads_private_notes:
        return f" The last good settings are in force: {problem}"
    return ""


def _word(on: bool) -> str:
    return "on" if on else "off"
