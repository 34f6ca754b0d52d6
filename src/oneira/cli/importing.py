"""`oneira import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oneira.cli.apps import app
from oneira.cli.options import Json, Where, command, print_json

if TYPE_CHECKING:
    from oneira.importers import Report

_INDEXED_AT_ONCE = 20_000_000  # characters; unlike the import, the index grows with the history


@command(app, "import")
def import_history(
    where: Where,
    path: Annotated[Path, typer.Argument(help="A file, folder or zip.")],
    index: Annotated[bool, typer.Option(help="Index it now, and not at first use.")] = True,
    as_json: Json = False,
) -> None:
    """Import a history from ChatGPT, Claude, Claude Code, OpenClaw or JSON Lines."""
    from rich.console import Console
    from rich.progress import Progress

    from oneira.cli.display import index_with_progress
    from oneira.importers import import_path

    errors = Console(stderr=True)
    with where.open() as memory:
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
            task = bar.add_task("Importing", total=None)
            report = import_path(
                memory,
                path,
                one_agent=where.agent is not None,
                progress=lambda done, total: bar.update(task, completed=done, total=total),
            )
        (print_json if as_json else _print)(report)
        if report.characters > _INDEXED_AT_ONCE:
            errors.print("That is a long history: run `oneira memory index` to index it.")
        elif index:
            for agent in report.agents:
                with memory.sibling(agent, where.person) as grown:
                    index_with_progress(grown)
    if report.refused:
        raise typer.Exit(1)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _print(report: Report) -> None:
    from oneira.cli.display import console, plain

    def counts(title: str, rows: dict[str, int]) -> list[str]:
        return [title, *(f"{count:>9,}  {name}" for name, count in rows.items())] if rows else []

    messages = _count(report.messages, "new message")
    lines = [f"Imported {messages} in {_count(report.conversations, 'conversation')}."]
    if report.known:
        lines.append(f"Skipped {_count(report.known, 'message')} stored before, or forgotten.")
    if report.notes:
        lines.append(f"Copied {_count(report.notes, 'note file')}.")
    if report.ledger_entries:
        lines.append(f"Took in the recall counts of {_count(report.ledger_entries, 'passage')}.")
    if report.agents.keys() - {"main"}:
        lines += counts("By agent (choose one with --agent):", report.agents)
    lines += counts("Left out:", report.left_out)
    if report.refused:
        lines += [f"Refused {report.refused:,}:", *(f"  {problem}" for problem in report.problems)]
    if more := report.refused - len(report.problems):
        lines.append(f"  and {more:,} more")
    console.print(plain("\n".join(lines)), soft_wrap=True)
