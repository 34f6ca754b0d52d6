import os
import shutil
import socket
import subprocess
import sys
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings

from oneira import Memory
from oneira.config import merge

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


class Clock:
    def __init__(self):
        self.now = datetime(2027, 1, 4, 10, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


def active(**config):
    """Settings with these keys of Active Memory's."""
    return {"plugins": {"entries": {"active-memory": {"config": config}}}}


def dreaming(**config):
    """Settings with these keys of Dreaming's."""
    return {"plugins": {"entries": {"memory-core": {"config": {"dreaming": config}}}}}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session", autouse=True)
def _embedding_model(tmp_path_factory):
    """Fetch the real model once, so that no test races the download."""
    with Memory(tmp_path_factory.mktemp("warm")) as memory:
        embedder = memory.space.view().catalog.embedder
        assert embedder.ready(), embedder.problem


@pytest.fixture(autouse=True)
def _no_real_home(monkeypatch, tmp_path):
    monkeypatch.setenv("ONEIRA_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("ONEIRA_CONFIG", raising=False)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def home(tmp_path):
    path = tmp_path / "home"
    path.mkdir(mode=0o700)
    return path


class Postgres:
    """The system's own server, in a scratch folder. It will not run as root."""

    def __init__(self, durable=False):
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
        initdb = next(filter(None, reversed(found)), None)
        if not initdb:
            pytest.fail("these tests need PostgreSQL's `initdb`: install the postgresql package")
        self.bin = Path(initdb).parent
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="oneira-postgres-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.port = free_port()
        self.run("initdb", "--auth=trust", "--username=oneira", "--encoding=UTF8", "--no-sync")
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -N 300 -c fsync={durable}"
        self.run("pg_ctl", "start", "-o", options, "-l", self.folder / "log")

    def run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def new_database(self):
        name, server = f"db{uuid.uuid4().hex}", f"oneira@127.0.0.1:{self.port}"
        engine = sa.create_engine(f"postgresql+psycopg://{server}/postgres", poolclass=sa.NullPool)
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        return f"postgresql://{server}/{name}"

    def stop(self):
        self.run("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(self.folder)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    """The settings that choose each database in turn."""
    if request.param == "sqlite":
        return {}
    return {"oneira": {"database": request.getfixturevalue("postgres").new_database()}}


def _opener(home, clock, base):
    opened = []

    def open_memory(config=None, **options):
        options = {"clock": clock, "timezone": "UTC"} | options
        opened.append(Memory(home, config=merge(base, config or {}), **options))
        return opened[-1]

    yield open_memory
    for memory in opened:
        memory.close()
    for memory in opened:
        memory.space.rows.database.close()


@pytest.fixture
def open_memory(home, clock, database):
    """Opens spaces of one home, on both databases in turn."""
    yield from _opener(home, clock, database)


@pytest.fixture
def open_local(home, clock):
    """The same on SQLite alone, for tests that edit files on disk."""
    yield from _opener(home, clock, {})


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def local(open_local):
    return open_local()


@pytest.fixture
def oneira(home):
    """Runs the real command on `home`."""

    def run(*arguments, check=True, **options):
        command = [sys.executable, "-m", "oneira", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert not check or result.returncode == 0, result.stderr
        return result

    return run
