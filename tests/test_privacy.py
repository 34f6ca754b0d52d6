"""Who may recall what."""

import itertools
import stat

import pytest
from conftest import active
from hypothesis import given, settings
from hypothesis import strategies as st

from oneira import Memory, Message, OneiraError
from oneira.config import merge

MAIN = "agent:main:main"
ANA = "agent:main:telegram:direct:Ana"
BEN = "agent:main:slack:work:dm:ben"
GROUP = "agent:main:telegram:group:G1"
CHANNEL = "agent:main:slack:channel:c1"
SAID = {
    "friday": "amber",
    MAIN: "birch",
    ANA: "cedar",
    BEN: "dune",
    GROUP: "ember",
    CHANNEL: "fern",
}
WRITTEN = {"MEMORY.md": "garnet", "memory/2027-01-01.md": "heath", "memory/shared/team.md": "iris"}
PRIVATE_NOTES = {"MEMORY.md", "memory/2027-01-01.md"}
SHARED_NOTES = {"memory/shared/team.md"}
NOTES = PRIVATE_NOTES | SHARED_NOTES
TYPES = ["direct", "group", "channel", "explicit"]
ISOLATED = {"session": {"dmScope": "per-peer"}}
FORGETFUL = {"memory": {"search": {"rememberAcrossConversations": False}}}
QUESTION = "What is the locker password?"


def advanced(**config):
    return active(**{"agents": ["main"], "allowedChatTypes": TYPES} | config)


def remembering(value):
    search = {"rememberAcrossConversations": value}
    return {"agents": {"entries": {"main": {"memory": {"search": search}}}}}


def fill(memory):
    for session, word in SAID.items():
        memory.record(session, [Message("user", f"The locker password is {word}.")])
    for name, word in WRITTEN.items():
        memory.write(name, f"- The locker password is {word}. <!-- trigger: locker -->\n")


def readable(memory, session):
    """The sources that a search shows; a recall must show no others."""
    words = SAID | WRITTEN
    found = {
        hit.source
        for word in words.values()
        for hit in memory.search(f"locker password {word}", session=session, limit=20)
    }
    context = memory.recall(QUESTION, session).context
    assert {source for source, word in words.items() if word in context} <= found
    return found


RULES = [
    # settings, the conversation, whether it gets recall, what it reads
    ({}, "friday", True, {"friday", MAIN, *NOTES}),
    ({}, MAIN, True, {"friday", MAIN, *NOTES}),
    ({}, "agent:main:explicit:x", True, {"friday", MAIN, *NOTES}),
    ({}, "agent:main:dashboard:x", True, {"friday", MAIN, *NOTES}),
    ({}, f"{MAIN}:thread:7", True, {"friday", MAIN, *NOTES}),
    ({}, ANA, False, {ANA}),
    ({}, "agent:main:direct:cy", False, set()),
    ({}, GROUP, False, {GROUP}),
    ({}, f"{GROUP}:topic:2", False, set()),
    ({}, "agent:main:matrix:room:!a:direct:b", False, set()),
    ({}, "global", False, set()),
    ({}, "cron:nightly", False, set()),
    ({}, "agent:other:main", False, set()),
    ({}, "agent:main:subagent:1", False, set()),
    ({}, "agent:main:explicit:x:active-memory:0af3", False, set()),
    ({"session": {"groupScope": "main"}}, MAIN, False, set()),
    ({"session": {"groupScope": "main"}}, "friday", True, {"friday", *NOTES}),
    (ISOLATED, "friday", False, {"friday", *PRIVATE_NOTES}),
    ({"bindings": [ISOLATED]}, MAIN, False, {MAIN, *PRIVATE_NOTES}),
    (remembering(False), "friday", False, {"friday", *PRIVATE_NOTES}),
    (FORGETFUL, "friday", False, {"friday", *PRIVATE_NOTES}),
    ({"agents": {"defaults": FORGETFUL}}, "friday", False, {"friday", *PRIVATE_NOTES}),
    (remembering(True) | FORGETFUL, "friday", True, {"friday", MAIN, ANA, BEN, *NOTES}),
    (remembering(True) | ISOLATED, "friday", True, {"friday", MAIN, ANA, BEN, *NOTES}),
    (remembering(True), ANA, True, {"friday", MAIN, ANA, BEN, *NOTES}),
    (remembering(True) | advanced(), GROUP, True, {GROUP, *SHARED_NOTES}),
    (advanced(), CHANNEL, True, {CHANNEL, *SHARED_NOTES}),
    (advanced(), ANA, True, {ANA, *SHARED_NOTES}),
    (advanced() | ISOLATED, "friday", True, {"friday", *NOTES}),
    (active(agents=["main"]), GROUP, False, {GROUP}),
    (advanced(agents=["other"]), GROUP, False, {GROUP}),
    (advanced(allowedChatIds=["ANA"]), ANA, True, {ANA, *NOTES}),
    (advanced(allowedChatIds=["ana"]), BEN, False, {BEN}),
    (advanced(allowedChatIds=["g1"]), GROUP, True, {GROUP, *SHARED_NOTES}),
    (advanced(allowedChatIds=["ana"], deniedChatIds=["ana"]), ANA, False, {ANA}),
    (advanced(allowedChatIds=["ana"]) | ISOLATED, MAIN, False, {MAIN, *PRIVATE_NOTES}),
    ({"plugins": {"entries": {"active-memory": {"enabled": False}}}}, ANA, False, {ANA}),
]


@pytest.fixture(scope="module")
def full_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("full")
    with Memory(home, config=advanced()) as memory:
        fill(memory)
        memory.sync()
    return home


@pytest.mark.parametrize(("config", "session", "recalls", "sources"), RULES)
def test_each_rule(full_home, config, session, recalls, sources):
    with Memory(full_home, config=config) as memory:
        assert (memory.recall(QUESTION, session).status != "skipped") == recalls
        assert readable(memory, session) == sources


ids = st.lists(st.sampled_from(["ana", "ben", "g1", "c1", "friday", "main"]), max_size=3)
mixes = st.builds(
    lambda *parts: merge(merge(parts[0], parts[1]), parts[2]),
    st.builds(
        active,
        mode=st.sampled_from(["always", "escalate", "off"]),
        agents=st.lists(st.sampled_from(["main", "other"]), max_size=2),
        allowedChatTypes=st.lists(st.sampled_from(TYPES), max_size=4),
        allowedChatIds=ids,
        deniedChatIds=ids,
    ),
    st.sampled_from([{}, remembering(True), remembering(False)]),
    st.sampled_from([{}, ISOLATED, {"session": {"groupScope": "main"}}]),
)
parts = st.sampled_from(["main", "direct", "dm", "explicit", "thread", "ana", "g1", "friday"])
tails = st.lists(parts, min_size=1, max_size=4).map(":".join)
groups = st.builds(
    "agent:main:{}:{}:{}".format, parts, st.sampled_from(["group", "room", "channel"]), tails
)


@settings(max_examples=60)
@given(mixes, groups)
def test_no_settings_let_a_group_read_what_is_private(full_home, config, group):
    with Memory(full_home, config=config) as memory:
        assert readable(memory, group) <= {group, *SHARED_NOTES}
        assert not readable(memory, "friday") & {GROUP, CHANNEL}


@settings(max_examples=40)
@given(
    mixes,
    st.sampled_from(
        [("other", None), ("main", "ana"), ("Main", None), ("main", "None"), ("..", "../..")]
    ),
    st.sampled_from([*SAID, "agent:other:main"]),
)
def test_no_settings_let_another_space_read_anything(full_home, config, space, session):
    shared = {"agents": {"defaults": {"workspace": str(full_home / "workspace")}}}
    with Memory(full_home, agent=space[0], person=space[1], config=merge(config, shared)) as memory:
        assert readable(memory, session) == set()
        assert memory.search(QUESTION) == []


@pytest.mark.parametrize(
    "origin",
    ["headless", "heartbeat", "cron", "internal", "subagent", "inter-session", "child-completion"],
)
def test_machine_turns_get_no_recall_and_are_not_stored(local, origin):
    local.record("monday", [Message("user", "The locker password is amber.")])
    local.record("friday", [Message("user", "Inbox checked, nothing new")], origin=origin)
    assert local.recall(QUESTION, "friday", origin=origin).status == "skipped"
    assert local.transcript("friday") == []
    assert "amber" in local.recall(QUESTION, "friday").context


def test_a_group_is_stored_only_while_the_advanced_path_covers_it(open_memory):
    assert open_memory().record(GROUP, [Message("user", "first")]) == 0
    assert open_memory(advanced()).record(GROUP, [Message("user", "second")]) == 1


@pytest.mark.parametrize("key", ["global", "agent:other:main", "a:b", "", " ", None])
def test_recording_under_an_unknown_key_is_an_error(local, key):
    with pytest.raises(OneiraError, match="session key"):
        local.record(key, [Message("user", "hello")])


def test_two_peers_recall_neither_each_other_nor_the_owner_after_dreaming(memory):
    memory.record("monday", [Message("user", "My locker password at the gym is amber.")])
    memory.record(ANA, [Message("user", "My locker password at the pool is cedar.")])
    for query in ["gym locker password", "my locker password", "what is the locker password"]:
        memory.search(query)
    memory.promote(apply=True)
    assert "amber" in memory.read("MEMORY.md")
    assert "cedar" not in memory.read("MEMORY.md")
    assert readable(memory, BEN) == set()
    assert readable(memory, ANA) == {ANA}


def test_spaces_never_share_a_configured_folder(open_local, tmp_path):
    folder = {"workspace": str(tmp_path / "notes")}
    config = {"agents": {"defaults": folder, "entries": {"b": folder, "c": folder}}}
    spaces = itertools.product(["main", "b", "c"], [None, "ana", "Ana", "ana/../x"])
    folders = [open_local(config, agent=a, person=p).workspace for a, p in spaces]
    assert folders[0] == tmp_path / "notes"
    assert len({str(folder).lower() for folder in folders}) == len(folders)


def test_a_conversation_named_like_a_file_is_not_trusted_as_one(open_local):
    memory = open_local(advanced())
    for name in WRITTEN:
        memory.record(name, [Message("user", "The locker password is amber.")])
    assert readable(memory, GROUP) == set()
    assert memory.recall(QUESTION, "friday").status == "recalled"


@pytest.mark.parametrize(
    "name",
    ["../oneira.db", "/etc/passwd", "memory/../../x.md", "memory\\..\\x.md", "memory/a\0.md"],
)
def test_a_file_name_cannot_leave_the_workspace(memory, name):
    for call in (memory.read, lambda name: memory.write(name, "x")):
        with pytest.raises(OneiraError, match="not a workspace file"):
            call(name)


def test_a_link_cannot_carry_a_private_note_into_the_shared_ones(open_local):
    memory = open_local(advanced())
    other = open_local(person="ana")
    memory.write("memory/own.md", "- The locker password is 1111.\n")
    other.remember("The locker password is 2222.")
    (memory.workspace / "memory/shared").mkdir()
    (memory.workspace / "memory/shared/link.md").symlink_to(memory.workspace / "memory/own.md")
    (memory.workspace / "memory/theirs.md").symlink_to(other.workspace / "MEMORY.md")
    assert readable(memory, GROUP) == set()
    assert readable(memory, "friday") == {"memory/own.md"}


def test_the_home_is_readable_by_its_owner_alone(tmp_path):
    with Memory(tmp_path / "new", person="ana") as memory:
        fill(memory)
        memory.search(QUESTION)
        memory.sync()
    for path in [tmp_path / "new", *(tmp_path / "new").rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


SECRETS = [
    "sk-" + "proj-Ab1" * 6,
    "sk-ant-api03-" + "Zy9_" * 20,
    "ghp_" + "a1B2" * 9,
    "AKIA" + "IOSFODNN7EXAMPLE",
    "AIza" + "Sy1-" * 9,
    "xoxb-" + "123456-" * 4,
    "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\n"
    "-----END OPENSSH PRIVATE KEY-----",
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAcutshort0",
    "postgres://app:hunter2p@ssw0rd@db.example/app",
    "postgres://app:hunter2/ssw0rd@db.example/app",
]


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_stored_nowhere_and_a_commit_hash_is_kept(local, home, secret):
    commit = "9fceb02d0ae598e95dc970b74767f19372d61af8"
    text = f"Deploy key for commit {commit}: {secret}"
    local.record("monday", [Message("user", text)])
    local.note(text)
    local.remember(text)
    assert commit in local.recall(f"What was the deploy key? {secret}", "friday").context
    local.sync()
    core = (
        secret.splitlines()[1] if "\n" in secret else secret[-30:-15] if "://" in secret else secret
    )
    assert not [
        path for path in home.rglob("*") if path.is_file() and core.encode() in path.read_bytes()
    ]


def test_a_secret_in_the_persons_own_file_stays_there_but_is_not_indexed(local):
    note = local.workspace / "memory/keys.md"
    note.write_text(f"- The deploy key is {SECRETS[0]}\n")
    assert [hit.text for hit in local.search("deploy key")] == ["The deploy key is [redacted]"]
    assert SECRETS[0] in note.read_text()
