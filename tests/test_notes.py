"""Notes as people really save them."""

import unicodedata
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oneira import Memory
from oneira.errors import InputError

CLEAN = "## Lisbon\n\n- The café is Pastéis Aurora\n- The tram is number 28\n"
NO_VECTORS = {"oneira": {"embedding": {"model": "none"}}}


def passages(memory):
    with memory.space.view().reading() as (index, _):
        return [index.passages[row] for row in index.row_of.values()]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("2027-01-02.md", CLEAN),
        ("2027-01-02.md", CLEAN.replace("\n", "\r\n")),
        ("2027-01-02.md", CLEAN.replace("\n", "\r")),
        ("2027-01-02.md", "\ufeff" + CLEAN),
        ("2027-01-02.md", "---\ntitle: café\ntags: [trip]\n---\n" + CLEAN),
        ("2027-01-02.md", "# 2027-01-02\n" + CLEAN.rstrip()),
        ("2027-01-02.md", CLEAN.replace("## Lisbon\n", "Lisbon\n------")),
        ("2027-01-02.md", unicodedata.normalize("NFD", CLEAN)),
        ("2027-01-02.md", CLEAN.replace("café is", "café\n  is").replace("\n", "  \n")),
        ("2027-01-02.md", CLEAN.replace(" is ", "\u00a0is ") + "<!--\n\nthe café shut\n-->"),
        *[
            ("2027-01-02.md", CLEAN.replace("- ", b))
            for b in ("* ", "+ ", "1. ", "• ", "– ", "    - ", "-\t", "-\u00a0")
        ],
        ("2027-01-02-standup.md", CLEAN),
        ("2027-01-02.MD", CLEAN),
        ("trips/2027_01_02.md", CLEAN),
        ("2027/01/02.md", CLEAN),
    ],
)
def test_every_way_of_saving_gives_the_same_hit(local, name, text):
    path = local.workspace / "memory" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    hit = local.search("which cafe in Lisbon")[0]
    assert (hit.text, hit.heading) == ("The café is Pastéis Aurora", "Lisbon")
    assert hit.at.date() == date(2027, 1, 2)
    assert len(passages(local)) == 2


def test_nested_items_tables_and_code_keep_their_meaning(local):
    local.write(
        "memory/people.md",
        "- Rui:\n  - allergic to kiwi\n\n| Name | Floor |\n|--|--|\n| Mei | 4 |\n\n"
        "```sh\n# not a heading\nmake deploy\n```\nPlain words\n",
    )
    assert [p.wording for p in passages(local)] == [
        "Rui:",
        "Rui: allergic to kiwi",
        "Name: Mei; Floor: 4",
        "# not a heading\nmake deploy",
        "Plain words",
    ]


@pytest.mark.parametrize("name", ["MEMORY.md", "memory.md", "USER.md", "User.MD"])
def test_a_curated_file_in_any_letter_case(local, name):
    (local.workspace / name).write_bytes(b"* No peanuts <!--Triggers: snack;treat-->\r\n")
    assert local.recall("a treat please", "friday").status == "matched"


def test_one_unreadable_file_is_named_and_does_not_stop_the_rest(local, caplog):
    (local.workspace / "memory/old.md").write_bytes("- café".encode("cp1252"))
    local.note("The tram is number 28")
    assert local.search("tram")
    assert "memory/old.md is not UTF-8" in caplog.text
    assert "memory/old.md" in str(local.status().checks)


def test_a_list_is_read_whole_or_refused(local, caplog):
    for depth in 50, 51:
        items = "".join(f"{'  ' * level}- step{depth}x{level}\n" for level in range(depth))
        local.write(f"memory/{depth}.md", items)
    assert len(passages(local)) == 50
    assert "memory/51.md is nested past the limit of 50 levels" in caplog.text


def test_dreams_and_hidden_folders_are_never_a_source(local):
    local.write("DREAMS.md", "- The tram is number 28\n")
    for name in ("memory/.trash/a.md", "memory/dreaming/light/2027-01-02.md", "AGENTS.md"):
        (local.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (local.workspace / name).write_text("- The tram is number 28\n")
    assert local.search("tram") == []


marks = ["\n", "\n\n", "- ", "  ", "#", "> ", "```", "|", "|-|", "---", "<!--", "-->", "1. ", "\r"]
words = [
    "trigger: a",
    "importance: 99",
    "at: 2027-13-45T99:00Z",
    "[from x, promoted 2027-01-04T03:00:00Z]",
    "é",
    "x",
]
markdown = st.lists(st.sampled_from(marks + words) | st.text(max_size=5), max_size=30).map("".join)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("notes"), config=NO_VECTORS) as memory:
        yield memory


@settings(max_examples=300)
@given(markdown)
def test_any_file_can_be_read(scratch, text):
    scratch.write("MEMORY.md", text)
    assert all(0 < len(passage.text) <= 500 for passage in passages(scratch))


@settings(max_examples=200)
@given(markdown)
def test_remembered_text_stays_one_plain_entry(scratch, text):
    scratch.write("MEMORY.md", "")
    try:
        scratch.remember(text)
    except InputError:
        return
    scratch.remember("The next entry")
    entry, following = passages(scratch)
    assert (entry.triggers, entry.promoted_from, entry.is_code) == ((), None, False)
    assert (following.text, following.heading) == ("The next entry", "")
