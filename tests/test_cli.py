"""The commands, as a person runs them."""

import json
import subprocess
import sys

import pytest

from oneira import Message

HOTEL = "We picked the Hotel Miradouro for Lisbon."


def test_the_demo_tells_the_whole_story_and_leaves_the_home_alone(oneira, home):
    story = oneira("demo").stdout
    for line in ["no-intent", "matched", "recalled", "Okafor", "none (", "promoted with a score"]:
        assert line in story
    assert "Miradouro" not in story.partition("A group")[2].partition("\n\n")[0]
    assert not any(home.iterdir())


def test_a_note_is_added_found_recalled_and_explained(oneira):
    oneira("memory", "add", HOTEL)
    oneira("memory", "add", "I always want an aisle seat.", "--trigger", "flight")
    hit = json.loads(oneira("memory", "search", "Lisbon hotel", "--json").stdout)[0]
    assert hit["text"] == HOTEL
    assert hit.keys() >= {"id", "score", "source", "at", "speaker"}
    recall = json.loads(oneira("recall", "Which hotel did we pick?", "--json").stdout)
    assert (recall["status"], recall["model_calls"]) == ("recalled", 0)
    assert HOTEL in recall["context"]
    explained = oneira("recall", "Book a flight", "--explain").stdout
    for fact in ["matched", "aisle seat", "rememberAcrossConversations", "Gate", "Model calls"]:
        assert fact in explained
    log = json.loads(oneira("recall", "--explain", "--json").stdout)
    assert [entry["status"] for entry in log] == ["matched", "recalled"]


def test_each_space_has_its_own_commands(oneira):
    oneira("memory", "add", HOTEL, "--person", "ana")
    assert HOTEL in oneira("--person", "ana", "memory", "search", "hotel").stdout
    assert "Nothing" in oneira("memory", "search", "hotel").stdout


def test_stored_text_is_neither_markup_nor_a_control_code(oneira, local):
    local.record("a", [Message("user", "The [bold]gate[/] code is \x1b[2J4417.")])
    assert "[bold]gate[/] code is \ufffd[2J4417" in oneira("memory", "search", "gate code").stdout


def test_status_checks_every_part_and_says_how_to_mend_it(oneira, local, home):
    local.record("a", [Message("user", HOTEL)])
    (local.workspace / "memory/old.md").write_bytes(b"- caf\xe9")
    (home / "oneira.json").write_text("{agents: {defaults: {model: 'nowhere/some-model'}}}")
    assert "1 passage from" in oneira("memory", "index", "--force").stdout
    status = json.loads(oneira("memory", "status", "--deep", "--json").stdout)
    checks = {check["name"]: check for check in status["checks"]}
    well = {name for name, check in checks.items() if check["ok"]}
    assert well == {"database", "index", "embedding model", "schedule"}
    assert "save it as UTF-8" in checks["file"]["detail"]
    assert "models.providers" in checks["chat model"]["detail"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["memory", "add", " "], "no words"),
        (["recall"], "give the message"),
        (["memory", "status", "--config", "missing.json"], "missing.json"),
        (["memory", "status", "--home", __file__], "test_cli.py"),
    ],
)
def test_an_error_names_its_cause(oneira, arguments, cause):
    result = oneira(*arguments, check=False)
    assert result.returncode == 1
    assert cause in result.stderr


def test_help_loads_no_engine():
    command = [sys.executable, "-X", "importtime", "-m", "oneira", "--help"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not [name for name in ["numpy", "sqlalchemy", "pydantic"] if name in imports]
