"""What every command shares: the options that choose a space, and `--json`."""

import inspect
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass
from datetime import date
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from oneira import Memory

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def _option(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Space", show_default=False)


@dataclass(frozen=True)
class Where:
    home: Annotated[Path | None, _option("Default: $ONEIRA_HOME, then ~/.oneira.", "DIR")] = None
    agent: Annotated[str | None, _option("Whose memory. Default: main.", "NAME")] = None
    person: Annotated[str | None, _option("Of whom. Default: the owner.", "NAME")] = None
    config: Annotated[Path | None, _option("Default: oneira.json in the home.", "FILE")] = None

    def open(self, *, schedule: bool = False) -> Memory:
        """Only a command that stays running keeps the `schedule`."""
        from oneira import Memory

        agent = "main" if self.agent is None else self.agent
        return Memory(
            self.home, agent=agent, person=self.person, config_file=self.config, schedule=schedule
        )


def command(
    app: typer.Typer, name: str | None = None
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register a function whose first parameter, a `Where`, is made from the shared options."""

    def register(function: Callable[..., None]) -> Callable[..., None]:
        @wraps(function)
        def run(**arguments: Any) -> None:
            where = Where(**{field.name: arguments.pop(field.name) for field in fields(Where)})
            function(where, **arguments)

        _, *own = inspect.signature(function).parameters.values()
        parameters = [*own, *inspect.signature(Where).parameters.values()]
        named = [p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in parameters]
        vars(run)["__signature__"] = inspect.Signature(named)
        run.__annotations__ = {p.name: p.annotation for p in named}
        return app.command(name)(run)

    return register


def space_last(arguments: list[str]) -> list[str]:
    """`--home DIR memory status` as `memory status --home DIR`: people type both."""
    options = [f"--{field.name}" for field in fields(Where)]
    start = 0
    while arguments[start:] and arguments[start].partition("=")[0] in options:
        start += 1 if "=" in arguments[start] else 2
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return [*arguments[start:end], *arguments[:start], *arguments[end:]]


def print_json(value: object) -> None:
    def plain(value: Any) -> object:
        if is_dataclass(value) and not isinstance(value, type):
            return asdict(value)
        return value.isoformat() if isinstance(value, date) else str(value)

    print(json.dumps(value, default=plain, indent=2))
