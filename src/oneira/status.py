"""What a space holds, whether each part works, and how to mend one that does not."""

from dataclasses import dataclass

from oneira.dreaming.dreams import Dreams
from oneira.dreaming.dreams import Status as DreamingStatus
from oneira.errors import StoreError
from oneira.recall.active import ActiveMemory, Health
from oneira.search.embedder import Embedder
from oneira.space import Space, View
from oneira.store.database import FILE_NAME, Database
from oneira.store.workspace import Folder


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Status:
    agent: str
    person: str | None
    database: str
    workspace: str | None
    files: int
    conversations: int
    passages: int
    waiting: int  # for a vector
    search: str
    mode: str
    model: str | None
    dreaming: DreamingStatus
    checks: list[Check]  # what is wrong; with `deep`, also what was found well


def status(space: Space, active: ActiveMemory, dreams: Dreams, deep: bool) -> Status:
    view, database = space.view(), space.rows.database
    embedder = view.catalog.embedder
    hybrid = embedder.ready(None if deep else 8) and embedder.embed(["status"], 5) is not None
    with view.catalog.fresh() as index:
        sources = {(p.role is None, p.source) for p in map(index.get, index.row_of) if p}
        passages, waiting = len(index.row_of), len(index.waiting)
    health, dreaming = active.health(view, probe=deep), dreams.status()
    checks = [Check("file", False, problem) for problem in view.catalog.problems]
    if problem := space.settings_file.problem:
        checks.append(Check("settings", False, f"{problem}. The last good ones are in force"))
    if deep:
        checks += [
            _database(database),
            _index(waiting if hybrid else 0),
            _embedding(embedder, hybrid),
            _model(health),
            _schedule(dreaming, view),
        ]
    return Status(
        agent=space.rows.agent,
        person=space.rows.person,
        database=str(space.home / FILE_NAME) if database.is_local else "PostgreSQL",
        workspace=str(view.workspace.root) if isinstance(view.workspace, Folder) else None,
        files=sum(is_file for is_file, _ in sources),
        conversations=sum(not is_file for is_file, _ in sources),
        passages=passages,
        waiting=waiting,
        search=f"hybrid ({embedder.name})" if hybrid else f"keywords only ({_why(embedder)})",
        mode=view.settings.recall.mode,
        model=health.model,
        dreaming=dreaming,
        checks=checks,
    )


def _why(embedder: Embedder) -> str:
    return embedder.problem or "the embedding model is still being fetched"


def _database(database: Database) -> Check:
    try:
        with database.read() as connection:
            test = "PRAGMA quick_check(1)" if database.is_local else "SELECT 'ok'"
            result = connection.exec_driver_sql(test).scalar_one()
    except StoreError as error:
        result = error
    if result == "ok":
        return Check("database", True, "sound")
    return Check("database", False, f"{result}. See `oneira backup list` for one to restore")


def _index(waiting: int) -> Check:
    if waiting:
        return Check(
            "index", False, f"{waiting:,} passages lack vectors. Run `oneira memory index`"
        )
    return Check("index", True, "up to date")


def _embedding(embedder: Embedder, works: bool) -> Check:
    if works or embedder.name == "none":
        return Check("embedding model", True, embedder.name)
    cure = (
        "Run `oneira memory index` once while online"
        if embedder.is_built_in
        else "Check the provider's baseUrl and apiKey"
    )
    return Check("embedding model", False, f"{_why(embedder)}. {cure}")


def _model(health: Health) -> Check:
    if health.problem:
        detail = f"{health.problem}. Check the model's name and models.providers"
    elif health.model:
        detail = f"{health.model} answered in {health.answered_ms:,.0f} ms"
    else:
        detail = "none; set agents.defaults.model.primary for summaries"
    if health.last_error:
        detail += f". A recall failed on {health.last_error_at:%Y-%m-%d %H:%M}: {health.last_error}"
    return Check("chat model", not health.problem, detail)


def _schedule(dreaming: DreamingStatus, view: View) -> Check:
    if dreaming.next_cycle is None:
        return Check("schedule", True, "Dreaming is off; `/dreaming core` turns it on")
    if dreaming.next_cycle < view.space.now():
        cure = "Keep `oneira gateway` running, or run `oneira memory promote --apply`"
        return Check("schedule", False, f"a cycle is overdue. {cure}")
    return Check("schedule", True, f"{dreaming.frequency} in {dreaming.timezone}")
