"""`oneira backup` and `oneira database`."""

from typing import Annotated

import typer

from oneira.cli.apps import app
from oneira.cli.display import console, plain, table
from oneira.cli.options import Json, Where, command, print_json

backup_app = typer.Typer(
    help="Snapshots of the whole home or, with --person, of one space.", no_args_is_help=True
)
database_app = typer.Typer(help="Tend the database.", no_args_is_help=True)
app.add_typer(backup_app, name="backup")
app.add_typer(database_app, name="database")

Id = Annotated[str, typer.Argument(help="As `oneira backup list` shows it.")]


@command(backup_app)
def create(where: Where, json: Json = False) -> None:
    """Make a snapshot now."""
    with where.open() as memory:
        snapshot = memory.backups.create()
    if json:
        return print_json(snapshot)
    return print(f"Made snapshot {snapshot.id}.")


@command(backup_app, "list")
def list_(where: Where, json: Json = False) -> None:
    """List the snapshots, newest first."""
    from rich.filesize import decimal

    with where.open() as memory:
        snapshots = memory.backups.list()
    if json:
        return print_json(snapshots)
    if not snapshots:
        return print("No snapshots yet. Make one with `oneira backup create`.")
    listing = table("id", "made", "of", "size")
    for snapshot in snapshots:
        size = "" if snapshot.bytes is None else decimal(snapshot.bytes)
        listing.add_row(plain(snapshot.id), f"{snapshot.at:%Y-%m-%d %H:%M}", snapshot.scope, size)
    return console.print(listing)


@command(backup_app)
def restore(where: Where, id: Id, json: Json = False) -> None:
    """Go back to a snapshot. The present is saved first, and what was forgotten stays so."""
    with where.open() as memory:
        before = memory.backups.restore(id)
    if json:
        return print_json({"restored": id, "undo": before.id})
    return print(f"Restored {id}. To undo this, restore {before.id}.")


@command(backup_app)
def delete(where: Where, id: Id, json: Json = False) -> None:
    """Delete a snapshot for good, as when it still holds what was forgotten."""
    with where.open() as memory:
        memory.backups.delete(id)
    if json:
        return print_json({"deleted": id})
    return print(f"Deleted snapshot {id}.")


@command(database_app)
def move(
    where: Where,
    url: Annotated[str, typer.Argument(help="postgresql://…, or '${VARIABLE}' that holds it.")],
    json: Json = False,
) -> None:
    """Copy the home from SQLite to an empty PostgreSQL database, and switch to that."""
    from oneira.backups.moving import move

    with where.open() as memory:
        moved = move(memory.space, url)
    if json:
        return print_json(moved)
    return print(
        f"Moved to PostgreSQL. Spaces: {moved.spaces:,}, messages: {moved.messages:,}, files: "
        f"{moved.files:,}.\nRestart whatever has this home open. The old database and workspaces "
        "are no longer read, and `forget` does not reach them: delete them once all is well."
    )
