"""Search finds what is there, however it is typed."""

from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oneira import Message
from oneira.recall.excerpts import excerpt
from oneira.search.passages import MAX_CHARS, split
from oneira.search.periods import period
from oneira.search.ranker import ANSWERS
from oneira.search.terms import terms

NOTES = [
    "昨日は駅前の店で寿司を食べました。",
    "The café on the corner opens at seven.",
    "The parser is written in C++.",
    "The old importer is in C.",
    "The foo-bar package is pinned.",
    "We shipped v2.1 on Monday.",
    "We shipped v1.2 long before.",
    "An unclosed bracket broke the build.",
    "The filter reads NOT AND, which is wrong.",
    "The desk is order 884-20931.",
    "The lamp is order 884-11760.",
    "Мы купили дачу под Тверью.",
    "Kuzenimin düğünü temmuzda.",
    "I bought a kayak.",
]


@pytest.fixture(params=["hybrid", "keywords"])
def notebook(request, open_local):
    keywords = {"oneira": {"embedding": {"model": "none"}}}
    memory = open_local(keywords if request.param == "keywords" else {})
    memory.write("memory/2027-01-02.md", "".join(f"- {note}\n" for note in NOTES))
    memory.sync()
    return memory


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("寿司", "寿司"),
        ("cafe", "café"),
        ("CAFÉ", "café"),
        ("C++", "C++"),
        ("foo-bar", "foo-bar"),
        ("v2.1", "v2.1"),
        ('"unclosed', "unclosed"),
        ("NOT AND", "NOT AND"),
        ("884-20931", "desk"),
        ("20931", "desk"),
        ("８８４-２０９３１", "desk"),
        ("дача", "дачу"),
        ("düğün", "düğünü"),
        ("What did I buy?", "kayak"),
    ],
)
def test_a_keyword_is_found(notebook, query, found):
    assert found in notebook.search(query)[0].text


def test_no_query_is_a_syntax_error(notebook):
    @given(st.text(max_size=60) | st.text("\"'()*?:-+@ 0123456789年月日 ago last may", max_size=30))
    @settings(max_examples=60)
    def searches(query):
        scores = [hit.score for hit in notebook.search(query, track=False)]
        assert scores == sorted(scores, reverse=True)
        assert all(0 <= score <= 1 for score in scores)

    searches()


def test_age_does_not_hide_the_only_answer(notebook):
    notebook.write("memory/2025-01-02.md", "- The boiler's serial number is KX-2231.\n")
    hit = notebook.search("What is the boiler's serial number?")[0]
    assert "KX-2231" in hit.text
    assert hit.score >= ANSWERS


def test_an_item_is_found_by_its_heading(notebook):
    notebook.write("memory/people.md", "## Optician\n- Ines Carvalho, by the station\n")
    assert "Ines Carvalho" in notebook.search("Who is my optician?")[0].text


def test_a_long_list_can_be_asked_for(notebook):
    notebook.record("log", [Message("user", f"Invoice {n} is paid.") for n in range(200)])
    assert len(notebook.search("invoice", limit=190)) == 190


WEDNESDAY = datetime(2026, 7, 15, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("what did I do yesterday", "2026-07-14", "2026-07-14"),
        ("어제 뭐 먹었지?", "2026-07-14", "2026-07-14"),
        ("last week", "2026-07-06", "2026-07-12"),
        ("la semaine dernière", "2026-07-06", "2026-07-12"),
        ("на прошлой неделе", "2026-07-06", "2026-07-12"),
        ("我上周做了什么", "2026-07-06", "2026-07-12"),
        ("last weekend", "2026-07-11", "2026-07-12"),
        ("last Wednesday", "2026-07-08", "2026-07-08"),
        ("on Monday", "2026-07-13", "2026-07-13"),
        ("el mes pasado", "2026-06-01", "2026-06-30"),
        ("last spring", "2026-03-01", "2026-05-31"),
        ("last summer", "2025-06-01", "2025-08-31"),
        ("letzten Winter", "2025-12-01", "2026-02-28"),
        ("去年", "2025-01-01", "2025-12-31"),
        ("three days ago", "2026-07-12", "2026-07-12"),
        ("vor drei Tagen", "2026-07-12", "2026-07-12"),
        ("il y a 3 jours", "2026-07-12", "2026-07-12"),
        ("3日前", "2026-07-12", "2026-07-12"),
        ("in the past two weeks", "2026-07-01", "2026-07-15"),
        ("in February", "2026-02-01", "2026-02-28"),
        ("in October", "2025-10-01", "2025-10-31"),
        ("last July", "2025-07-01", "2025-07-31"),
        ("in May", "2026-05-01", "2026-05-31"),
        ("on 1 May", "2026-05-01", "2026-05-01"),
        ("March 3rd, 2024", "2024-03-03", "2024-03-03"),
        ("el 3 de marzo de 2024", "2024-03-03", "2024-03-03"),
        ("2024年3月3日", "2024-03-03", "2024-03-03"),
        ("on 2024-03-03", "2024-03-03", "2024-03-03"),
        ("in 2023", "2023-01-01", "2023-12-31"),
    ],
)
def test_dates_are_read_against_the_clock(text, first, last):
    named = period(text, WEDNESDAY)
    assert named.start.date() == date.fromisoformat(first)
    assert (named.end - timedelta(seconds=1)).date() == date.fromisoformat(last)


@pytest.mark.parametrize(
    "text",
    ["May I ask?", "same as last time", "order 2024", "31 February", "99999999999 years ago", "²"],
)
def test_these_name_no_date(text):
    assert period(text, WEDNESDAY) is None


PROSE = st.text("ab cd. Ef?\n寿。", max_size=1500)


@given(PROSE)
@settings(max_examples=60)
def test_splitting_loses_nothing(text):
    pieces = split(text)
    assert all(len(piece) <= MAX_CHARS for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


@given(PROSE)
@settings(max_examples=60)
def test_an_excerpt_is_one_stretch_of_its_passage(text):
    cut = excerpt(text, set(terms("cd"))).strip("…")
    assert "".join(cut.split()) in "".join(text.split())
