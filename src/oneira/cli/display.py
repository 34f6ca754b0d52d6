"""Printing for people. Stored text is never markup or a terminal's control code."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from oneira import Hit, Memory

console = Console(highlight=False)

_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub("\ufffd", str(text)), style)


def table(*columns: str) -> Table:
    """A table without rules; with no column names, without a header too."""
    result = Table(box=None, header_style="dim", pad_edge=False, show_header=any(columns))
    for name in columns:
        result.add_column(name, overflow="fold")
    return result


def print_hits(hits: Sequence[Hit]) -> None:
    for hit in hits:
        facts = [f"{hit.at:%Y-%m-%d}" if hit.at else "", hit.source, hit.speaker, f"id {hit.id}"]
        text = f"{hit.heading}: {hit.text}" if hit.heading else hit.text
        console.print(plain(f"{hit.score:.2f}", "bold cyan"), plain(text), soft_wrap=True)
        console.print(plain(f"     {' · '.join(filter(None, facts))}", "dim"), soft_wrap=True)


def index_with_progress(memory: Memory) -> None:
    from rich.progress import Progress

    memory.space.view().catalog.embedder.ready()  # a first download draws its own bar
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        task = progress.add_task("Embedding", total=None)

        def report(waiting: int) -> None:
            total = max(waiting, progress.tasks[0].total or 0)
            progress.update(task, total=total, completed=total - waiting)

        memory.sync(report)
