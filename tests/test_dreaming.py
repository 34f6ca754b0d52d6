import json
import math

import pytest
from conftest import active, dreaming
from hypothesis import given, settings
from hypothesis import strategies as st

from oneira import Message
from oneira.errors import InputError, NotFoundError, StoreError

DENTIST = "My dentist is Dr. Okafor on Elm Street."
GARAGE = "The garage door code is 4471."
BOILER = "The boiler is serviced by Heatwise in October."
QUESTIONS = {
    DENTIST: ["Who is my dentist?", "Which street is my dentist on?", "What is my dentist called?"],
    GARAGE: ["What is the garage door code?", "Which code opens the garage?", "garage code"],
    BOILER: ["Who services the boiler?", "When is the boiler serviced?", "boiler service"],
}
LEDGER = "memory/.dreams/short-term-recall.json"
ANY_RECALL = dreaming(minScore=0, minRecallCount=1, minUniqueQueries=1)


def ask(memory, *facts, **options):
    for fact in facts:
        for question in QUESTIONS[fact]:
            memory.search(question, **options)


def promoted(memory, *facts):
    for fact in facts:
        memory.note(fact)
    ask(memory, *facts)
    return memory.promote(apply=True)


def texts(candidates):
    return [candidate.text for candidate in candidates]


def test_a_fact_recalled_by_three_questions_is_promoted_while_lines_move(memory, clock):
    name = memory.note(DENTIST)
    for number, question in enumerate(QUESTIONS[DENTIST]):
        assert memory.promote() == []
        clock.advance(days=2)
        memory.write(name, f"- Bought {number + 2} bags of compost.\n{memory.read(name)}")
        memory.search(question)
    [candidate] = memory.promote()
    assert (candidate.text, candidate.recalls, candidate.unique_queries) == (DENTIST, 3, 3)
    assert memory.read("MEMORY.md") == ""

    assert texts(memory.promote(apply=True)) == [DENTIST]
    assert memory.read("MEMORY.md") == (
        f"- {DENTIST} [from {name}, promoted 2027-01-10T10:00:00Z]\n"
    )
    assert DENTIST in memory.read("DREAMS.md")
    assert memory.promote(apply=True) == []
    assert [c.state for c in memory.promote(include_promoted=True)] == ["promoted"]
    assert "DREAMS.md" not in {hit.source for hit in memory.search("dentist")}
    status = memory.dreams.status()
    assert (status.short_term, status.long_term, status.promoted) == (0, 1, 1)


def test_explain_gives_each_signal_and_what_is_missing(local, clock):
    local.note(DENTIST)
    scores = [local.search(question)[0].score for question in QUESTIONS[DENTIST][:2]]
    clock.advance(days=14)
    [c] = local.dreams.explain("my dentist")
    signals = [math.log(3) / math.log(6), sum(scores) / 2, 2 / 3, 0.5]
    assert [c.frequency, c.relevance, c.diversity, c.recency] == pytest.approx(signals, abs=1e-3)
    assert c.score == pytest.approx(0.35 * sum(signals[:2]) + 0.15 * sum(signals[2:]), abs=1e-3)
    assert [gate.missing for gate in c.gates] == pytest.approx([0.75 - c.score, 1, 0])
    assert c.state == "gathering" and "minRecallCount 3 by 1" in c.reason
    assert local.dreams.explain(c.id) == local.dreams.candidates() == [c]


@pytest.mark.parametrize(
    ("config", "passing"),
    [
        ({"mode": "core"}, 2),
        ({"mode": "deep"}, 2),
        ({"mode": "rem"}, 0),
        ({"mode": "rem", "minRecallCount": 3}, 2),
        ({"minScore": 0.99}, 0),
        ({"minUniqueQueries": 4}, 0),
        ({"limit": 1}, 1),
    ],
)
def test_modes_and_overrides_set_the_gates(open_local, config, passing):
    assert len(promoted(open_local(dreaming(**config)), DENTIST, GARAGE)) == passing


def test_a_turn_counts_once_and_a_retyped_query_is_the_same_query(local):
    local.note(DENTIST)
    ask(local, DENTIST, turn="one")
    ask(local, DENTIST, track=False)
    local.search("who is my  DENTIST")
    local.recall("Who is my dentist?", "friday", origin="heartbeat")
    [candidate] = local.dreams.candidates()
    assert (candidate.recalls, candidate.unique_queries) == (2, 1)


@pytest.mark.parametrize("model", [{}, {"model": "none"}], ids=["vectors", "keywords"])
def test_junk_is_never_promoted(open_local, model):
    memory = open_local(ANY_RECALL | {"oneira": {"embedding": model}})
    junk = [
        "ok thanks",
        "Which dentist do I go to?",
        "**Travel plans**",
        'Traceback (most recent call last): File "app.py", line 3, in main',
        "assistant: The ferry leaves from pier 9.",
    ]
    note = "# Groceries\n\n" + "\n\n".join(junk) + "\n\n```\nport = 8080\nhost = db\n```\n"
    memory.write("memory/2027-01-02.md", note)
    memory.write("memory/undated.md", f"- {GARAGE}\n")
    said = [Message("user", "haha great, thank you so much!"), Message("assistant", BOILER)]
    memory.record("monday", said)
    memory.note(DENTIST)
    for query in (*junk, "Groceries", "port 8080", GARAGE, BOILER, said[0].text, "my dentist"):
        memory.search(query)
    assert texts(memory.promote()) == [DENTIST]


def test_an_entry_stands_alone_and_holds_no_question_comment_or_trigger(open_local):
    memory = open_local(ANY_RECALL)
    note = "## Mia\n- Allergic to penicillin. <!-- trigger: hello -->\n"
    memory.write("memory/2027-01-02.md", note)
    memory.record("monday", [Message("user", f"{GARAGE} Can you keep that?", speaker="Sam")])
    memory.search("What is Mia allergic to?")
    memory.search("What is the garage door code?")
    found = texts(memory.promote(apply=True))
    assert sorted(found) == ["Mia: Allergic to penicillin.", f"Sam: {GARAGE}"]
    assert "hello" not in memory.read("MEMORY.md")


def test_a_split_item_is_promoted_whole_and_half_a_sentence_never(open_local):
    memory = open_local(ANY_RECALL)
    long = f"We renovated the kitchen with {'oak shelves and stone tiles and ' * 18}a copper sink."
    memory.note(long)
    memory.note(f"We planted {'beans and leeks and ' * 60}one quince tree.")
    for query in ("copper sink", "kitchen renovation", "quince tree", "What did we plant?"):
        memory.search(query)
    assert texts(memory.promote(apply=True)) == [long]
    assert memory.promote() == []


def test_near_duplicates_add_up_and_are_promoted_once(memory, clock):
    for wording in (GARAGE, "The code for the garage door is 4471.", "Garage door code: 4471"):
        memory.note(wording)
        clock.advance(days=1)
    ask(memory, GARAGE, limit=1)
    [candidate] = memory.promote(apply=True)
    assert candidate.recalls == 3
    memory.note("Our garage door code is 4471.")
    ask(memory, GARAGE)
    assert memory.promote(apply=True) == []
    assert memory.read("MEMORY.md").count("4471") == 1


def test_what_the_person_keeps_in_memory_md_is_not_added_again(local):
    local.remember(GARAGE)
    assert promoted(local, GARAGE) == []


def test_a_promoted_fact_needs_no_deep_recall_and_is_shown_once_with_its_date(local, clock):
    local.record("monday", [Message("user", DENTIST)])
    clock.advance(days=1)
    assert {local.recall(q, "friday").status for q in QUESTIONS[DENTIST]} == {"recalled"}
    local.promote(apply=True)
    recall = local.recall("Who is my dentist?", "sunday")
    assert recall.status == "matched"
    assert recall.context.count("Okafor") == 1 and "2027-01-04" in recall.context


def test_what_peers_and_groups_say_is_never_promoted(open_local):
    targeted = active(agents=["main"], allowedChatTypes=["direct", "group"])["plugins"]["entries"]
    memory = open_local({"plugins": {"entries": targeted | ANY_RECALL["plugins"]["entries"]}})
    for key in ("agent:main:telegram:direct:ann", "agent:main:telegram:group:7"):
        memory.record(key, [Message("user", DENTIST)])
        ask(memory, DENTIST, session=key)
    ask(memory, DENTIST)
    assert memory.promote(apply=True) == []
    with pytest.raises(InputError, match="not shared"):
        memory.dreams.approve(memory.search("dentist")[0].id)


def test_an_edited_entry_is_the_persons_and_a_deleted_one_stays_away(memory):
    promoted(memory, DENTIST, GARAGE)
    [line] = [line for line in memory.read("MEMORY.md").splitlines() if "Okafor" in line]
    edited = line.replace("Elm", "Oak") + "\n"
    memory.write("MEMORY.md", edited)
    memory.write("memory/2027-01-04.md", f"- {DENTIST}\n")
    memory.write("memory/2027-01-04-moved.md", f"- {GARAGE}\n")
    ask(memory, DENTIST, GARAGE)
    assert memory.promote(apply=True) == []
    assert "edited" in {c.state for c in memory.dreams.explain("my dentist")}
    memory.dreams.undo("1")
    assert memory.read("MEMORY.md") == edited


def test_the_least_used_entry_makes_room_and_undo_brings_it_back(open_memory, clock):
    memory = open_memory(dreaming(maxPromotedChars=270))
    memory.remember("My own entry, which no budget counts. " * 10)
    promoted(memory, DENTIST, GARAGE)
    before = memory.read("MEMORY.md")
    clock.advance(days=1)
    assert memory.recall("What is the garage door code?", "friday").status == "matched"
    assert texts(promoted(memory, BOILER)) == [BOILER]
    now = memory.read("MEMORY.md")
    assert "My own entry" in now and GARAGE in now and BOILER in now and DENTIST not in now
    assert memory.promote() == []
    assert memory.search("Who is my dentist?")[0].text == DENTIST

    memory.dreams.undo()
    assert sorted(memory.read("MEMORY.md").splitlines()) == sorted(before.splitlines())
    assert memory.promote() == []


def test_those_left_over_by_the_budget_do_not_push_out_the_better(open_local, clock):
    memory = open_local(dreaming(maxPromotedChars=270))
    for fact in QUESTIONS:
        memory.note(fact)
    ask(memory, *QUESTIONS)
    clock.advance(hours=1)
    assert len(memory.promote(apply=True)) == 2
    assert memory.promote() == []


def test_with_approval_required_the_person_decides(open_memory):
    memory = open_memory(dreaming(requireApproval=True))
    waiting = {c.text: c for c in promoted(memory, DENTIST, GARAGE)}
    assert {c.state for c in waiting.values()} == {"waiting"}
    assert memory.read("MEMORY.md") == ""
    memory.dreams.approve(waiting[DENTIST].id)
    assert memory.dreams.reject(waiting[GARAGE].id).state == "rejected"
    assert memory.promote() == []
    assert DENTIST in memory.read("MEMORY.md") and GARAGE not in memory.read("MEMORY.md")
    memory.dreams.reject(waiting[DENTIST].id)
    assert memory.read("MEMORY.md") == ""
    with pytest.raises(NotFoundError, match="nonsense"):
        memory.dreams.approve("nonsense")


@settings(max_examples=15)
@given(st.lists(st.sampled_from(["\ufeff", "# Me", "- tea  ", "é\u2028x", "\n", "\r\n", "\t"])))
def test_a_cycle_and_its_undoing_leave_the_persons_bytes_alone(open_local, tmp_path_factory, parts):
    memory = open_local(ANY_RECALL, person=str(tmp_path_factory.mktemp("someone")))
    mine, file = "".join(parts).encode(), memory.workspace / "MEMORY.md"
    file.write_bytes(mine)
    assert texts(promoted(memory, GARAGE)) == [GARAGE]
    assert file.read_bytes().startswith(mine)
    memory.dreams.undo()
    assert file.read_bytes() in (mine, mine + b"\n", mine + b"\r\n")


def test_a_link_stays_a_link_and_a_refused_write_loses_nothing(local, tmp_path):
    target = tmp_path / "dotfiles.md"
    target.write_text("- Mine\n")
    target.chmod(0o400)
    (local.workspace / "MEMORY.md").symlink_to(target)
    with pytest.raises(StoreError, match="read-only"):
        promoted(local, GARAGE)
    target.chmod(0o600)
    assert texts(local.promote(apply=True)) == [GARAGE]
    assert (local.workspace / "MEMORY.md").is_symlink()
    assert target.read_text().startswith(f"- Mine\n- {GARAGE}")


def test_the_ledger_file_has_openclaws_shape(memory):
    name = memory.note(GARAGE)
    promoted(memory, GARAGE)
    entry = next(
        e for e in json.loads(memory.read(LEDGER))["entries"].values() if "promotedAt" in e
    )
    assert (entry["path"], entry["snippet"], entry["recallCount"]) == (name, GARAGE, 3)
    assert len(entry["queryHashes"]) == 3 and entry["lastRecalledAt"] == "2027-01-04T10:00:00.000Z"


def test_a_ledger_that_openclaw_wrote_is_taken_in_once(memory):
    def entry(snippet, **more):
        counts = {"recallCount": 2, "totalScore": 1.8, "queryHashes": ["a1", "b2"]}
        where = {"path": "memory/2027-01-02.md", "startLine": 9, "endLine": 9, "snippet": snippet}
        return counts | where | {"lastRecalledAt": "2027-01-03T08:00:00.000Z"} | more

    entries = {
        "a": entry(f"- {GARAGE}"),
        "b": entry(DENTIST, recallCount=9, totalScore=8, promotedAt="2027-01-03T03:00:00Z"),
        "c": entry("A line that was deleted since."),
        "d": {"path": None},
    }
    memory.write("memory/2027-01-02.md", f"- {DENTIST}\n- {GARAGE}\n")
    memory.write(LEDGER, json.dumps({"version": 1, "entries": entries}))
    memory.search("What is the garage door code?")
    assert [(c.text, c.recalls) for c in memory.promote()] == [(GARAGE, 3)]
    assert memory.dreams.take_in(entries) == 2
    assert [c.recalls for c in memory.promote()] == [3]


def test_a_damaged_ledger_of_openclaws_is_left_alone(local, caplog):
    local.write(LEDGER, '{"version": 1, "entr')
    assert texts(promoted(local, GARAGE)) == [GARAGE]
    assert local.read(LEDGER) == '{"version": 1, "entr'
    assert "cannot be taken in" in caplog.text


def test_the_commands_preview_explain_apply_undo_and_forget(open_local, oneira):
    fact = "The garage door code is [bold]4471[/bold]\x1b[2J."
    with open_local(clock=None) as memory:
        memory.note(fact)
        ask(memory, GARAGE)
    preview = oneira("memory", "promote").stdout
    assert "[bold]4471[/bold]" in preview and "\x1b" not in preview and "--apply" in preview
    assert "minUniqueQueries" in oneira("memory", "promote-explain", "garage code").stdout
    [candidate] = json.loads(oneira("memory", "promote", "--apply", "--json").stdout)
    assert "Taken out" in oneira("memory", "undo").stdout
    assert "note items 1" in oneira("memory", "forget", candidate["id"]).stdout
    assert oneira("memory", "erase", input="n\n", check=False).returncode == 1


def test_a_question_without_its_mark_neither_leads_nor_is_promoted(local):
    answers = ["My passport expires in March 2031.", "What worked was restarting the router."]
    local.record("monday", [Message("user", text) for text in answers])
    for day, opening in enumerate(["quick question,", "remind me:", "I forgot.", "so,"]):
        question = f"{opening} when does my passport expire"
        assert local.recall(question, f"day-{day}").hits[0].text == answers[0]
        local.record(f"day-{day}", [Message("user", question)])
    assert texts(local.promote()) == answers[:1]
    assert local.search("what worked for the router")[0].text == answers[1]
