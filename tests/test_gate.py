"""The intent gate: which messages are worth a deep recall."""

import pytest
from conftest import active

from oneira import Message

KEYWORDS = {"oneira": {"embedding": {"model": "none"}}}
both_fits = pytest.mark.parametrize("config", [{}, KEYWORDS], ids=["vectors", "keywords"])

ABOUT_THE_PAST = [
    "Which hotel did we pick?",
    "what did we decide about the garden",
    "whats my optician called",
    "WHERE DID I LEAVE THE TENT",
    "same as last time please",
    "carry on with the speech from yesterday",
    "why did we switch the queue to rabbitmq",
    "I'm at the garage and they want to know. When did I last replace the brakes?",
    "우리 지난번에 어느 호텔로 정했지?",
    "内装の色は何に決めたっけ",
    "我们上次选了哪家酒店",
    "¿Qué hotel elegimos al final?",
    "c'est quoi le nom de mon opticien déjà",
    "welches Hotel hatten wir ausgesucht",
    "какой отель мы выбрали",
    "أي فندق اخترنا",
    "हमने कौन सा होटल चुना था",
    "hangi oteli seçmiştik",
    "qual hotel a gente escolheu",
]
LOOK_ALIKES = [
    "how do I descale my kettle",
    "What did the Romans decide to do about Carthage?",
    "how much memory does a Raspberry Pi have",
    "remind me to water the plants at seven",
    "I went to the optician yesterday.",
    "write a haiku about autumn",
    "thanks!",
    "Mia had 9 pears and ate 2. How many pears does Mia have left?",
    "wie entkalke ich meinen Wasserkocher",
    "cómo limpio mi horno",
    "메모리 사용량 줄이는 방법",
]


def escalates(memory, text, **options):
    return memory.recall(text, "today", **options).status in ("recalled", "none")


@both_fits
def test_the_past_is_noticed_in_any_wording_and_language(open_local, config):
    memory = open_local(config)
    assert [text for text in ABOUT_THE_PAST if not escalates(memory, text)] == []


@both_fits
def test_what_only_sounds_like_the_past_is_let_through(open_local, config):
    memory = open_local(config)
    assert [text for text in LOOK_ALIKES if escalates(memory, text)] == []


@pytest.mark.parametrize("text", ["리스본에서 어느 호텔로 정했지?", "which hotel did we pick"])
def test_the_first_message_after_a_reset_is_answered_from_memory(local, text):
    local.record("monday", [Message("user", "We picked the Hotel Miradouro for Lisbon.")])
    recall = local.recall(text, "after-reset")
    assert (recall.status, recall.model_calls) == ("recalled", 0)
    assert "Miradouro" in recall.context


def test_a_question_at_the_end_of_a_pasted_log_is_noticed(local):
    log = "2027-01-03 12:00:01 ERROR worker 7 lost its connection\n" * 5000
    assert escalates(local, f"{log}how did we fix this last time?")
    assert not escalates(local, f"{log}what does this error mean?")


@both_fits
@pytest.mark.parametrize(
    ("said", "question"),
    [
        (
            Message("user", "I had lunch with Ottilie, who now works at a bakery."),
            "Where does Ottilie work?",
        ),
        (Message("user", "I took up fencing.", speaker="Ottilie"), "what are ottilie's hobbies"),
        (
            Message("user", "We moved project Kestrel to Postgres."),
            "What database does Kestrel use?",
        ),
    ],
)
def test_a_question_about_someone_escalates_once_memory_knows_them(
    open_local, config, said, question
):
    memory = open_local(config)
    assert not escalates(memory, question)
    memory.record("monday", [said])
    assert said.text in memory.recall(question, "today").context


def test_a_name_that_only_the_assistant_used_proves_nothing(local):
    local.record("monday", [Message("assistant", "The painter Vermeer lived in Delft.")])
    assert not escalates(local, "Where did Vermeer live?")


def test_the_gate_does_not_tell_a_group_whom_private_memory_knows(open_local):
    memory = open_local(active(agents=["main"], allowedChatTypes=["group"]))
    question, group = "Where does Ottilie work?", "agent:main:slack:group:team"
    before = memory.recall(question, group)
    memory.record("monday", [Message("user", "I had lunch with Ottilie, who works at a bakery.")])
    after = memory.recall(question, group)
    assert (after.status, after.intent) == ("no-intent", before.intent)


@pytest.mark.parametrize(
    ("question", "reply", "expected"),
    [
        ("Which hotels did we shortlist?", "The first was the Miradouro.", True),
        ("What are the longest rivers in Africa?", "The first is the Nile.", False),
    ],
)
def test_a_follow_up_is_about_the_past_if_its_question_was(local, question, reply, expected):
    history = [Message("user", question), Message("assistant", reply)]
    assert escalates(local, "and the second one?", history=history) == expected


@pytest.mark.parametrize("text", ["", " \n", "???", "🙂", "0", "a" * 5000])
def test_a_message_without_words_has_no_intent(local, text):
    assert local.recall(text, "today").status == "no-intent"
