"""`oneira connect` and `oneira hook`."""

import json
import os
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oneira.cli.apps import app
from oneira.cli.options import Json, Where, command, print_json
from oneira.errors import InputError
from oneira.redaction import redact

if TYPE_CHECKING:
    from oneira.hosts.connection import Connection

CodingAgent = Literal["claude-code", "codex", "gemini"]


@command(app)
def connect(
    where: Where,
    host: Annotated[Literal["openclaw", CodingAgent], typer.Argument(help="The assistant.")],
    remove: Annotated[bool, typer.Option("--remove", help="Undo it. Memory is kept.")] = False,
    as_json: Json = False,
) -> None:
    """Set an assistant up to use oneira, and show what changed."""
    from oneira.hosts import connection, openclaw
    from oneira.space import default_home

    home = (where.home or default_home()).expanduser().resolve()
    chosen = where.config or os.environ.get("ONEIRA_CONFIG")
    config = Path(chosen).expanduser().absolute() if chosen else None
    if remove:
        done = (
            openclaw.disconnect(config) if host == "openclaw" else connection.disconnect_hooks(host)
        )
    elif where.person is not None:
        raise InputError("a connected assistant serves the owner, so this takes no --person")
    elif not find_spec("fastapi"):
        raise InputError(
            'connecting needs an extra: run `pip install ".[gateway]"` in a clone of oneira'
        )
    elif host != "openclaw":
        done = connection.connect_hooks(host, home, where.agent, config)
    elif where.agent is not None:
        raise InputError("OpenClaw names its own agents, so this takes no --agent")
    else:
        done = openclaw.connect(home, config)
    if as_json:
        print_json(done)
    else:
        _show(done, "It is not connected." if remove else "It is already connected.")


@command(app)
def hook(where: Where, host: Annotated[CodingAgent, typer.Argument(help="Who calls.")]) -> None:
    """Answer one event of a coding agent, given as JSON on standard input."""
    from oneira.hosts import hook

    # `__main__` takes a short cut past this, so it is here mostly to be listed and explained.
    hook.main([host, *(f"--{name}={value}" for name, value in vars(where).items() if value)])


def _show(done: Connection, unchanged: str) -> None:
    from oneira.cli.display import console, plain, table

    for file, changes in groupby(done.changes, lambda change: change.file):
        console.print(plain(file, "bold"), soft_wrap=True)
        for change in changes:
            for sign, value, style in [("-", change.before, "red"), ("+", change.after, "green")]:
                if value is not None:
                    line = f"  {sign} {change.key}: {json.dumps(value, ensure_ascii=False)}"
                    console.print(plain(redact(line), style), soft_wrap=True)
    if not done.changes:
        console.print(f"Nothing changed. {unchanged}")
    if done.reach:
        rows = table("Agent", "Conversations", "Recall")
        for reach in done.reach:
            recall = plain(f"yes: {reach.reads}") if reach.recall else plain("no", "dim")
            rows.add_row(plain(reach.agent), reach.conversations, recall)
        console.print("", rows, "")
    for note in done.notes:
        console.print(plain(note), soft_wrap=True)
