"""Store what the formats yield, in batches, under the same rules as a live conversation."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from oneira.errors import InputError, NotFoundError
from oneira.hosts.openclaw import claim_agents
from oneira.importers import openclaw, shapes
from oneira.importers.files import Progress, json_files
from oneira.importers.formats import Formats
from oneira.importers.notes import copy_notes
from oneira.importers.report import Report
from oneira.importers.shapes import Said, Sayings
from oneira.memory import Memory
from oneira.messages import clean
from oneira.store import transcripts
from oneira.store.database import digest

_BATCH_CHARS = 4_000_000
_MESSAGE_COST = 500  # in characters, so that a batch of short messages is bounded too


def import_path(
    memory: Memory,
    path: str | Path,
    *,
    one_agent: bool = False,
    progress: Progress = lambda done, total: None,
) -> Report:
    """Import a file, folder or zip. Safe to interrupt, and to run again.

    Coding transcripts and OpenClaw's go to their own agents, unless `one_agent` holds the import
    to that of `memory`. Nothing is indexed yet: `sync` does that, or the next call.
    """
    path, report = Path(path).expanduser(), Report()
    if not path.exists():
        raise NotFoundError(f"there is no file or folder {path}")
    agent = memory.space.rows.agent if one_agent else None
    intake = _Intake(memory, report)
    if openclaw.is_state_folder(path):
        state = openclaw.State(path, agent, report, progress)
        claim_agents(state.agents, memory.space.home)
        intake.take(state.sayings())
        for name, entries in state.ledgers().items():
            copy_notes(state.workspace(name), intake.memory_of(name), report)
            matched = intake.memory_of(name).dreams.take_in(entries) if entries else 0
            report.ledger_entries += matched
            report.leave_out("ledger entries that quote no note here", len(entries) - matched)
    else:
        formats = Formats(memory.space.home, agent, report)
        intake.take(formats.sayings(path, json_files(path, report, progress)))
    return report


class _Intake:
    def __init__(self, memory: Memory, report: Report) -> None:
        self._memory, self._report = memory, report
        self._agents = {memory.space.rows.agent: memory}
        self._grown: set[str] = set()
        self._refused: set[str] = set()
        self._held: dict[tuple[str, str], Counter[str]] = {}

    def memory_of(self, agent: str) -> Memory:
        if agent not in self._agents:
            self._agents[agent] = self._memory.sibling(agent, self._memory.space.rows.person)
        return self._agents[agent]

    def take(self, sayings: Sayings) -> None:
        for batch in _batches(sayings):
            for (agent, session), said in batch.items():
                try:
                    self._store(agent or self._memory.space.rows.agent, session, said)
                except InputError as error:
                    if session not in self._refused:
                        self._refused.add(session)
                        self._report.refuse(f"conversation {session[:100]!r}", error)

    def _store(self, agent: str, session: str, said: list[Said]) -> None:
        # Not `Memory.record`, which would load the whole index in order to embed as it goes.
        space, report = self.memory_of(agent).space, self._report
        view = space.view(session)
        if view.audience.chat.kind == "unknown":
            raise InputError(f"unknown session key: use a name with no colon, or one of {agent!r}")
        if view.is_incognito:
            return report.leave_out(shapes.INCOGNITO, len(said))
        if not view.audience.is_recorded:
            return report.leave_out("messages in groups that the settings do not cover", len(said))
        new = [one.message for one in said if not (one.maybe_live and self._holds(agent, one))]
        stored = transcripts.append(space.rows, session, view.dated(new))
        report.known += len(said) - stored
        if stored:
            self._grown.add(digest(agent, session))
            report.conversations = len(self._grown)
            report.messages += stored
            report.characters += sum(len(message.text) for message in new) * stored // len(new)
            report.agents[agent] = report.agents.get(agent, 0) + stored
        return None

    def _holds(self, agent: str, said: Said) -> bool:
        """Whether a host recorded it live, even if under another id."""
        key = agent, said.session
        if key not in self._held:
            rows = transcripts.of_session(self.memory_of(agent).space.rows, said.session)
            self._held[key] = Counter(digest(row.role, row.text) for row in rows)
        held = self._held[key]
        if held and held[mark := digest(said.message.role, clean(said.message.text))]:
            held[mark] -= 1
            return True
        return False


def _batches(sayings: Sayings) -> Iterator[dict[tuple[str | None, str], list[Said]]]:
    batch: dict[tuple[str | None, str], list[Said]] = defaultdict(list)
    size = 0
    for said in sayings:
        if said.message.text.strip():
            batch[said.agent, said.session].append(said)
            size += len(said.message.text) + _MESSAGE_COST
        if size > _BATCH_CHARS:
            yield batch
            batch, size = defaultdict(list), 0
    yield batch
