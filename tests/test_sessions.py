"""Session keys and names of any shape."""

import pytest
from conftest import active
from hypothesis import given
from hypothesis import strategies as st

from oneira import Memory, Message, OneiraError

WORDS = ["agent", "main", "direct", "dm", "group", "room", "channel", "explicit", "dashboard"]
WORDS += ["thread", "topic", "cron", "hook", "subagent", "global", "active-memory", "0af", ""]
parts = st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=6).map(":".join)
SECRET = "The safe opens with 7319."


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    config = active(agents=["main"], allowedChatTypes=["direct", "group", "channel", "explicit"])
    config |= {"oneira": {"embedding": {"model": "none"}}}
    with Memory(tmp_path_factory.mktemp("keys") / "home", config=config) as memory:
        memory.record("monday", [Message("user", SECRET)])
        memory.remember(SECRET, triggers=["safe"])
        yield memory


@given(st.sampled_from(["", "agent:main:", "agent:main:telegram:"]), parts)
def test_any_key_gets_an_answer_or_a_clear_error(owner, prefix, rest):
    try:
        recall = owner.recall("What opens the safe?", prefix + rest)
    except OneiraError as error:
        assert "session key" in str(error)
    else:
        assert ("7319" in recall.context) == (recall.path == "rememberAcrossConversations")


@given(st.sampled_from(["group", "room", "channel", "direct", "dm"]), parts)
def test_no_id_makes_a_group_or_a_peer_private(owner, kind, id):
    key = f"agent:main:telegram:{kind}:{id}".replace("\0", "")
    assert not owner.search(SECRET, session=key)


@given(st.text("./\\:~ aA\n%*é", min_size=1, max_size=8) | st.sampled_from(["..", "CON", "main"]))
def test_any_name_is_a_space_of_its_own_inside_the_home(owner, name):
    for other in owner.sibling("main", name), owner.sibling(f"{name}/"):
        assert other.workspace.resolve().parent.parent == owner.space.home / "spaces"
        assert not other.search(SECRET)
