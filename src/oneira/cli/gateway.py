"""`oneira gateway` and `oneira token`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from oneira.cli.apps import app
from oneira.cli.options import Json, Where, command, print_json
from oneira.errors import InputError

if TYPE_CHECKING:
    from oneira.store.tokens import Token

token_app = typer.Typer(help="Manage the gateway's tokens.", no_args_is_help=True)
app.add_typer(token_app, name="token")


@command(app)
def gateway(
    where: Where,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that it is reached by, as through a proxy."),
    ] = None,
    idle_exit: Annotated[
        float | None,
        typer.Option(min=0, metavar="SECONDS", help="Stop after this long without a request."),
    ] = None,
) -> None:
    """Serve the HTTP API, the OpenAI-compatible endpoint and the control UI."""
    if where.person is not None:
        raise InputError(
            "a gateway serves every person; `oneira token create` binds a token to one"
        )
    serve = serving()
    with where.open(schedule=True) as memory:
        serve(memory, port=port, host=host, allow_hosts=allow_host or (), idle_exit=idle_exit)


def serving() -> Callable[..., None]:
    """The gateway's `serve`, or an error that says how to install it."""
    try:
        from oneira.gateway.server import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f"the gateway needs {error.name}, which comes with an extra: "
            'run `pip install ".[gateway]"` in a clone of oneira'
        ) from None
    return serve


@command(token_app)
def create(
    where: Where,
    label: Annotated[str | None, typer.Option(help="What it is for.")] = None,
    as_json: Json = False,
) -> None:
    """Make a token that opens one space: that of --person, or else the owner's."""
    from oneira.store import tokens

    with where.open() as memory:
        secret, token = tokens.create(memory.space.rows, label)
    if as_json:
        print_json({"token": secret, **asdict(token)})
        return
    print(secret)
    typer.echo(f"Token {token.id} opens {_reach(token)}. It is not shown again.", err=True)


@command(token_app, "list")
def list_tokens(where: Where, as_json: Json = False) -> None:
    """List the tokens, or those of --person or --agent. Secrets are not kept."""
    from oneira.store import tokens

    with where.open() as memory:
        found = [
            token
            for token in tokens.listed(memory.space.rows.database)
            if where.person in (None, token.person) and where.agent in (None, token.agent)
        ]
    if as_json:
        print_json(found)
        return
    for token in found:
        label = f"  {token.label!r}" if token.label else ""
        print(f"{token.id}  {token.at:%Y-%m-%d}  {_reach(token)}{label}")
    if not found:
        print("No tokens. `oneira token create --person NAME` makes one.")


@command(token_app)
def revoke(
    where: Where,
    id: Annotated[str, typer.Argument(help="The token's id, or the token itself.")],
    as_json: Json = False,
) -> None:
    """End a token at once, on every gateway."""
    from oneira.store import tokens

    with where.open() as memory:
        token = tokens.revoke(memory.space.rows.database, id)
    if as_json:
        print_json(token)
        return
    print(f"Revoked {token.id}, which opened {_reach(token)}.")


def _reach(token: Token) -> str:
    if token.scope != "space":
        return "every space" if token.scope == "gateway" else "the owner's spaces"
    whose = "the owner" if token.person is None else repr(token.person)
    return f"the space of {whose} with agent {token.agent!r}"
