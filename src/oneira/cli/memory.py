"""`oneira memory add`, `search`, `index` and `status`."""

from typing import TYPE_CHECKING, Annotated

import typer

from oneira.cli.apps import memory_app
from oneira.cli.display import console, index_with_progress, plain, print_hits, table
from oneira.cli.options import Json, Where, command, print_json

if TYPE_CHECKING:
    from oneira import Memory
    from oneira.status import Status

_QUICK_BACKLOG = 600  # passages: about two seconds of embedding


def catch_up(memory: Memory) -> None:
    """A command ends before the background would get far, so it embeds a short backlog itself."""
    catalog = memory.space.view().catalog
    catalog.embedder.ready(0)  # loads while the index does
    with catalog.fresh() as index:
        waiting = len(index.waiting)
    if not catalog.embedder.ready():
        return
    if waiting > _QUICK_BACKLOG:
        hint = f"{waiting:,} passages are found by keyword alone until `oneira memory index` is run"
        typer.echo(f"oneira: {hint}", err=True)
    elif waiting:
        catalog.sync()


@command(memory_app)
def add(
    where: Where,
    text: str,
    long_term: Annotated[bool, typer.Option("--long-term", help="Add to MEMORY.md.")] = False,
    trigger: Annotated[
        list[str] | None, typer.Option(help="A phrase that always recalls it; implies --long-term.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add to today's note."""
    with where.open() as memory:
        curated = long_term or trigger
        name = memory.remember(text, triggers=trigger or ()) if curated else memory.note(text)
    if as_json:
        return print_json({"file": name})
    return console.print(plain(f"Added to {name}"))


@command(memory_app)
def search(
    where: Where,
    query: str,
    limit: Annotated[int, typer.Option(min=1, help="The most hits to show.")] = 10,
    session: Annotated[
        str | None, typer.Option(help="Search only what this conversation may read.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Search notes and conversations."""
    with where.open() as memory:
        catch_up(memory)
        hits = memory.search(query, session=session, limit=limit)
    if as_json:
        print_json(hits)
    elif hits:
        print_hits(hits)
    else:
        console.print("Nothing in memory is related to that.")


@command(memory_app)
def index(
    where: Where,
    force: Annotated[bool, typer.Option("--force", help="Build it again from scratch.")] = False,
    as_json: Json = False,
) -> None:
    """Index every note and message now."""
    with where.open() as memory:
        if force:
            memory.space.view().catalog.discard()
        index_with_progress(memory)
        found = memory.status()
    if as_json:
        return print_json(found)
    return console.print(plain(f"Indexed {_holdings(found)}. Search is {found.search}."))


@command(memory_app)
def status(
    where: Where,
    deep: Annotated[bool, typer.Option("--deep", help="Also test every part.")] = False,
    as_json: Json = False,
) -> None:
    """Show what memory holds, and whether it is well."""
    with where.open() as memory:
        found = memory.status(deep=deep)
    if as_json:
        return print_json(found)
    dreams = found.dreaming
    upcoming = f"; next cycle {dreams.next_cycle:%Y-%m-%d %H:%M %Z}" if dreams.next_cycle else ""
    counts = (
        f"{dreams.short_term:,} short-term, {dreams.long_term:,} long-term, "
        f"{dreams.promoted:,} promoted"
    )
    lines = table("", "")
    for label, text in {
        "Space": f"agent {found.agent}, {found.person or 'the owner'}",
        "Database": found.database,
        "Workspace": found.workspace or "in the database",
        "Holds": _holdings(found),
        "Search": found.search + (f"; {found.waiting:,} wait for vectors" if found.waiting else ""),
        "Recall": f"{found.mode}, with {found.model or 'no model (excerpts alone)'}",
        "Dreaming": f"{dreams.mode}; {counts}{upcoming}",
    }.items():
        lines.add_row(plain(label, "dim"), plain(text))
    for check in found.checks:
        mark = plain("ok", "green") if check.ok else plain("problem", "bold red")
        lines.add_row(mark, plain(f"{check.name}: {check.detail}"))
    return console.print(lines)


def _holdings(found: Status) -> str:
    counts = {"passage": found.passages, "file": found.files, "conversation": found.conversations}
    passages, files, chats = (f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
    return f"{passages} from {files} and {chats}"
