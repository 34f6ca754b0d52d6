"""The command groups that several modules add to."""

import typer

app = typer.Typer(
    help="The memory of an AI assistant.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
memory_app = typer.Typer(help="Add to, search and tend memory.", no_args_is_help=True)
app.add_typer(memory_app, name="memory")
