import json
from datetime import UTC, datetime

import pytest
from conftest import active
from histories import MARCH, chatgpt, claude, coding, line, save, texts, zipped

from oneira import Message
from oneira.hosts.projects import message_id
from oneira.importers import import_path, intake, shapes

HOTEL = "We picked the Hotel Miradouro for Lisbon."


def test_an_export_is_recalled_with_its_date_and_never_doubled(memory, tmp_path):
    export = zipped(
        tmp_path / "export.zip",
        {
            "conversations-000.json": [chatgpt(("user", HOTEL), ("assistant", "Good choice."))],
            "conversations-001.json": [chatgpt(("user", "The boiler is old."), name="c2")],
            "user.json": {"id": "u1", "email": "me@example.com"},
            "photo.png": b"\x89PNG",
            "__MACOSX/._conversations-000.json": b"\0\5",
        },
    )
    first, again = import_path(memory, export), import_path(memory, export)

    assert (first.messages, first.conversations, first.refused) == (3, 2, 0)
    assert (again.messages, again.known) == (0, 3)
    assert sorted(first.left_out.values()) == [1, 2]
    memory.sync()
    hit = memory.search("Which hotel did we pick?", session="friday")[0]
    assert (hit.text, hit.at) == (HOTEL, datetime.fromtimestamp(MARCH, UTC))


def test_chatgpt_gives_only_what_was_on_screen(local, tmp_path):
    chat = chatgpt(
        ("system", "Be helpful."),
        ("user", "My profile", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("user", [{"asset_pointer": "file://passport.png"}, "Where is this?"]),
        ("assistant", "search('tram')", {"recipient": "browser"}),
        ("tool", "Ten results"),
        ("assistant", 'In \ue200entity\ue202["city","Lisbon",0]\ue201.\ue200cite\ue202t0\ue201'),
        (
            "user",
            [{"content_type": "audio_transcription", "text": "Thanks"}],
            {"create_time": None},
        ),
    )
    chat["mapping"]["draft"] = chatgpt(("assistant", "In Porto."))["mapping"]["c1-0"]
    secret = chatgpt(("user", "Off the record"), name="c2") | {"is_do_not_remember": True}
    report = import_path(local, save(tmp_path / "conversations.json", [chat, secret]))

    assert texts(local, "chatgpt-c1") == ["Where is this?", "In Lisbon.", "Thanks"]
    assert local.transcript("chatgpt-c1")[-1].at.timestamp() == MARCH + 5
    assert report.messages == 3
    assert report.left_out[shapes.OFF_BRANCH] == report.left_out[shapes.ATTACHMENTS] == 1
    assert report.left_out[shapes.SYSTEM] == report.left_out[shapes.TOOLS] == 2


def test_claude_gives_text_without_reasoning_or_attachments(local, tmp_path):
    blocks = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "A lease."}]
    chat = claude(
        {"sender": "human", "text": "What is it?", "files": [{"file_name": "lease.pdf"}]},
        {"sender": "assistant", "text": "Hmm. A lease.", "content": blocks},
    )
    import_path(local, save(tmp_path / "export/conversations.json", [chat]).parent)

    assert texts(local, "claude-c1") == ["What is it?", "A lease."]


def test_coding_transcripts_go_to_their_repository_without_machine_turns(local, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    lines = [
        {"type": "summary", "summary": "Deploys"},
        coding("user", "Caveat", isMeta=True),
        coding("user", "<system-reminder>x</system-reminder>We use uv.", tmp_path / "shop/src"),
        coding("assistant", [{"type": "tool_use", "name": "Bash"}]),
        coding("user", [{"type": "tool_result", "content": "ok"}]),
        coding("user", "Explore the code", isSidechain=True),
        coding("assistant", [{"type": "text", "text": "Noted."}], "/elsewhere"),
        coding("user", "<local-command-stdout>Done</local-command-stdout>"),
        coding("user", "<task-notification>Finished</task-notification>"),
        coding("assistant", "The task finished."),
        coding("user", "Nightly review", entrypoint="sdk-cli"),
        coding("user", "Check the inbox often."),
        coding("user", "Check the inbox", isMeta=True, promptSource="system"),
        coding("assistant", "Inbox checked, nothing new."),
    ]
    path = save(tmp_path / "s1.jsonl", lines)
    report = import_path(local, path)

    assert (report.agents, report.refused) == ({"shop": 3}, 0)
    said = texts(local.sibling("shop"), "claude-code-s1")
    assert said == ["We use uv.", "Noted.", "Check the inbox often."]
    assert local.conversations() == []
    assert import_path(local, path, one_agent=True).agents == {"main": 3}


@pytest.mark.parametrize("live_id", [message_id("user", HOTEL, "p1"), None])
def test_what_a_hook_recorded_is_not_doubled(local, tmp_path, live_id):
    live = Message("user", HOTEL, datetime.fromtimestamp(MARCH - 1, UTC), id=live_id)
    local.sibling("shop").record("claude-code-s1", [live])
    lines = [coding("user", HOTEL, promptId="p1"), coding("assistant", "Noted.")]
    import_path(local, save(tmp_path / "s1.jsonl", lines))

    assert texts(local.sibling("shop"), "claude-code-s1") == [HOTEL, "Noted."]


def test_what_was_forgotten_does_not_come_back(memory, tmp_path):
    shop = memory.sibling("shop")
    shop.record("claude-code-s1", [Message("user", HOTEL, id=message_id("user", HOTEL, "p1"))])
    save(tmp_path / "in/s1.jsonl", [coding("user", HOTEL, promptId="p1")])
    save(tmp_path / "in/conversations.json", [chatgpt(("user", HOTEL))])
    import_path(memory, tmp_path / "in")
    for space in (memory, shop):
        space.forget(space.search("Miradouro")[0].id)

    assert import_path(memory, tmp_path / "in").messages == 0
    assert memory.search("Miradouro") == shop.search("Miradouro") == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"session": None}, "line 2: session"),
        ({"session": "agent:other:main"}, "unknown session key"),
        ({"session": "cron:nightly"}, "unknown session key"),
        ({"role": "narrator"}, "line 2: role"),
        ({"role": None}, "line 2: expected a message with a session key and a role"),
        ({"at": None}, "line 2: at"),
        ({"at": "01/02/2024"}, "ISO 8601"),
        ({"at": 20240102}, "ISO 8601"),
        ({"origin": "robot"}, "line 2: origin"),
    ],
)
def test_a_message_without_a_known_key_role_and_time_is_refused(local, tmp_path, change, cause):
    wrong = {key: value for key, value in line("Wrong", **change).items() if value is not None}
    report = import_path(local, save(tmp_path / "log.jsonl", [line(HOTEL), wrong]))

    assert (report.messages, report.refused) == (1, 1)
    assert cause in report.problems[0]


def test_plain_lines_take_the_usual_spellings(open_local, tmp_path):
    memory = open_local(timezone="Asia/Tokyo")
    lines = [
        {"Session_ID": 7, "Role": "Human", "Content": "a", "Timestamp": MARCH * 1000},
        line("b", session="7", at="2024-03-01 20:00", speaker="Ana"),
        line("c", session="7", role="system"),
        line("d", session="7", origin="heartbeat"),
    ]
    import_path(memory, save(tmp_path / "log.jsonl", lines))

    stored = [(one.text, one.at.timestamp(), one.speaker) for one in memory.transcript("7")]
    assert stored == [("a", MARCH, None), ("b", MARCH, "Ana")]


def test_a_group_is_stored_only_when_covered_and_is_read_by_no_other(open_local, tmp_path):
    group = "agent:main:telegram:group:42"
    path = save(tmp_path / "log.jsonl", [line(HOTEL, session=group)])
    assert import_path(open_local(), path).messages == 0

    covered = open_local(active(agents=["main"], allowedChatTypes=["group"]))
    assert import_path(covered, path).messages == 1
    assert covered.search("Miradouro", session=group)
    assert not covered.search("Miradouro", session="friday")


def test_secrets_and_injected_blocks_are_not_stored(local, tmp_path):
    local.remember(HOTEL)
    block = local.recall("Which hotel did we pick?", "friday").context
    lines = [line(f"{block}\nMy key is ghp_{'a1' * 18}"), line(block)]
    import_path(local, save(tmp_path / "log.jsonl", lines))

    assert texts(local, "monday") == ["My key is [redacted]"]


def test_the_newer_fact_wins_whatever_the_order_of_the_export(local, tmp_path):
    june = chatgpt(("user", "We moved to Ghent.", {"create_time": "2026-06-10T10:00Z"}), name="b")
    january = chatgpt(("user", "I live in Porto.", {"create_time": "2026-01-10T10:00Z"}))
    import_path(local, save(tmp_path / "conversations.json", [june, january]))
    local.sync()

    assert local.search("Where do I live?")[0].text == "We moved to Ghent."
    assert local.search("Where did I live in February?")[0].text == "I live in Porto."


def test_a_promoted_fact_that_is_forgotten_survives_no_second_import(local, tmp_path):
    path = save(tmp_path / "conversations.json", [chatgpt(("user", HOTEL))])
    import_path(local, path)
    local.sync()
    for query in ("Which hotel did we pick?", "Hotel Miradouro", "Lisbon hotel", "hotel we picked"):
        local.search(query)
    [promoted] = local.promote(apply=True)
    local.forget(promoted.id)

    assert import_path(local, path).messages == 0
    assert local.search("Miradouro") == []
    assert "Miradouro" not in local.read("MEMORY.md")


def test_an_interrupted_import_is_finished_by_the_next(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "_BATCH_CHARS", 2000)
    path = save(tmp_path / "log.jsonl", [line(f"Fact {number}") for number in range(30)])
    steps = iter(range(17, -1, -1))

    def interrupt(done, total):
        if not next(steps):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_path(memory, path, progress=interrupt)
    assert 0 < import_path(memory, path).messages < 30
    assert texts(memory, "monday") == [f"Fact {number}" for number in range(30)]


def test_the_command_reports_and_fails_on_what_it_refused(oneira, tmp_path):
    save(tmp_path / "in/a.json", [chatgpt(("user", HOTEL), ("tool", "x"))])
    done = oneira("import", tmp_path / "in", "--person", "ana")
    assert "Imported 1 new message in 1 conversation." in done.stdout
    assert shapes.TOOLS in done.stdout
    hits = json.loads(oneira("memory", "search", "hotel", "--json", "--person", "ana").stdout)
    assert hits[0]["text"] == HOTEL

    (tmp_path / "in/b.json").write_text('[{"mapping": ')
    failed = oneira("import", tmp_path / "in", "--json", "--no-index", check=False)
    report = json.loads(failed.stdout)
    assert (failed.returncode, report["messages"]) == (1, 1)
    assert "b.json: the JSON is cut short" in report["problems"][0]


def test_nothing_comes_back_after_an_erase(memory, tmp_path):
    path = save(tmp_path / "log.jsonl", [line(HOTEL)])
    import_path(memory, path)
    memory.erase()

    assert (import_path(memory, path).known, memory.conversations()) == (1, [])
