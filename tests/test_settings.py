"""The settings file."""

import pytest
from conftest import active, dreaming

from oneira import Memory, OneiraError

MODE = "// mine\r\n{plugins: {entries: {'active-memory': {config: {mode: '%s',}}}}}"


def status(memory):
    return memory.recall("Tell me a joke", "friday").status


def test_an_edit_applies_on_the_next_turn_and_a_broken_one_is_reported(local, home, caplog):
    file = home / "oneira.json"
    assert status(local) == "no-intent"
    file.write_bytes(("\ufeff" + MODE % "off").encode())
    assert status(local) == "skipped"
    for broken in (MODE[:-5], MODE % "of"):
        file.write_text(broken)
        assert status(local) == "skipped"
        assert str(file) in caplog.text
        assert not all(check.ok for check in local.status().checks)
    file.write_text("// nothing yet")
    assert status(local) == "no-intent"


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (active(timeoutMss=1000), "did you mean 'timeoutMs'"),
        (active(timeoutMs=5), "timeoutMs: Input should be greater than or equal to 250"),
        (dreaming(minScor=0.5), "did you mean 'minScore'"),
        (dreaming(frequency="daily"), "not a cron schedule"),
        (dreaming(timezone="Lisbon"), "not a time zone"),
        ({"session": {"dmScop": "per-peer"}}, "did you mean 'dmScope'"),
        ({"oniera": {"database": "x"}}, "did you mean 'oneira'"),
        ({"oneira": {"databse": "x"}}, "did you mean 'database'"),
        ({"oneira": {"database": "mysql://a:hunter2@b"}}, r"postgresql://.*\[redacted\]"),
        ({"oneira": {"database": "${NO_SUCH_VARIABLE}"}}, "NO_SUCH_VARIABLE"),
        ({"oneira": {"embedding": {"model": "a/b"}}}, "baseUrl"),
    ],
)
def test_a_wrong_setting_is_named(config, message):
    with pytest.raises(OneiraError, match=message):
        Memory(config=config)


def test_the_home_file_and_a_program_are_laid_over_an_openclaw_file(home, tmp_path, monkeypatch):
    openclaw = tmp_path / "openclaw.json"
    openclaw.write_text(MODE.replace("{plugins", "{channels: {x: 1}, plugins") % "off")
    monkeypatch.setenv("ONEIRA_CONFIG", str(openclaw))
    assert status(Memory()) == "skipped"
    (home / "oneira.json").write_text(MODE % "always")
    assert status(Memory()) == "none"
    assert status(Memory(config=active(mode="escalate"))) == "no-intent"


def test_letter_case_does_not_matter(local, home):
    (home / "oneira.json").write_text((MODE % " Always").upper())
    assert status(local) == "none"
    local.command("/active-memory off --global", "friday")
    assert status(local) == "skipped"
    (home / "oneira.json").write_text("{Session: {groupscope: 'Main'}}")
    assert local.recall("Tell me a joke", "agent:main:main").status == "skipped"


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(OneiraError, match=r"cannot read .*typo\.json"):
        Memory(config_file=tmp_path / "typo.json")


def test_an_included_file_counts_and_so_does_its_edit(home, tmp_path):
    named, part = tmp_path / "openclaw.json", tmp_path / "session.json5"
    named.write_text(
        '{session: {$include: "session.json5"}, plugins: {entries: {"memory-store": {}}}}'
    )
    for scope, status in (("per-peer", "skipped"), ("main", "none")):
        part.write_text(f'{{dmScope: "{scope}"}}')
        with Memory(home, config_file=named) as memory:
            assert memory.recall("Which hotel did we pick?", "friday").status == status
