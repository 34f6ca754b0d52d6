"""The API against its own OpenAPI description."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gateways import HOTEL, KEYWORDS_ONLY, Gateway, providing
from hypothesis import given, settings
from hypothesis import strategies as st

from oneira.config import merge

_TEXTS = st.sampled_from(["", "a", "MEMORY.md", "memory/a.md", "user", "\0", "\ud83d", "é" * 300])
_TIMES = st.sampled_from([None, 0, "0001-01-01T00:00:00+14:00", "9998-12-31T23:59:59-12:00"])
_MESSAGES = st.fixed_dictionaries(
    {"role": st.just("user"), "text": _TEXTS},
    optional={"at": _TIMES, "speaker": _TEXTS, "id": _TEXTS},
)
_VALUES = st.one_of(
    _TEXTS,
    st.sampled_from([None, True, -1, 2**70, 1.5, {}, ["\ud83d"], "2027-01-04", "0001-01-01"]),
    st.lists(_MESSAGES, max_size=2),
)


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with providing() as provider:
        chosen = merge(provider.settings, KEYWORDS_ONLY)
        with Gateway(tmp_path_factory.mktemp("gateway"), chosen) as running:
            running.say("a", HOTEL)
            yield running


def test_every_answer_is_as_described(gateway, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    command = [
        *(shutil.which("schemathesis", path=Path(sys.executable).parent), "run", "--no-color"),
        *(f"{gateway.url}/openapi.json", "-H", f"Authorization: Bearer {gateway.owner}"),
        *("--checks", checks, "--phases", "fuzzing", "--mode", "positive"),
        *("--seed", "1", "--max-examples", "4", "--suppress-health-check", "all"),
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout


def test_no_awkward_value_is_a_server_error(gateway):
    """Values that get past a schema and then trouble a database, a file system or a calendar."""
    schema = gateway.http.get("/openapi.json", headers=gateway.bearer()).json()
    calls = {}
    for path, verbs in schema["paths"].items():
        if "post" in verbs and "backups/create" not in path and "chat" not in path:
            body = verbs["post"]["requestBody"]["content"]["application/json"]
            calls[path] = schema["components"]["schemas"][body["schema"]["$ref"].split("/")[-1]]

    @settings(max_examples=500)
    @given(st.sampled_from(sorted(calls)), st.data())
    def check(path, data):
        fields = {
            name: data.draw(_TEXTS if field.get("type") == "string" else _VALUES)
            for name, field in calls[path]["properties"].items()
            if name in calls[path].get("required", ()) or data.draw(st.integers(0, 3)) == 3
        }
        response = gateway.post(path.removeprefix("/v1/"), **fields)
        assert response.status_code < 500, response.text

    check()
