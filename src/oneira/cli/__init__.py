"""The command line. Each module registers its commands on `app`, and imports the engine lazily."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec

from oneira.cli.apps import app
from oneira.errors import OneiraError

_MODULES = [
    "demo",
    "memory",
    "recall",
    "dreaming",
    "backup",
    "gateway",
    "importing",
    "hosts",
    "mcp",
]


def run() -> None:
    for module in _MODULES:
        if find_spec(f"oneira.cli.{module}"):
            import_module(f"oneira.cli.{module}")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("oneira: %(message)s"))
    logging.getLogger("oneira").addHandler(handler)
    logging.getLogger("oneira").setLevel(logging.INFO)
    try:
        app(prog_name="oneira")
    except (OneiraError, OSError) as error:
        sys.exit(f"oneira: {error}")
