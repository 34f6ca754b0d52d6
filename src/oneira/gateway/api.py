"""The library's calls, under the same names."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Response

from oneira.backups import Snapshot
from oneira.dreaming import dreams
from oneira.dreaming.candidates import Candidate
from oneira.dreaming.history import Cycle
from oneira.forgetting import Forgotten
from oneira.gateway.access import Caller
from oneira.gateway.calls import Count, call
from oneira.memory import Memory
from oneira.messages import Message, Origin
from oneira.recall.log import KEPT, Entry
from oneira.recall.outcome import Recall
from oneira.search.passages import Hit
from oneira.status import Status

router = APIRouter()

# Conversations


@call(router, "/v1/recall")
def recall(
    memory: Memory,
    caller: Caller,
    text: str,
    session: str,
    origin: Origin = "user",
    history: Sequence[Message] = (),
    turn: str | None = None,
    model: str | None = None,
) -> Recall:
    """Active Memory for one incoming message. `history` is what the model already sees."""
    found = memory.recall(text, session, origin=origin, history=history, turn=turn, model=model)
    return caller.home.metrics.recalled(found)


@call(router, "/v1/record")
def record(
    memory: Memory, session: str, messages: list[Message], origin: Origin = "user"
) -> dict[str, int]:
    """Store messages, durably. `stored` counts the new ones."""
    return {"stored": memory.record(session, messages, origin=origin)}


@call(router, "/v1/search")
def search(
    memory: Memory,
    query: str,
    session: str | None = None,
    limit: Count = 10,
    track: bool = True,
    turn: str | None = None,
) -> list[Hit]:
    """Notes and conversations, best first: what `session` may read, or else the whole space."""
    return memory.search(query, session=session, limit=limit, track=track, turn=turn)


@call(router, "/v1/get")
def get(
    memory: Memory,
    ref: str,
    session: str | None = None,
    start: Count | None = None,
    count: Count | None = None,
) -> list[Hit]:
    """A hit with `count` neighbours each side; or `count` lines of a note, from `start`."""
    return memory.get(ref, session=session, start=start, count=count)


@call(router, "/v1/command")
def command(memory: Memory, text: str, session: str) -> dict[str, str | None]:
    """The `reply` to a chat command; null when `text` is not one."""
    return {"reply": memory.command(text, session)}


@call(router, "/v1/conversations")
def conversations(memory: Memory, limit: Count | None = None) -> list[dict[str, Any]]:
    """Newest first: each one's `session`, count of `messages`, last `at` and `opening`."""
    return memory.conversations()[:limit]


@call(router, "/v1/transcript")
def transcript(memory: Memory, session: str) -> list[Message]:
    """A conversation as it is stored."""
    return memory.transcript(session)


@call(router, "/v1/recalls")
def recalls(memory: Memory, limit: Count = 50, session: str | None = None) -> list[Entry]:
    """The recent recalls, or those of one conversation, newest first."""
    return [entry for entry in memory.recalls(KEPT) if session in (None, entry.session)][:limit]


# The workspace


@call(router, "/v1/note")
def note(memory: Memory, text: str) -> dict[str, str]:
    """Append to today's note. `name` is that file's."""
    return {"name": memory.note(text)}


@call(router, "/v1/remember")
def remember(memory: Memory, text: str, triggers: Sequence[str] = ()) -> dict[str, str]:
    """Append to `MEMORY.md`. A message that holds one of the `triggers` always gets it."""
    return {"name": memory.remember(text, triggers=triggers)}


@call(router, "/v1/files")
def files(memory: Memory) -> list[str]:
    """The names of the files that memory is drawn from."""
    return memory.files()


@call(router, "/v1/read")
def read(memory: Memory, name: str) -> dict[str, str]:
    """The `text` of a workspace file."""
    return {"name": name, "text": memory.read(name)}


@call(router, "/v1/write")
def write(memory: Memory, name: str, text: str, replacing: str | None = None) -> dict[str, str]:
    """Replace a workspace file; with `replacing`, only if that is still its text."""
    memory.write(name, text, replacing=replacing)
    return {"name": name}


@call(router, "/v1/sync")
def sync(memory: Memory) -> dict[str, bool]:
    """Answer once every note and message is fully indexed."""
    memory.sync()
    return {"synced": True}


@call(router, "/v1/status")
def status(memory: Memory, caller: Caller, deep: bool = False) -> Status:
    """What memory holds, and what is wrong with it. `deep` also calls the models.

    A person's token gets the counts alone, since the rest shows the home and its settings.
    """
    if caller.is_owner:
        return memory.status(deep=deep)
    found = memory.status()
    return replace(
        found, database="", workspace=None, search=found.search.split(" (")[0], checks=[]
    )


# Dreaming


@call(router, "/v1/promote")
def promote(
    memory: Memory, apply: bool = False, limit: Count | None = None, include_promoted: bool = False
) -> list[Candidate]:
    """Preview or `apply` one Dreaming cycle: the candidates that pass every gate, best first."""
    return memory.promote(apply=apply, limit=limit, include_promoted=include_promoted)


@call(router, "/v1/dream")
def dream(memory: Memory) -> Cycle | None:
    """Run the cycle that is due, if any."""
    return memory.dream()


@call(router, "/v1/dreams/status")
def dreams_status(memory: Memory) -> dreams.Status:
    """The mode, its gates, the counts and the next cycle."""
    return memory.dreams.status()


@call(router, "/v1/dreams/candidates")
def candidates(memory: Memory, limit: Count = 50) -> list[Candidate]:
    """The best that may yet be promoted, whether or not they pass the gates."""
    return memory.dreams.candidates(limit)


@call(router, "/v1/dreams/explain")
def explain(memory: Memory, query: str) -> list[Candidate]:
    """Where the passages stand that `query` finds."""
    return memory.dreams.explain(query)


@call(router, "/v1/dreams/approve")
def approve(memory: Memory, id: str) -> Cycle:
    """Promote a passage now, whatever the gates say."""
    return memory.dreams.approve(id)


@call(router, "/v1/dreams/reject")
def reject(memory: Memory, id: str) -> Candidate:
    """Never promote a passage."""
    return memory.dreams.reject(id)


@call(router, "/v1/dreams/undo")
def undo(memory: Memory, id: str | None = None) -> Cycle:
    """Undo a cycle; by default, the last that changed anything."""
    return memory.dreams.undo(id)


@call(router, "/v1/dreams/cycles")
def cycles(memory: Memory, limit: Count = 50) -> list[Cycle]:
    """Past cycles, newest first."""
    return memory.dreams.cycles()[:limit]


# Forgetting


@call(router, "/v1/forget")
def forget(memory: Memory, id: str) -> Forgotten:
    """Remove the message or note item behind a hit, and every trace of it."""
    return memory.forget(id)


@call(router, "/v1/forget_conversation")
def forget_conversation(memory: Memory, session: str) -> Forgotten:
    """Remove a conversation, and every trace of it."""
    return memory.forget_conversation(session)


@call(router, "/v1/erase")
def erase(memory: Memory) -> Forgotten:
    """Remove the whole space."""
    return memory.erase()


@call(router, "/v1/export", answers="application/zip")
def export(memory: Memory) -> Response:
    """The whole space, as a zip archive."""
    with tempfile.TemporaryDirectory(prefix="oneira-export-") as folder:
        archive = memory.export(Path(folder, "export.zip")).read_bytes()
    named = {"Content-Disposition": 'attachment; filename="oneira-export.zip"'}
    return Response(archive, headers=named, media_type="application/zip")


# Backups: the owner's are of the whole home, and a person's of their space alone


@call(router, "/v1/backups/create")
def create_backup(memory: Memory, caller: Caller) -> Snapshot:
    """Take a snapshot."""
    if memory.space.rows.person is None:
        caller.require_owner("the whole home's snapshots")
    return memory.backups.create()


@call(router, "/v1/backups/list")
def list_backups(memory: Memory, caller: Caller) -> list[Snapshot]:
    """The snapshots, newest first. A person's token is shown none of the whole home's."""
    return [s for s in memory.backups.list() if caller.is_owner or s.scope == "space"]


@call(router, "/v1/backups/restore")
def restore_backup(memory: Memory, caller: Caller, id: str) -> Snapshot:
    """Go back to a snapshot. The answer is the snapshot of the state before, to undo with."""
    return memory.backups.restore(_reachable(memory, caller, id))


@call(router, "/v1/backups/delete")
def delete_backup(memory: Memory, caller: Caller, id: str) -> dict[str, str]:
    """Delete a snapshot for good, as when it still holds what was forgotten."""
    memory.backups.delete(_reachable(memory, caller, id))
    return {"deleted": id}


def _reachable(memory: Memory, caller: Caller, id: str) -> str:
    if not any(snapshot.id == id for snapshot in list_backups(memory, caller)):
        caller.require_owner("any other snapshot")
    return id
