"""What leads, what a score means, and what fills the context. No case here is in the fit's data."""

from datetime import UTC, datetime, timedelta

import pytest
from conftest import active

from oneira import Message
from oneira.search.ranker import ANSWERS, RELATED

KEYWORDS = {"oneira": {"embedding": {"model": "none"}}}
FACTS = [
    "My optician is Ines Carvalho.",
    "The storage unit is number 412.",
    "We named the goldfish Admiral.",
]


@pytest.fixture
def hybrid(open_local):
    return open_local(active(mode="always"))


@pytest.fixture(params=["hybrid", "keywords"])
def either(request, open_local):
    return open_local(active(mode="always") | (KEYWORDS if request.param == "keywords" else {}))


def say(memory, text, day="2026-12-20", reply=None, speaker=None):
    at = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)
    replies = [Message("assistant", reply, at + timedelta(seconds=5))] if reply else []
    memory.record(f"chat-{day}", [Message("user", text, at, speaker), *replies])


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize("crowd", [0, 300])
def test_scores_mean_the_same_in_a_small_memory_and_a_larger_one(either, crowd):
    for fact in FACTS:
        say(either, fact)
    logs = [Message("user", f"Build {n} passed after {n % 17} retries.") for n in range(crowd)]
    either.record("builds", logs)
    either.sync()
    for query, answer in [
        ("Who is my optician?", FACTS[0]),
        ("optician", FACTS[0]),
        ("what's the number of the storage unit", FACTS[1]),
        ("What did we name the goldfish?", FACTS[2]),
    ]:
        best, *others = either.search(query)
        assert (best.text, best.score >= ANSWERS) == (answer, True)
        assert all(hit.score < RELATED for hit in others if hit.text in FACTS)


@pytest.mark.parametrize(
    "question", ["¿Cómo se llama nuestro pez dorado?", "我们给金鱼起了什么名字？"]
)
def test_a_question_in_another_language_is_plainly_answered(hybrid, question):
    for fact in FACTS:
        say(hybrid, fact)
    best = hybrid.search(question)[0]
    assert (best.text, best.score >= ANSWERS) == (FACTS[2], True)


@pytest.mark.parametrize("question", ["Which mountain did I climb?", "When does my visa expire?"])
def test_nothing_related_is_none_and_not_the_least_bad_hit(either, question):
    for fact in FACTS:
        say(either, fact)
    recall = either.recall(question, "today")
    assert (recall.status, recall.hits) == ("none", [])


@pytest.mark.parametrize("name", ["Miradouro", "Miso", "Vandermeer"])
def test_a_search_for_what_is_not_there_lists_nothing(either, name):
    say(either, FACTS[1], reply="Noted.")
    assert either.search(name) == []


def test_the_newer_fact_leads_unless_an_earlier_time_is_asked_about(hybrid):
    say(hybrid, "I live in Porto", "2026-01-10")
    say(hybrid, "We moved to Ghent", "2026-06-10")
    say(hybrid, FACTS[2], "2026-09-10")
    now = hybrid.recall("Where do I live?", "today")
    assert texts(now.hits) == ["We moved to Ghent", "I live in Porto"]
    assert "2026-06-10" in now.context
    assert "2026-01-10" in now.context
    assert hybrid.recall("Where did I live in February?", "today").hits[0].text == "I live in Porto"
    assert hybrid.recall("Where did I live in July?", "today").hits[0].text == "We moved to Ghent"


def test_a_restated_fact_leads_with_its_newer_value(either):
    say(either, "The door code is 1188.", "2026-03-01")
    say(either, "The door code is 9034.", "2026-11-01")
    assert "9034" in either.search("What is the door code?")[0].text


@pytest.mark.parametrize(
    ("old", "new", "question", "is_replaced"),
    [
        ("I drive a Skoda.", "Sold the Skoda, got a Kia now.", "what car do i drive", True),
        ("My phone number is 900123.", "New number: 900456", "What's my phone number?", True),
        ("My sister lives in Leeds.", "I have a new job in Leeds.", "Where is my sister?", False),
    ],
)
def test_brief_news_replaces_only_what_it_is_about(hybrid, old, new, question, is_replaced):
    say(hybrid, old, "2026-03-01")
    say(hybrid, new, "2026-11-01")
    assert hybrid.recall(question, "today").hits[0].text == (new if is_replaced else old)


def test_a_later_remark_does_not_displace_the_answer(either):
    say(either, FACTS[0], "2026-03-01")
    say(either, "I need new glasses soon.", "2026-11-01")
    assert either.search("Who is my optician?")[0].text == FACTS[0]


def test_earlier_askings_and_echoes_stay_out_of_the_context(either):
    answer = "I go to Dr. Haddad, the dentist on Elm Road."
    say(either, answer, "2026-12-01", reply="Noted: your dentist is Dr. Haddad.")
    for day, (asking, echo) in enumerate(
        [
            ("Which dentist do I go to?", "You go to Dr. Haddad."),
            ("Which dentist do I go to?", "Your dentist is Dr. Haddad, on Elm Road."),
            ("which dentist do i go to", "You told me it is Dr. Haddad. Shall I set a reminder?"),
            ("Who is my dentist?", "Dr. Haddad is your dentist."),
            ("Which dentist do I go to?", "I don't know which dentist you go to."),
        ],
        10,
    ):
        say(either, asking, f"2026-12-{day}", reply=echo)
    assert texts(either.recall("Which dentist do I go to?", "today").hits) == [answer]


def test_what_only_the_assistant_said_is_recalled(either):
    reply = "For the shed roof I recommend bitumen shingles."
    say(either, "What should I use for the shed roof?", reply=reply)
    assert either.recall("What did you recommend for the shed roof?", "today").hits[0].text == reply


@pytest.mark.parametrize(
    ("when", "dish"),
    [("yesterday", "risotto"), ("last spring", "paella"), ("in October", "goulash")],
)
def test_a_date_in_the_question_picks_the_day(either, when, dish):
    for day, cooked in [
        ("2026-04-12", "paella"),
        ("2026-10-08", "goulash"),
        ("2027-01-03", "risotto"),
    ]:
        say(either, f"I cooked {cooked} for dinner.", day)
    assert dish in either.search(f"What did I cook {when}?")[0].text


def test_the_named_speaker_leads(either):
    say(either, "My favourite sport is fencing.", speaker="Amara")
    say(either, "My favourite sport is rowing.", speaker="Piet")
    assert "fencing" in either.search("What is Amara's favourite sport?")[0].text
    assert "rowing" in either.search("What is Piet's favourite sport?")[0].text


def test_a_follow_up_takes_its_subject_from_the_history(either):
    say(either, "Our first campsite was by Lake Bled.", "2026-08-01")
    say(either, "The campsite after that was at Kobarid.", "2026-08-05")
    say(either, FACTS[1])
    history = [Message("user", "Which campsite did we start at?"), Message("assistant", "Bled.")]
    assert "Kobarid" not in either.recall("and the second one?", "today").context
    assert "Kobarid" in either.recall("and the second one?", "today", history=history).context
    assert texts(either.recall("Which storage unit?", "today", history=history).hits) == [FACTS[1]]


def test_long_turns_are_cut_around_the_answer(either):
    before = "There is a great deal to plan for the weekend and it is hard to know where to begin. "
    for n in range(1, 7):
        say(either, f"{before * 4}The kayak rental cost {n}5 euros. Any tips?", f"2026-12-0{n}")
    context = either.recall("How much did the kayak rental cost?", "today").context
    assert len(context) <= 2000
    assert all(f"cost {n}5 euros" in context for n in range(1, 7))


def test_equal_texts_are_shown_once(either):
    for day in range(1, 6):
        say(either, FACTS[0], f"2026-12-0{day}")
    context = either.recall("Who is my optician?", "today").context
    assert context.count(FACTS[0]) == 1
    assert "2026-12-05" in context


def test_what_a_conversation_may_not_read_does_not_move_its_scores(open_local):
    memory = open_local(active(agents=["main"], allowedChatTypes=["group"]))
    group = "agent:main:chat:group:club"
    memory.write("memory/shared/club.md", "- The clubhouse key is with Noor.\n")

    def scores():
        return [hit.score for hit in memory.search("Who has the clubhouse key?", session=group)]

    before = scores()
    for day in range(1, 9):
        say(memory, f"I hid clubhouse key {day}.", f"2026-12-0{day}", speaker="Key")
    assert before
    assert scores() == before
