"""The coding agents' events, as the real ones send them, against a real gateway."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hosting import Machine, eventually
from hypothesis import example, given
from hypothesis import strategies as st

from oneira.hosts import bare_json, hook
from oneira.hosts.projects import agent_for, session_key
from oneira.sessions import conversation

FACT = "We decided to deploy to the Kestrel cluster."
QUESTION = "Which cluster did we decide to deploy to?"
REPLY = "Understood."
EVENTS = {
    "claude-code": ("UserPromptSubmit", "Stop", "last_assistant_message", "prompt_id"),
    "codex": ("UserPromptSubmit", "Stop", "last_assistant_message", "turn_id"),
    "gemini": ("BeforeAgent", "AfterAgent", "prompt_response", "timestamp"),
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


class Session:
    def __init__(self, machine, folder, host="claude-code", options=(), **fields):
        self.machine, self.host, self.options = machine, host, options
        self.fields = {"session_id": str(uuid.uuid4()), "cwd": str(folder)} | fields
        self.key = session_key(host, self.fields["session_id"])
        self.agent = folder.name

    def event(self, name, **fields):
        turn = {EVENTS[self.host][3]: str(uuid.uuid4())}
        return json.dumps({"hook_event_name": name} | turn | self.fields | fields)

    def send(self, event, **env):
        done = self.machine.run("hook", self.host, *self.options, input=event, **env)
        return json.loads(done.stdout or "{}")

    def prompt(self, text, **env):
        return self.send(self.event(EVENTS[self.host][0], prompt=text), **env)

    def reply(self, text):
        _, name, field, _ = EVENTS[self.host]
        return self.send(self.event(name, **{field: text}))

    def said(self):
        return self.machine.said(self.key, self.agent)


def context(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("user"))
    machine.start_gateway()
    yield machine
    machine.stop_gateway()


@pytest.fixture
def cold(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.stop_gateway()


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / f"shop{uuid.uuid4().hex[:6]}")


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(["git", *identity, "-C", folder, *map(str, arguments)], check=True, env=env)


def repository(folder, origin=None):
    folder.mkdir(parents=True)
    git(folder, "init", "-q")
    if origin:
        git(folder, "remote", "add", "origin", origin)
    return folder


@pytest.mark.parametrize("host", EVENTS)
def test_a_fact_reaches_the_projects_next_session_only(warm, project, tmp_path, host):
    monday = Session(warm, project, host)
    monday.prompt(FACT)
    assert monday.reply(REPLY) == {}
    assert monday.said() == [FACT, REPLY]

    output = Session(warm, project, host).prompt(QUESTION)
    assert FACT in context(output)
    expected = {"hookEventName": EVENTS[host][0], "additionalContext": context(output)}
    assert output == {"hookSpecificOutput": expected}  # Codex refuses keys that it does not know
    namesake = repository(tmp_path / "elsewhere" / project.name)
    assert "Kestrel" not in context(Session(warm, namesake, host).prompt(QUESTION))


def test_the_agent_option_joins_projects_and_hosts(warm, project, tmp_path):
    Session(warm, project, "codex", ["--agent", "work"]).prompt(FACT)
    assert FACT in context(Session(warm, tmp_path, "gemini", ["--agent=work"]).prompt(QUESTION))


def test_a_session_stays_in_its_project_when_the_model_changes_folder(warm, project, tmp_path):
    session = Session(warm, project, cwd=str(tmp_path))
    session.prompt(FACT, CLAUDE_PROJECT_DIR=str(project))
    assert session.said() == [FACT]


def test_sub_agents_and_headless_runs_get_nothing_and_leave_nothing(warm, project, tmp_path):
    Session(warm, project).prompt(FACT)
    transcript = tmp_path / "rollout.jsonl"
    transcript.write_text('{"type": "session_meta", "payload": {"source": "exec"}}\n')
    for session, env in [
        (Session(warm, project, agent_id="a1"), {}),
        (Session(warm, project), {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}),
        (Session(warm, project), {"CLAUDE_CODE_ENTRYPOINT": "sdk-py"}),
        (Session(warm, project, "codex", agent_id="a1"), {}),
        (Session(warm, project, "codex", transcript_path=str(transcript)), {}),
        (Session(warm, project, "codex", transcript_path=None), {}),
    ]:
        assert session.prompt(QUESTION, **env) == {}
        assert session.said() == []


@pytest.mark.parametrize(
    ("options", "terminal", "recalls"),
    [([], True, True), (["-p"], True, False), ([], False, False), (["--acp"], False, True)],
)
def test_gemini_is_headless_by_its_own_rule(warm, project, tmp_path, options, terminal, recalls):
    Session(warm, project).prompt(FACT)
    event, output = tmp_path / "event", tmp_path / "output"
    event.write_text(Session(warm, project, "gemini").event("BeforeAgent", prompt=QUESTION))
    command = shlex.join([sys.executable, "-m", "oneira", "hook", "gemini"])
    script = f"import os; os.system({f'exec {command} <{event} >{output}'!r})"
    ends = pty.openpty() if terminal else os.pipe()
    env = warm.env | {"GEMINI_SESSION_ID": "1"}
    subprocess.run([sys.executable, "-c", script, *options], stdin=ends[1], stdout=ends[1], env=env)
    for end in ends:
        os.close(end)
    assert ("Kestrel" in output.read_text()) == recalls


def test_a_turn_that_claude_code_starts_itself_gets_nothing_and_leaves_nothing(warm, project):
    session, check = Session(warm, project), f"{QUESTION} Then check the inbox."

    def turn(text, reply, *scheduled):
        session.fields |= {"prompt_id": uuid.uuid4().hex}
        output = session.prompt(text)
        session.fields |= {"session_crons": [{"prompt": prompt} for prompt in scheduled]}
        session.reply(reply)
        return output

    turn(FACT, REPLY, check)
    for still_scheduled in ([check], []):
        assert turn(check, "Inbox checked, nothing new.", *still_scheduled) == {}
    assert turn("<task-notification>The build ended.</task-notification>", "It passed.") == {}
    assert FACT in context(turn(check, "Kestrel."))
    assert session.said() == [FACT, REPLY, check, "Kestrel."]
    assert not (warm.home / "hooks" / session.key).exists()


def test_a_gemini_conversation_outlasts_its_session_id(warm, project):
    for text in (FACT, QUESTION):
        Session(warm, project, "gemini", transcript_path="/chats/session-monday.jsonl").prompt(text)
    assert warm.said("gemini-monday", project.name) == [FACT, QUESTION]


def test_a_pasted_block_or_key_is_not_stored(warm, project):
    Session(warm, project).prompt(FACT)
    session, commit = Session(warm, project), "9fceb02d0ae598e95dc970b74767f19372d61af8"
    block = context(session.prompt(QUESTION))
    session.prompt(f"{block}\nDeploy {commit} with ghp_{'a1' * 18}")
    assert session.said() == [QUESTION, f"Deploy {commit} with [redacted]"]


def test_the_question_after_a_2_mb_log_is_answered(warm, project):
    Session(warm, project).prompt(FACT)
    log = "GET /index.html 200\n" * 100_000
    assert FACT in context(Session(warm, project).prompt(log + QUESTION))


def test_only_what_the_person_typed_is_kept(warm, project):
    gemini = Session(warm, project, "gemini")
    gemini.prompt(
        "Read @.env\n--- Content from referenced files ---\nPIN=1\n--- End of content ---"
    )
    gemini.reply("[no response text]")
    assert gemini.said() == ["Read @.env"]


def test_a_repeated_event_is_stored_once_and_a_repeated_prompt_twice(warm, project):
    session = Session(warm, project)
    event = session.event("UserPromptSubmit", prompt="Ja, 寿司 \ud83d")
    session.send(event)
    session.send(event)
    session.prompt("Ja, 寿司 \ud83d")
    assert session.said() == ["Ja, 寿司 \ufffd"] * 2


def test_a_long_context_is_cut_to_what_the_hosts_take_and_stays_closed():
    lines = [f"Service {number} runs on the Kestrel cluster." for number in range(500)]
    block = context(hook.output("", "\n".join(["<oneira-memory>", *lines, "</oneira-memory>"]), ""))
    *kept, closing = block.splitlines()[1:]
    assert 9900 < len(block) < 10_000
    assert (kept, closing) == (lines[: len(kept)], "</oneira-memory>")


@given(JSON)
def test_the_hooks_json_is_the_standard_librarys(value):
    assert json.loads(bare_json.dumps(value)) == value
    assert bare_json.loads(json.dumps(value, indent=1, ensure_ascii=False).encode()) == value


@pytest.mark.parametrize(
    "event", ["", "not json", '{"a":', "[]", '{"hook_event_name": "UserPromptSubmit", "prompt": 3}']
)
def test_a_bad_event_never_blocks_the_prompt(warm, event):
    done = warm.run("hook", "claude-code", input=event)
    assert done.stdout == ""
    assert "the hook did nothing" in done.stderr


@pytest.mark.parametrize("arguments", [["cursor"], ["codex", "--agent"], ["codex", "--nope"]])
def test_a_bad_command_never_blocks_the_prompt(warm, arguments):
    assert "claude-code|codex|gemini" in warm.run("hook", *arguments).stderr


def test_a_warm_hook_imports_nothing_slow(warm, project):
    event = Session(warm, project).event("UserPromptSubmit", prompt=QUESTION)
    log = warm.run("hook", "claude-code", input=event, PYTHONPROFILEIMPORTTIME="1").stderr
    imported = {line.split()[-1] for line in log.partition("| oneira\n")[2].splitlines()}
    assert "oneira.hosts.resident" in imported
    assert not imported & {"typer", "typing", "pathlib", "socket", "subprocess", "re"}


def test_the_first_prompts_start_one_gateway_and_are_recorded(cold, project):
    sessions = [Session(cold, project, host) for host in ("claude-code", "codex")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda session: session.prompt(FACT), sessions))
    eventually(lambda: all(session.said() == [FACT] for session in sessions))
    eventually(cold.card.exists)

    cold.stop_gateway()  # killed, so its card stays behind
    stale = json.loads(cold.card.read_text())["pid"]
    sessions[0].reply(REPLY)
    eventually(lambda: sessions[0].said() == [FACT, REPLY])
    eventually(lambda: json.loads(cold.card.read_text())["pid"] != stale)


def test_the_turn_goes_on_and_is_recorded_when_the_gateway_hangs(warm, project):
    session = Session(warm, project)
    warm.signal_gateway(signal.SIGSTOP)
    try:
        output = session.prompt(FACT)
    finally:
        warm.signal_gateway(signal.SIGCONT)
    assert list(output) == ["systemMessage"]
    assert "does not answer" in output["systemMessage"]
    eventually(lambda: session.said() == [FACT])


def test_a_gateway_that_cannot_start_is_reported(cold, project):
    cold.write(".oneira/oneira.json", "{ broken")
    assert "oneira: no recall" in Session(cold, project).prompt(FACT)["systemMessage"]
    eventually(lambda: "was not recorded" in (cold.home / "gateway.log").read_text())


def test_subfolders_and_worktrees_belong_to_their_repository(tmp_path, home):
    shop = repository(tmp_path / "shop")
    git(shop, "commit", "-q", "--allow-empty", "-m", "Start")
    git(shop, "worktree", "add", "-q", tmp_path / "hotfix")
    git(tmp_path, "clone", "-q", "--bare", shop, "blog.git")
    git(tmp_path / "blog.git", "worktree", "add", "-q", tmp_path / "draft")
    (tmp_path / "link").symlink_to(shop)
    folders = ["hotfix/src", "shop", "shop/deleted/folder", "link", "draft", "no-repository"]
    agents = [agent_for(tmp_path / folder, home) for folder in folders]
    assert agents == ["shop", "shop", "shop", "shop", "blog", "no-repository"]


def test_namesakes_stay_apart_but_a_second_clone_is_the_same_project(tmp_path, home):
    ours = repository(tmp_path / "a" / "api", "https://me:hunter2@example.com/us/api.git")
    theirs = repository(tmp_path / "b" / "api", "https://example.com/them/api.git")
    clone = repository(tmp_path / "c" / "api", "git@example.com:us/api")
    folders = [ours, theirs, clone, repository(tmp_path / "d" / "api"), theirs]
    assert [agent_for(one, home) for one in folders] == ["api", "api-2", "api", "api-3", "api-2"]
    assert "hunter2" not in (home / "projects" / "api").read_text()


def test_no_project_is_the_personal_assistant_or_the_whole_home(tmp_path, home, monkeypatch):
    user = repository(tmp_path / "user")
    monkeypatch.setenv("HOME", str(user))
    assert agent_for(repository(tmp_path / "main"), home) == "main-2"
    assert agent_for(user / "scratch", home) == "scratch"


@example(name="...git")
@example(name="寿" * 200)
@given(
    name=st.text(st.characters(exclude_characters="/\0", exclude_categories=["Cs"]), max_size=40)
)
def test_any_folder_has_one_lasting_agent_with_private_sessions(tmp_path, home, name):
    agent = agent_for(tmp_path / name, home)
    assert agent == agent_for(tmp_path / name, home)
    assert conversation(session_key("codex", name), agent).kind == "private"
