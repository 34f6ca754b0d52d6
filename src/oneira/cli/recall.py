"""`oneira recall`."""

from typing import Annotated

import typer

from oneira.cli.apps import app
from oneira.cli.display import console, plain, print_hits, table
from oneira.cli.memory import catch_up
from oneira.cli.options import Json, Where, command, print_json
from oneira.errors import InputError


@command(app)
def recall(
    where: Where,
    text: Annotated[str | None, typer.Argument(help="The incoming message.")] = None,
    session: Annotated[str, typer.Option(help="The conversation that it arrives in.")] = "cli",
    explain: Annotated[
        bool, typer.Option("--explain", help="Show why; with no TEXT, for the latest recalls.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what Active Memory brings back for a message."""
    if text is None:
        if not explain:
            raise InputError("give the message to recall for, or --explain for the latest recalls")
        return _print_log(where, as_json)
    with where.open() as memory:
        catch_up(memory)
        result = memory.recall(text, session)
    if as_json:
        return print_json(result)
    console.print(plain(result.status, "bold"), plain(result.reason, "dim"))
    if result.context:
        console.print(plain(result.context), soft_wrap=True)
    if explain:
        facts = table("", "")
        facts.add_row("Path", result.path or "none")
        facts.add_row("Gate", "not asked" if result.intent is None else f"{result.intent:.2f}")
        facts.add_row("Model calls", str(result.model_calls))
        facts.add_row("Time", f"{result.elapsed_ms:.1f} ms")
        console.print(facts)
        print_hits(result.hits)
    return None


def _print_log(where: Where, as_json: bool) -> None:
    with where.open() as memory:
        entries = memory.recalls(20)
    if as_json:
        return print_json(entries)
    log = table("when", "message", "status", "path", "gate", "hits", "calls", "ms")
    for entry in entries:
        log.add_row(
            f"{entry.at:%m-%d %H:%M}",
            plain(entry.message[:60]),
            plain(f"{entry.status}: {entry.reason}"),
            entry.path,
            "" if entry.intent is None else f"{entry.intent:.2f}",
            str(len(entry.hits)),
            str(entry.model_calls),
            f"{entry.elapsed_ms:.0f}",
        )
    return console.print(log if entries else "No recalls yet.")
