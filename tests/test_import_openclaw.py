import json
import random
import sqlite3
from compression import zstd
from contextlib import closing
from itertools import count

import pytest
from histories import MARCH, save, texts
from test_import_files import mangled

from oneira import Message
from oneira.errors import InputError
from oneira.hosts.projects import agent_for
from oneira.importers import import_path, shapes

MAIN = "agent:main:main"
SCHEMA = """
    CREATE TABLE IF NOT EXISTS session_windows (session_id, session_key, created_at,
        session_scope, chat_type, spawned_by, hook_external_content_source);
    CREATE TABLE IF NOT EXISTS transcript_events (session_id, seq, event_json, event_zstd);
    CREATE TABLE IF NOT EXISTS session_transcript_active_events (session_id, event_seq);
    CREATE TABLE IF NOT EXISTS session_transcript_archives (session_key, reason, encoding,
        archive_blob, archive_name, created_at);
    CREATE TABLE IF NOT EXISTS plugin_state_entries (namespace, value_json);
"""
_ticks = count(MARCH * 1000)


def event(role, content, **more):
    message = {"role": role, "content": content, "timestamp": next(_ticks)}
    return {"type": "message", "message": message | more}


def insert(file, table, *rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(SCHEMA)
        for row in rows:
            database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def window(state, key, *events, agent="main", scope="conversation", rewound=()):
    file, name = state / f"agents/{agent}/agent/openclaw-agent.sqlite", next(_ticks)
    insert(file, "session_windows", (name, key, name, scope, None, None, None))
    for number, text in enumerate(map(json.dumps, events)):
        stored = (text, None) if len(text) < 1024 else (None, zstd.compress(text.encode()))
        insert(file, "transcript_events", (name, number, *stored))
        if number not in rewound:
            insert(file, "session_transcript_active_events", (name, number))
    return file


@pytest.fixture
def state(tmp_path):
    return tmp_path / "open claw?"


def test_each_agent_gets_the_live_branch_under_its_keys(memory, state):
    long = "A long answer. " * 100
    events = [event("user", "Hello"), event("assistant", "Draft"), event("assistant", long)]
    window(state, MAIN, {"type": "session"}, *events, rewound=[2])
    window(state, "agent:work:explicit:a", event("user", "Standup at ten"), agent="work")

    assert import_path(memory, state).agents == {"main": 2, "work": 1}
    assert texts(memory, MAIN) == ["Hello", long.strip()]
    assert memory.transcript(MAIN)[0].at.year == 2024
    assert import_path(memory, state).messages == 0
    with pytest.raises(InputError, match="no agent 'play'; it has main, work"):
        import_path(memory.sibling("play"), state, one_agent=True)


def test_machine_turns_commands_and_incognito_stay_out_with_their_replies(local, state):
    info = 'Conversation info: ⟦openclaw:ctx⟧\n```json\n{"id": 1}\n```\n\n'
    window(
        state,
        MAIN,
        *(event("user", "[OpenClaw heartbeat poll]"), event("assistant", "Inbox checked")),
        event("user", "Report back", provenance={"kind": "inter_session"}),
        *(event("toolResult", "42"), event("assistant", "Reported")),
        *(event("user", "/incognito on"), event("user", "A surprise party")),
        *(event("user", "/incognito off"), event("assistant", "Off", provider="openclaw")),
        event("user", f"{info}[Fri 2024-03-01 11:00 UTC] /etc/hosts is broken"),
        event("assistant", [{"type": "text", "text": "[[reply_to_current]] Fixed."}]),
    )
    report = import_path(local, state)

    assert texts(local, MAIN) == ["/etc/hosts is broken", "Fixed."]
    assert report.left_out[shapes.MACHINE] == 4


def test_no_group_or_automation_becomes_a_private_conversation(local, state):
    for key in (
        "agent:main:cron:1",
        "agent:main:dashboard:incognito-1",
        "global",
        f"{MAIN}:active-memory:ab12",
        "agent:work:main",
    ):
        window(state, key, event("user", "Automated"))
    window(state, "agent:main:telegram:group:42", event("user", "In a group"))
    window(state, "agent:main:explicit:a", event("user", "In a group"), scope="group")
    window(state, MAIN, event("user", "Perhaps in a group"))
    (state / "openclaw.json").write_text("{session: {groupScope: 'main'}}")
    report = import_path(local, state)

    assert (report.messages, report.refused, sum(report.left_out.values())) == (0, 0, 8)


def test_an_included_file_may_be_what_says_that_groups_share_main(local, state):
    window(state, MAIN, event("user", "Perhaps in a group"))
    (state / "openclaw.json").write_text("{session: {$include: 'session.json5'}}")
    (state / "session.json5").write_text("{groupScope: 'main'}")

    assert import_path(local, state).messages == 0


def test_an_agent_is_never_poured_into_a_coding_project_of_its_name(local, state, home):
    agent_for("/code/shop", home)
    window(state, "agent:shop:main", event("user", "Hello"), agent="shop")

    with pytest.raises(InputError, match="has the name of a coding project"):
        import_path(local, state)
    assert local.sibling("shop").conversations() == []


def test_what_the_plugin_recorded_is_not_doubled(local, state):
    local.record(MAIN, [Message("user", "Yes")])
    window(state, MAIN, event("user", "Yes"), event("user", "Yes"))
    for _ in range(2):
        import_path(local, state)
        assert texts(local, MAIN) == ["Yes", "Yes"]


def test_what_the_plugin_recorded_and_was_forgotten_stays_out(local, state):
    local.record(MAIN, [Message("user", "My locker code is 4417", id="user:r1")])
    local.forget(local.search("locker")[0].id)
    reply = event("assistant", "Noted", __openclaw={"runId": "r1"})
    steered = event("user", "Be brief"), event("assistant", "Yes", __openclaw={"runId": "r1"})
    window(
        state, MAIN, event("user", "My locker code is 4417"), {"type": "custom"}, reply, *steered
    )
    import_path(local, state)

    assert texts(local, MAIN) == ["Noted", "Be brief", "Yes"]


def test_notes_are_copied_but_never_over_ours_nor_after_an_erase(memory, state, tmp_path):
    window(state, MAIN)
    (state / "workspace/memory").mkdir(parents=True)
    (state / "workspace/MEMORY.md").write_text("- Theirs\n")
    (state / "workspace/memory/boiler.md").write_text("- The boiler is old.\n")
    (tmp_path / "diary.md").write_text("- Elsewhere\n")
    (state / "workspace/USER.md").symlink_to(tmp_path / "diary.md")
    memory.write("MEMORY.md", "- Ours\n")

    assert [import_path(memory, state).notes for _ in range(2)] == [1, 0]
    assert memory.files() == ["MEMORY.md", "memory/boiler.md"]
    assert memory.read("MEMORY.md") == "- Ours\n"
    memory.erase()
    import_path(memory, state)
    assert memory.search("boiler") == []


def test_older_files_and_reset_archives_are_read_but_not_deleted_ones(local, state):
    sessions = state / "agents/main/sessions"
    save(sessions / "sessions.json", {MAIN: {"sessionId": "s1"}})
    save(sessions / "s1.jsonl", [{"type": "session"}, event("user", "From a file")])
    save(sessions / "s2.jsonl", [event("user", "With no key")])
    for reason in ("reset", "deleted"):
        blob = zstd.compress(json.dumps(event("user", f"Was {reason}")).encode())
        row = (MAIN, reason, "zstd", blob, "a.jsonl.zst", 1)
        insert(window(state, MAIN), "session_transcript_archives", row)
    import_path(local, state)

    assert texts(local, MAIN) == ["From a file", "Was reset"]


def test_the_recall_ledger_counts_towards_dreaming_once(local, state):
    fact = "The boiler is serviced by Vaillant every October."
    (state / "workspace/memory").mkdir(parents=True)
    (state / "workspace/memory/2027-01-01.md").write_text(f"- {fact}\n")
    entry = {
        **{"key": "k", "path": "memory/2027-01-01.md", "startLine": 1, "endLine": 1},
        **{"source": "memory", "snippet": f"- {fact}", "recallCount": 5},
        **{"totalScore": 4.5, "maxScore": 0.9, "queryHashes": ["a", "b", "c"]},
        **{"firstRecalledAt": "2027-01-02T10:00:00Z", "lastRecalledAt": "2027-01-03T10:00:00Z"},
        "recallDays": ["2027-01-02", "2027-01-03"],
    }
    window(state, MAIN)
    value = json.dumps({"workspaceDir": "/home/me/.openclaw/workspace", "value": entry})
    insert(state / "state/openclaw.sqlite", "plugin_state_entries", ("short-term-recall", value))

    assert import_path(local, state).ledger_entries == 1
    [candidate] = local.promote()
    assert candidate.text == fact
    import_path(local, state)
    assert local.promote() == [candidate]


def test_damage_is_named_and_never_crashes(local, state):
    chance = random.Random(7)
    events = [event("user", [{"type": "text", "text": "Hi"}]) for _ in range(500)]
    save(state / "agents/main/sessions/sessions.json", {MAIN: {"sessionId": "s1"}})
    save(state / "agents/main/sessions/s1.jsonl", [mangled(one, chance) for one in events])
    window(state, "agent:main:explicit:a", *(mangled(one, chance) for one in events[:40]))
    window(state, MAIN, agent="broken").write_bytes(b"not a database" * 100)
    report = import_path(local, state)

    assert "broken/agent/openclaw-agent.sqlite: it is damaged" in report.problems[0]
    assert "Hi" in texts(local, MAIN)
