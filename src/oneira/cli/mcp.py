"""`oneira mcp`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from oneira.cli.apps import app
from oneira.cli.options import Where, command
from oneira.errors import OneiraError


@command(app)
def mcp(
    where: Where,
    session: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="The conversation to act as. Default: a private one."),
    ] = None,
) -> None:
    """Serve memory as MCP tools, on standard input and output."""
    if not find_spec("mcp"):
        raise OneiraError('MCP needs an extra: run `pip install ".[mcp]"` in a clone of oneira')
    from oneira.hosts.mcp import server

    with where.open(schedule=True) as memory:
        server(memory, session).run()
