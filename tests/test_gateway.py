"""The gateway's API, its tokens, and its life as a process."""

import io
import json
import socket
import subprocess
import sys
import zipfile
from datetime import date, datetime

import pytest
from gateways import HOTEL, KEYWORDS_ONLY, Gateway, start, until

from oneira import Memory, Message
from oneira.gateway import bodies, pages
from oneira.redaction import redact
from oneira.store import tokens


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with Gateway(tmp_path_factory.mktemp("gateway")) as running:
        yield running


def token_for(gateway, person, agent="main"):
    with Memory(gateway.home, agent=agent, person=person, schedule=False) as memory:
        return tokens.create(memory.space.rows)[0]


def message(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def routes(gateway):
    schema = gateway.http.get("/openapi.json", headers=gateway.bearer()).json()
    return [(verb, path) for path, verbs in schema["paths"].items() for verb in verbs]


def test_the_librarys_calls_work_under_their_own_names(gateway):
    def call(name, /, **fields):
        return gateway.call(name, agent="story", **fields)

    assert gateway.say("monday", HOTEL, agent="story") == {"stored": 1}
    recall = call("recall", text="Which hotel did we pick?", session="friday", turn="1")
    assert recall["status"] == "recalled" and "Miradouro" in recall["context"]
    assert call("recalls", session="friday")[0]["hits"] == recall["hits"]
    assert (
        call("recall", text="Which hotel?", session="friday", origin="cron")["status"] == "skipped"
    )
    [hit] = call("search", query="Miradouro")
    assert call("get", ref=hit["id"])[0]["text"] == HOTEL
    assert call("days") == {hit["at"][:10]: 1}
    assert call("command", text="hello", session="friday") == {"reply": None}

    call("dreams/approve", id=hit["id"])
    assert HOTEL in call("read", name="MEMORY.md")["text"]
    assert call("dreams/status")["promoted"] == 1
    call("dreams/undo")
    assert call("promote") == [] and call("dream") is None and call("dreams/cycles")[0]["undone"]

    note = call("note", text="The spare key is at number 12.")["name"]
    assert note in call("files") and call("sync") and call("status")["conversations"] == 1
    archive = zipfile.ZipFile(io.BytesIO(gateway.post("export", agent="story").content))
    assert any(b"Miradouro" in archive.read(name) for name in archive.namelist())
    assert call("forget", id=hit["id"])["messages"] == 1
    assert call("transcript", session="monday") == []
    call("erase")
    assert call("search", query="spare key") == []


def test_days_and_their_passages_agree_where_noon_utc_is_tomorrow(open_local):
    memory = open_local(KEYWORDS_ONLY, timezone="Pacific/Auckland")
    memory.write("memory/2027-01-02.md", "- Noted on the second.\n")
    memory.write("USER.md", "- Undated.\n")
    times = ["02T10:59", "02T11:00", "02T12:01", "03T09:00"]
    said = [Message("user", at, datetime.fromisoformat(f"2027-01-{at}Z")) for at in times]
    memory.record("s", said)
    second, third = date(2027, 1, 2), date(2027, 1, 3)
    assert list(pages.days(memory).items()) == [(third, 3), (second, 2)]
    assert [hit.text for hit in pages.passages(memory, third)] == times[:0:-1]
    assert len(pages.passages(memory, second)) == 2 and len(pages.passages(memory)) == 6


def test_only_health_and_the_empty_page_need_no_token(gateway):
    found = routes(gateway)
    assert len(found) > 30
    for verb, path in [*found, ("get", "/openapi.json"), ("post", "/mcp"), ("get", "/nowhere")]:
        for headers in ({}, gateway.bearer("oneira_wrong"), {"Authorization": gateway.owner}):
            response = gateway.http.request(verb, path, headers=headers)
            assert response.status_code == (200 if path == "/healthz" else 401), path
    page = gateway.http.get("/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert gateway.owner not in page.text


def test_a_persons_token_opens_their_space_and_nothing_else(gateway):
    ana = token_for(gateway, "Ana")
    gateway.say("monday", "The owner's safe code is 4711.")
    gateway.say("monday", HOTEL, ana)
    whole_home = gateway.call("backups/create")["id"]

    assert gateway.call("search", ana, query="safe code 4711") == []
    assert gateway.call("search", query="Miradouro") == []
    assert gateway.call("search", gateway.token, query="Miradouro", person="Ana")
    for other in ({"person": "Ben"}, {"person": "ana"}, {"agent": "other"}):
        assert message(gateway.post("search", ana, query="x", **other), 403)
    assert message(gateway.post("search", ana, {"X-Oneira-Person": "Ben"}, query="x"), 403)
    assert message(gateway.post("search", query="x", person="Ana"), 403)
    assert message(gateway.http.get("/metrics", headers=gateway.bearer(ana)), 403)
    assert str(gateway.home) not in gateway.post("status", ana).text
    assert message(gateway.post("backups/restore", ana, id=whole_home), 403)
    own = gateway.call("backups/create", ana)["id"]
    assert [snapshot["id"] for snapshot in gateway.call("backups/list", ana)] == [own]
    gateway.say("tuesday", "Said since.")
    assert gateway.call("backups/restore", ana, id=own)["scope"] == "space"
    assert gateway.call("backups/restore", gateway.token, id=whole_home, person="Ana")
    assert gateway.call("transcript", session="tuesday")
    settings = gateway.home / "oneira.json"
    gateway.call("command", ana, text="/dreaming rem", session="monday")
    assert gateway.call("dreams/status")["mode"] == "off" and not settings.exists()
    overview = gateway.call("overview", ana)
    assert overview["spaces"] == [{"agent": "main", "person": "Ana"}]
    assert overview["settings_path"] is None


def test_a_dropped_or_garbled_name_cannot_pool_people(home):
    with Gateway(home, KEYWORDS_ONLY) as gateway:
        gateway.say("monday", "Mine.", gateway.token)
        gateway.say("monday", HOTEL, gateway.token, person="José")

        def search(headers=None, **fields):
            return gateway.post("search", gateway.token, headers, query="Miradouro", **fields)

        assert "name the person" in message(search(), 400)
        assert "persn: Unknown field" in message(search(persn="José"), 400)
        assert "not empty" in message(search({"X-Oneira-Person": ""}), 400)
        assert "did not fill" in message(search({"X-Oneira-Person": "{{USER_ID}}"}), 400)
        assert "more than one" in message(search({"X-Oneira-Person": "Ben"}, person="José"), 400)
        assert search({"X-Oneira-Person": "José".encode()}).json()[0]["text"] == HOTEL
        assert gateway.call("transcript", session="monday")[0]["text"] == "Mine."


def test_tokens_are_made_listed_and_revoked_while_it_runs(gateway, oneira):
    here = ("--home", gateway.home)
    secret = oneira("token", "create", "--person", "Cy", "--label", "phone", *here).stdout.strip()
    assert redact(secret) == "[redacted]"
    assert gateway.call("overview", secret)["person"] == "Cy"
    [listed] = json.loads(oneira("token", "list", "--person", "Cy", "--json", *here).stdout)
    assert listed["label"] == "phone"
    stored = (path.read_bytes() for path in gateway.home.rglob("*") if path.is_file())
    assert not any(secret.encode() in data for data in stored)
    oneira("token", "revoke", listed["id"], *here)
    assert "revoked" in message(gateway.post("overview", secret), 401)


def test_a_configured_token_replaces_the_generated_one(gateway):
    gateway.configure({"gateway": {"auth": {"token": "chosen-by-the-owner"}}})
    try:
        assert gateway.call("search", "chosen-by-the-owner", query="x", person="Di") == []
        assert message(gateway.post("search", gateway.token, query="x", person="Di"), 401)
    finally:
        gateway.configure({})


def test_two_gateways_on_postgresql_serve_the_same_people(tmp_path, postgres):
    shared = {"oneira": {"database": postgres.new_database(), "embedding": {"model": "none"}}}
    with Gateway(tmp_path / "one", shared) as one, Gateway(tmp_path / "two", shared) as two:
        ana = token_for(one, "Ana")
        two.say("monday", HOTEL, ana)
        assert one.call("search", two.token, query="Miradouro", person="Ana")[0]["text"] == HOTEL
        assert two.call("overview", one.token)["spaces"] == [{"agent": "main", "person": "Ana"}]
        assert message(two.post("search", one.token, query="x"), 400)
        assert message(two.post("transcript", ana, session="a\0b"), 400)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:8765", "Origin": "http://localhost:8765"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "host.docker.internal:8765"}, 200),
        ({"Origin": "app://desktop-client"}, 200),
    ],
)
def test_other_web_sites_are_refused_even_with_a_token(gateway, headers, status):
    assert gateway.post("files", None, headers).status_code == status


def test_a_body_past_the_limit_is_refused_however_it_is_sent(gateway):
    piece = b" " * 1_000_000
    pieces = [piece] * (bodies.MAX_BYTES // len(piece) + 1)
    for content in (b"".join(pieces), iter(pieces)):
        response = gateway.http.post("/v1/record", content=content, headers=gateway.bearer())
        assert "32,000,000 bytes" in message(response, 413)


@pytest.mark.parametrize("path", ["/v1/search", "/v1/chat/completions", "/mcp"])
def test_a_body_too_deep_or_of_too_many_values_is_refused_unparsed(gateway, path):
    def post(body):
        return gateway.http.post(path, content=body, headers=gateway.bearer())

    assert "100 levels" in message(post(b'{"a":' * 101), 413)
    for value in (b"[],", b"0,", b'""'):
        assert "200,000 JSON values" in message(post(b"[" + value * 1_000_000), 413)


def test_brackets_and_commas_in_a_text_count_towards_no_limit(gateway):
    text = '\\"[{,' * 250_000
    assert gateway.call("command", text=text, session="s") == {"reply": None}


def test_headers_without_end_are_cut_off(gateway):
    address = gateway.http.base_url.host, gateway.http.base_url.port
    with socket.create_connection(address, 30) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"a" * 50_000_000)


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b"null", b"\xff\xfe\xfd", b'{"limit": NaN}', b"9" * 5000]
)
@pytest.mark.parametrize("path", ["/v1/search", "/v1/chat/completions"])
def test_a_body_that_is_no_call_gets_a_clear_error(gateway, path, body):
    assert message(gateway.http.post(path, content=body, headers=gateway.bearer()), 400)


def test_no_route_takes_a_path_on_the_server(gateway, tmp_path):
    assert message(gateway.post("export", path=str(tmp_path / "out.zip")), 400)
    assert message(gateway.post("read", name="../oneira.db"), 400)
    assert gateway.post("backups/restore", id="../..").status_code in (400, 404)
    assert message(gateway.http.get("/ui/%2e%2e"), 404)


def test_metrics_count_and_hold_nothing_private(gateway):
    gateway.call("recall", gateway.token, text="Which hotel?", session="secret", person="Secret")
    gateway.http.get("/secret", headers=gateway.bearer())
    text = gateway.http.get("/metrics", headers=gateway.bearer(gateway.token)).text
    assert 'oneira_requests_total{route="/v1/recall",status="200"}' in text
    assert "oneira_recall_seconds_bucket" in text and "secret" not in text.lower()


def test_mcp_is_behind_the_same_tokens(gateway):
    eve = token_for(gateway, "Eve")
    gateway.say("monday", "My cello teacher is Mr. Varga.", eve)
    params = {"name": "memory_search", "arguments": {"query": "cello teacher"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}

    def search(token):
        headers = gateway.bearer(token) | {"Accept": "application/json, text/event-stream"}
        return gateway.http.post("/mcp", json=body, headers=headers)

    assert "Varga" in search(eve).text
    assert search(gateway.owner).status_code == 200 and "Varga" not in search(gateway.owner).text
    assert message(search(gateway.token), 400)


def test_it_stops_cleanly_and_keeps_its_tokens(home, oneira):
    card = home / "gateway.json"
    with Gateway(home, KEYWORDS_ONLY) as first:
        told = {"url": first.url, "pid": first.process.pid, "token": first.owner}
        assert json.loads(card.read_text()) == told and card.stat().st_mode & 0o077 == 0
        first.call("recall", text="Which hotel?", session="friday")
        taken = oneira("gateway", "--port", first.url.rpartition(":")[2], check=False)
        assert taken.returncode == 1 and "cannot listen" in taken.stderr
    assert first.process.returncode == 0 and not card.exists()
    with Gateway(home) as second:
        assert len(second.call("recalls", first.token)) == 1
        assert second.owner == first.owner


def test_two_residents_leave_one_and_it_leaves_when_idle(home):
    (home / "oneira.json").write_text(json.dumps(KEYWORDS_ONLY))
    both = [start(home, "--idle-exit", "4") for _ in range(2)]
    try:
        until((home / "gateway.json").exists)
        pid = json.loads((home / "gateway.json").read_text())["pid"]
        printed = {process.pid: process.communicate(timeout=60)[0] for process in both}
    finally:
        for process in both:
            process.kill()
    assert [process.returncode for process in both] == [0, 0]
    assert [key for key, text in printed.items() if text] == [pid]
    assert "oneira_" not in printed[pid] and not (home / "gateway.json").exists()


@pytest.mark.parametrize("command", [["gateway"], ["demo", "--ui"]])
def test_without_the_extra_it_says_how_to_install_it(command):
    script = "import sys; sys.modules['uvicorn'] = None; from oneira.cli import run; run()"
    done = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert 'pip install ".[gateway]"' in done.stderr and "Traceback" not in done.stderr
