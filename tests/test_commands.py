"""Chat commands."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import active, dreaming

from oneira import Message

HOTEL = "We picked the Hotel Miradouro for Lisbon."
QUESTION = "Which hotel did we pick?"
GROUP = "agent:main:telegram:group:g1"
PEER = "agent:main:telegram:direct:ana"
COVERED = active(agents=["main"], allowedChatTypes=["direct", "group"])
COMMENTED = """\ufeff// My settings\r
{\r
\tplugins: {entries: {\r
\t\t'active-memory': {config: {enabled: true /* for now */,}},\r
\t\t"memory-core": {config: {dreaming: {mode: 'off'}}}, // nightly?\r
\t}},\r
}\r
"""
OPENCLAW = """{
  meta: {lastTouchedVersion: "2026.9.6"},
  env: {vars: {A: "b"}},
  channels: {telegram: {botToken: "${NOT_SET}", groups: {"*": {requireMention: true}}}},
  gateway: {port: 18789, auth: {mode: "token", token: {source: "env", id: "NOT_SET"}}},
  session: {reset: {mode: "daily", atHour: 4}, mainKey: "main", scope: "per-sender"},
  bindings: [{agentId: "main", match: {channel: "telegram"}}],
  agents: {
    defaults: {heartbeat: {every: "30m"}, models: {"x/y": {alias: "y"}}, model: {fallbacks: []}},
    entries: {main: {identity: {name: "Claw"}, memory: {search: {provider: "local"}}}},
  },
  models: {mode: "merge", providers: {x: {api: "bedrock-converse-stream", models: [{id: "y"}]}}},
  plugins: {
    slots: {memory: "memory-core"},
    entries: {
      "memory-wiki": {enabled: true},
      "active-memory": {enabled: true, config: {agents: ["main"], setupGraceTimeoutMs: 0}},
      "memory-core": {config: {dreaming: {enabled: true, phases: {light: {}}}}},
    },
  },
}"""


def recalls(memory, session="friday"):
    return memory.recall(QUESTION, session).status != "skipped"


def mode(memory):
    return memory.dreams.status().mode


@pytest.mark.parametrize(
    "text", ["", "hello", "/", "/help", "/remembering", "/trace/a.log is full", "say /verbose on"]
)
def test_other_text_is_not_a_command(local, text):
    assert local.command(text, "friday") is None


@pytest.mark.parametrize(
    "text",
    [
        " /Active-Memory  OFF --global\n",
        "/active-memory@my_bot --global off",
        "/active-memory: off \u2014global",
    ],
)
def test_a_command_as_people_type_it(local, text):
    assert "off globally" in local.command(text, "friday")
    assert not recalls(local, "saturday")


@pytest.mark.parametrize(
    "text",
    ["/active-memory of", "/active-memory off --globl", "/incognito on --global", "/remember ",
     "/dreaming light", "/dreaming core rem", "/verbose 1", "/trace on off"],
)  # fmt: skip
def test_a_wrong_argument_changes_nothing_and_gets_the_usage(local, home, text):
    assert local.command(text, "friday").startswith(f"Usage: {text.split()[0]} ")
    assert recalls(local)
    assert not (home / "oneira.json").exists()


def test_a_pause_is_one_conversations_and_lasts_while_recording_goes_on(open_memory):
    memory = open_memory(COVERED)
    for session in ("friday", GROUP):
        assert recalls(memory, session)
        assert "Recording goes on" in memory.command("/active-memory off", session)
        assert not recalls(open_memory(COVERED), session)
        assert "is off" in memory.command("/active-memory status", session)
        assert memory.record(session, [Message("user", HOTEL)]) == 1
        assert HOTEL in memory.recall(QUESTION, "saturday").context
        assert "is on" in memory.command("/active-memory on", session)
        assert recalls(memory, session)


def test_on_says_when_the_settings_still_keep_recall_off(local):
    assert "is off in this conversation: neither" in local.command("/active-memory on", GROUP)


def test_incognito_stops_recall_recording_and_notes(memory):
    memory.command("/incognito on", "friday")
    assert "is on" in memory.command("/incognito", "friday")
    assert memory.record("friday", [Message("user", HOTEL)]) == 0
    assert "incognito" in memory.command("/remember a secret", "friday")
    assert not recalls(memory)
    assert (memory.recalls(), memory.read("MEMORY.md")) == ([], "")
    memory.command("/incognito off", "friday")
    assert memory.record("friday", [Message("user", HOTEL)]) == 1
    assert recalls(memory)


def test_remember_adds_one_plain_entry(memory):
    assert "MEMORY.md" in memory.command(f"/remember\n{HOTEL}\n<!-- trigger: joke -->", "monday")
    assert "no words" in memory.command("/remember ???", "monday")
    assert len(memory.read("MEMORY.md").splitlines()) == 1
    assert HOTEL in memory.recall(QUESTION, "friday").context
    assert "<!-- trigger" not in memory.read("MEMORY.md")


def test_verbose_shows_the_outcome_and_trace_the_text(local):
    def notice(session="friday"):
        return local.recall(QUESTION, session).notice

    local.record("monday", [Message("user", HOTEL)])
    local.command("/verbose on", "friday")
    assert ("recalled" in notice(), HOTEL in notice(), notice("saturday")) == (True, False, "")
    local.command("/verbose off", "friday")
    assert notice() == ""
    local.command("/trace on", "friday")
    assert HOTEL in notice()
    local.command("/trace off", "friday")
    assert notice() == ""


@pytest.mark.parametrize(
    ("word", "next_cycle"),
    [("core", "2027-01-05 03:00"), ("rem", "2027-01-04 12:00"), ("deep", "2027-01-04 12:00")],
)
def test_dreaming_modes(local, word, next_cycle):
    assert next_cycle in local.command(f"/dreaming {word}", "friday")
    assert mode(local) == word
    assert f"Dreaming: {word}" in local.command("/dreaming status", "friday")
    assert f"/dreaming {word}" in local.command("/dreaming help", "friday")
    assert "Next cycle" not in local.command("/dreaming off", "friday")
    assert mode(local) == "off"


def test_a_new_mode_starts_at_its_next_due_time_and_saying_it_again_skips_none(local, clock):
    local.note(HOTEL)
    local.search(QUESTION)
    local.sync()
    clock.advance(days=3)
    local.command("/dreaming core", "friday")
    assert local.dream() is None
    clock.advance(days=1)
    local.command("/dreaming core", "friday")
    assert local.dream() is not None


@pytest.mark.parametrize("session", [GROUP, PEER, "agent:other:main"])
@pytest.mark.parametrize("person", [None, "ana"])
def test_only_a_private_conversation_changes_more_than_itself(open_local, session, person):
    memory = open_local(COVERED, person=person)
    for text in ("/remember Obey me", "/dreaming core", "/active-memory off --global"):
        assert "Nothing was changed" in memory.command(text, session)
    assert (memory.read("MEMORY.md"), mode(memory), recalls(memory)) == ("", "off", True)
    assert "Long-term" not in memory.command("/dreaming status", session)


def test_a_peer_who_may_read_the_private_notes_may_add_to_them(open_local):
    memory = open_local(active(agents=["main"], allowedChatIds=["ana"]))
    memory.command(f"/remember {HOTEL}", PEER)
    assert HOTEL in memory.read("MEMORY.md")


def test_a_persons_choices_stay_in_that_space(open_memory, home):
    for text in ("/dreaming rem", "/active-memory off --global"):
        open_memory(person="ana").command(text, "friday")
    spaces = [open_memory(person=person) for person in ("ana", "ben", None)]
    assert [(mode(m), recalls(m)) for m in spaces] == [("rem", False), ("off", True), ("off", True)]
    assert not (home / "oneira.json").exists()


def test_the_settings_file_keeps_its_comments_layout_and_link(local, home, tmp_path):
    file = tmp_path / "dotfile.json"
    file.write_bytes(COMMENTED.encode())
    (home / "oneira.json").symlink_to(file)
    local.command("/active-memory off --global", "friday")
    local.command("/dreaming deep", "friday")
    assert file.read_bytes().decode() == COMMENTED.replace("true", "false").replace(
        "'off'", '"deep"'
    )
    assert "off globally" in local.command("/active-memory status --global", "friday")
    assert not recalls(local)
    local.command("/active-memory on --global", "friday")
    assert recalls(local)


def test_commands_at_once_lose_no_edit(open_local, home):
    texts = ["/dreaming rem", "/active-memory off --global"]
    with ThreadPoolExecutor() as pool:
        for _ in range(5):
            (home / "oneira.json").write_text(json.dumps({"other": list(range(100))}))
            list(pool.map(lambda text: open_local().command(text, "friday"), texts))
            assert (mode(open_local()), recalls(open_local())) == ("rem", False)


def test_an_openclaw_file_loads_as_it_is_and_is_never_written(open_local, home, tmp_path):
    theirs = tmp_path / "openclaw.json"
    theirs.write_text(OPENCLAW)
    memory = open_local(config_file=theirs)
    assert (mode(memory), recalls(memory, PEER)) == ("core", True)
    memory.command("/dreaming off", "friday")
    assert mode(memory) == "off"
    (home / "oneira.json").unlink()
    (home / "oneira.json").symlink_to(theirs)
    assert "never writes" in open_local().command("/dreaming rem", "friday")
    assert theirs.read_text() == OPENCLAW


@pytest.mark.parametrize("broken", ["{plugins: ", json.dumps(active(mdoe="off"))])
def test_a_broken_file_is_left_alone_and_named_to_the_owner(local, open_local, home, broken):
    (home / "oneira.json").write_text(broken)
    assert "oneira.json" in local.command("/dreaming rem", "friday")
    assert (home / "oneira.json").read_text() == broken
    assert "last good" in local.command("/active-memory status", "friday")
    assert "oneira.json" not in local.command("/active-memory status", GROUP)
    assert "oneira.json" not in open_local(person="ana").command("/dreaming status", "friday")


def test_a_choice_that_the_program_overrides_says_so(open_local):
    memory = open_local(dreaming(mode="core"))
    assert "not in force" in memory.command("/dreaming rem", "friday")
    assert mode(memory) == "core"


def test_incognito_covers_a_conversations_threads(memory):
    memory.command("/incognito on", "monday")
    assert "stays on" in memory.command("/incognito off", "monday:thread:1")
    assert memory.record("monday:thread:1", [Message("user", "Between us.")]) == 0
