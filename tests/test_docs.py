"""The manual says what the code does."""

import json
import re
from pathlib import Path
from typing import get_args, get_origin

import pytest
import typer.main
from pydantic import BaseModel

from oneira import Memory
from oneira.cli import app
from oneira.config import Settings
from oneira.config.file import parse

ROOT = Path(__file__).parent.parent
PAGES = sorted([ROOT / "README.md", ROOT / "training/README.md", *ROOT.glob("docs/**/*.md")])


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def keys(block, prefix=""):
    for field in block.model_fields.values():
        kind, name = field.annotation, f"{prefix}{field.alias}"
        if get_origin(kind) is dict:
            kind, name = get_args(kind)[1], f"{name}.<id>"
        elif get_origin(kind) is tuple and hasattr(get_args(kind)[0], "model_fields"):
            kind, name = get_args(kind)[0], f"{name}[]"
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from keys(kind, f"{name}.")
        else:
            yield name, "" if field.default is None else json.dumps(field.default)


def commands(group, name="oneira"):
    for word, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{name} {word}")
        else:
            options = {p.opts[0] for p in command.params if p.opts[0].startswith("--")}
            yield f"{name} {word}", options - {"--home", "--agent", "--person", "--config"}


def test_every_setting_is_listed_with_its_default():
    listed = {}
    for section in page("docs/settings.md").split("\n## "):
        prefix = "".join(f"{path}." for path in re.findall(r"^Under `(.+)`:", section, re.M))
        rows = re.findall(r"^\| `(.+?)` \| (?:`(.+?)` )?\|", section, re.M)
        listed |= {prefix + key: default for key, default in rows}
    assert listed == dict(keys(Settings))


def test_every_command_is_listed_with_its_options():
    rows = re.findall(r"^\| `(oneira(?: [a-z][a-z-]*)+)(.*?)`", page("docs/commands.md"), re.M)
    listed = {name: set(re.findall(r"--[a-z-]+", rest)) for name, rest in rows}
    assert listed == dict(commands(typer.main.get_command(app)))


def test_every_call_of_the_library_is_listed():
    listed = set(re.findall(r"`(\w+)[`(]", page("docs/library.md")))
    assert {name for name in vars(Memory) if not name.startswith("_")} <= listed


@pytest.mark.parametrize("name", ["README.md", "docs/quickstart.md"])
def test_the_first_examples_run(name):
    [example] = re.findall(r"```python\n(.*?)```", page(name), re.S)
    scope = {}
    exec(example, scope)
    assert scope["recall"].status == "recalled"


def test_the_settings_in_examples_are_valid():
    for path in PAGES:
        for example in re.findall(r"```json5\n(.*?)```", page(path), re.S):
            assert Settings.model_validate(parse(path, example.encode())) != Settings(), path


def test_every_link_leads_somewhere():
    for path in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page(path)):
            linked = path.parent / target if target else path
            assert linked.exists(), (path, target)
            if anchor:
                titles = re.findall(r"^#+ (.+)", page(linked).lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
