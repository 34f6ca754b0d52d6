"""The command line. Each module registers its commands on `app`, and imports the engine lazily."""

import logging
import sys
from importlib import import_module

from oneira.cli.apps import app
from oneira.cli.options import space_last
from oneira.errors import OneiraError

_ROOMS = ["demo", "recall", "memory", "dreaming", "importing", "gateway", "hosts", "mcp", "backup"]
for _room in _ROOMS:  # in the order of `--help`
    import_module(f"oneira.cli.{_room}")


def run() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("oneira: %(message)s"))
    logging.getLogger("oneira").addHandler(handler)
    logging.getLogger("oneira").setLevel(logging.INFO)
    try:
        app(space_last(sys.argv[1:]), prog_name="oneira")
    except (OneiraError, OSError) as error:
        sys.exit(f"oneira: {error}")
