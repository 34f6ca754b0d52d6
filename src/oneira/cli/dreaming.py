"""`oneira memory`: promote, explain, take back, forget."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oneira.cli.apps import memory_app
from oneira.cli.display import console, plain, table
from oneira.cli.options import Json, Where, command, print_json
from oneira.errors import InputError

if TYPE_CHECKING:
    from oneira import Candidate, Hit
    from oneira.dreaming.history import Entry
    from oneira.forgetting import Forgotten

Id = Annotated[str, typer.Argument(help="A passage's id, as search and promote print it.")]

_SHOWN = 20  # of what a forgotten conversation held


@command(memory_app)
def promote(
    where: Where,
    apply: Annotated[bool, typer.Option("--apply", help="Write them to MEMORY.md.")] = False,
    limit: Annotated[int | None, typer.Option(min=0, help="At most this many.")] = None,
    include_promoted: Annotated[
        bool, typer.Option("--include-promoted", help="List earlier promotions too.")
    ] = False,
    json: Json = False,
) -> None:
    """Preview a Dreaming cycle, or run it."""
    with where.open() as memory:
        found = memory.promote(apply=apply, limit=limit, include_promoted=include_promoted)
        nearest = [] if found or json or limit == 0 else memory.dreams.candidates(3)
    if json:
        return print_json(found)
    if not found:
        _say("Nothing to promote." + (" The nearest:" if nearest else ""))
    for candidate in found or nearest:
        _print_candidate(candidate)
    if any(candidate.state == "waiting" for candidate in found):
        _say("\nDecide with `oneira memory approve ID` or `oneira memory reject ID`.")
    elif any(candidate.state == "ready" for candidate in found):
        _say("\nThis is a preview: --apply writes to MEMORY.md.")
    elif found and apply:
        _say("\nMEMORY.md is up to date. `oneira memory undo` takes the last cycle back.")
    return None


@command(memory_app, "promote-explain")
def promote_explain(
    where: Where,
    query: Annotated[str, typer.Argument(help="Words to search by, or a passage's id.")],
    json: Json = False,
) -> None:
    """Show why a passage is promoted or not: each signal, each gate, and what is missing."""
    with where.open() as memory:
        found = memory.dreams.explain(query)
    if json:
        return print_json(found)
    if not found:
        _say("Nothing in memory is related.")
    for candidate in found:
        _print_candidate(candidate)
        signals = ("frequency", "relevance", "diversity", "recency")
        _say("     " + " · ".join(f"{name} {getattr(candidate, name):.2f}" for name in signals))
        gates = table("     gate", "has", "needs", "")
        for gate in candidate.gates:
            missing = plain(f"{gate.missing:.2g} missing", "yellow")
            values = f"{round(gate.value, 3):g}", f"{gate.threshold:g}"
            gates.add_row(f"     {gate.name}", *values, missing if gate.missing else "passed")
        console.print(gates, "")
    return None


@command(memory_app)
def approve(where: Where, id: Id, json: Json = False) -> None:
    """Promote a passage now, whatever the gates say."""
    with where.open() as memory:
        cycle = memory.dreams.approve(id)
    if json:
        return print_json(cycle)
    _print_entries("Promoted", cycle.promoted)
    return _print_entries("Back to short-term memory", cycle.demoted)


@command(memory_app)
def reject(where: Where, id: Id, json: Json = False) -> None:
    """Never promote a passage, and take out its entry if it has one."""
    with where.open() as memory:
        candidate = memory.dreams.reject(id)
    return print_json(candidate) if json else _say(f"Rejected: {candidate.text}")


@command(memory_app)
def undo(
    where: Where,
    cycle: Annotated[str | None, typer.Argument(help="Its number in DREAMS.md.")] = None,
    json: Json = False,
) -> None:
    """Take a Dreaming cycle back; by default, the last that changed anything."""
    with where.open() as memory:
        undone = memory.dreams.undo(cycle)
    if json:
        return print_json(undone)
    _say(f"Cycle {undone.id} is undone.")
    _print_entries("Taken out, until you approve them", undone.promoted)
    return _print_entries("Put back", undone.demoted)


@command(memory_app)
def forget(
    where: Where,
    id: Annotated[str | None, typer.Argument(help="A passage's id, as search prints it.")] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="KEY", help="Forget this whole conversation.")
    ] = None,
    json: Json = False,
) -> None:
    """Remove a message, a note item or a conversation, with every trace of it."""
    if (id is None) == (conversation is None):
        raise InputError("name a passage's id or --conversation KEY, and not both")
    with where.open() as memory:
        gone = memory.forget_conversation(str(conversation)) if id is None else memory.forget(id)
    return print_json(gone) if json else _print_forgotten(gone)


@command(memory_app)
def erase(
    where: Where,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Remove all that the agent knows of one person: conversations, notes and MEMORY.md."""
    with where.open() as memory:
        rows = memory.space.rows
        whom = "the owner" if rows.person is None else repr(rows.person)
        if not yes:
            question = f"Erase all that agent {rows.agent!r} knows of {whom}, notes included?"
            typer.confirm(question, abort=True, err=True)
        gone = memory.erase()
    return print_json(gone) if json else _print_forgotten(gone)


@command(memory_app)
def export(
    where: Where,
    path: Annotated[Path, typer.Argument(help="A new folder, or a .zip file.")],
    json: Json = False,
) -> None:
    """Write one person's whole space as plain files."""
    with where.open() as memory:
        written = memory.export(path)
    return print_json({"path": written}) if json else _say(f"Exported to {written}")


def _say(text: str, style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def _print_candidate(c: Candidate) -> None:
    console.print(plain(f"{c.score:.2f}", "bold cyan"), plain(c.text), soft_wrap=True)
    counts = f"recalls {c.recalls} · queries {c.unique_queries}"
    _say(f"     {counts} · {c.source} · id {c.id}", "dim")
    _say(f"     {c.state}: {c.reason}", "green" if c.state in ("ready", "promoted") else "yellow")


def _print_entries(title: str, entries: Sequence[Entry | Hit]) -> None:
    if entries:
        _say(f"{title}:", "bold")
    for entry in entries[:_SHOWN]:
        origin = plain(f"({entry.source} · id {entry.id})", "dim")
        console.print(plain(f"  {' '.join(entry.text.split())}"), origin, soft_wrap=True)
    if len(entries) > _SHOWN:
        _say(f"  and {len(entries) - _SHOWN:,} more")


def _print_forgotten(gone: Forgotten) -> None:
    counts = f"messages {gone.messages:,}, note items {gone.notes:,}"
    _say(f"Forgotten: {counts}, promoted entries {gone.promoted:,}.")
    _print_entries("Removed", gone.removed)
    _print_entries("Near-duplicates that remain", gone.remaining)
    if gone.snapshots:
        _say(f"Snapshots that still hold it: {', '.join(map(str, gone.snapshots))}", "yellow")
        _say("A restore will not bring it back; their files hold the text until they are deleted.")
