"""The ledger in OpenClaw's shape: written to be looked at, and read when OpenClaw wrote it."""

import json
import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

from pydantic import AwareDatetime, Field, ValidationError

from oneira.config.schema import Block
from oneira.dreaming import ledger
from oneira.dreaming.entries import wrong_source
from oneira.errors import InputError
from oneira.messages import clean
from oneira.search.passages import Passage
from oneira.search.terms import terms
from oneira.space import View
from oneira.store.tables import promotions
from oneira.store.workspace import LEDGER

log = logging.getLogger("oneira")

MAX_ENTRIES = 2000  # the most recently recalled; the database has them all
_OURS = b'"writer": "oneira"'
_json = json.JSONEncoder(ensure_ascii=False).encode  # with `indent`, it is several times slower


class _Entry(Block):
    path: str
    snippet: str
    recall_count: int = Field(ge=0, lt=10**9)
    total_score: float = Field(ge=0, allow_inf_nan=False)
    max_score: float = Field(0, allow_inf_nan=False)
    first_recalled_at: AwareDatetime | None = None
    last_recalled_at: AwareDatetime
    query_hashes: list[str] = Field(default_factory=list)
    recall_days: list[str] = Field(default_factory=list)
    promoted_at: AwareDatetime | None = None

    def tally(self, passage: str) -> ledger.Tally:
        return ledger.Tally(
            passage,
            (self.first_recalled_at or self.last_recalled_at).timestamp(),
            self.last_recalled_at.timestamp(),
            self.recall_count,
            min(self.total_score, self.recall_count),
            self.max_score,
            [clean(query) for query in self.query_hashes],
            [clean(day) for day in self.recall_days],
        )


def write(view: View) -> None:
    """One entry a line. A file that is not ours yet is left as it is."""
    if not _is_foreign(view.workspace.read(LEDGER)):
        _write(view)


def adopt(view: View) -> None:
    """Take in a file that OpenClaw wrote, and make it ours."""
    data = view.workspace.read(LEDGER)
    if data and _is_foreign(data):
        try:
            take_in(view, json.loads(data).get("entries", {}))
        except (ValueError, AttributeError, RecursionError) as error:
            return _warn_once(f"{LEDGER} cannot be taken in, and is left as it is: {error}")
        _write(view)
    return None


def take_in(view: View, entries: Mapping[str, Any] | Iterable[Any]) -> int:
    """Add OpenClaw's counts to the passages that they quote, and count the entries that do."""
    if not isinstance(entries, Iterable):
        raise InputError("a ledger's entries must be an object or a list")
    matched: list[tuple[_Entry, list[str]]] = []
    with view.reading() as (index, _):

        @cache
        def note(name: str) -> dict[str, str]:
            passages = (index.passages[row] for row in index.rows_of((True, name)))
            policy = view.audience.policy
            return {p.id: _spaced(p.text) for p in passages if not wrong_source(p, policy)}

        for raw in entries.values() if isinstance(entries, Mapping) else entries:
            try:
                entry = _Entry.model_validate(raw)
            except ValidationError as error:
                fault = error.errors()[0]
                _warn_once(f"a ledger entry is left out: {fault['loc']}: {fault['msg']}")
                continue
            quoted = _quoted(entry.snippet, note(entry.path.replace("\\", "/").removeprefix("./")))
            if quoted and (entry.recall_count or entry.promoted_at):
                matched.append((entry, quoted))
    if matched:
        _store(view, [(entry, passage) for entry, quoted in matched for passage in quoted])
    return len(matched)


def _is_foreign(data: bytes | None) -> bool:
    return bool(data and _OURS not in data[:100])


def _write(view: View) -> None:
    rows = view.space.rows
    promoted = {row.passage: row.at for row in rows.select(promotions) if row.state == "promoted"}
    tallies = ledger.newest(rows, MAX_ENTRIES)
    with view.reading() as (index, _):
        known = [(passage, tally) for tally in tallies if (passage := index.get(tally.passage))]
    shown = (_shown(passage, tally, promoted.get(passage.id)) for passage, tally in known)
    lines = ",\n".join(f"  {_json(entry['key'])}: {_json(entry)}" for entry in shown)
    head = f'"version": 1, {_OURS.decode()}, "updatedAt": "{_iso(view.now.timestamp())}"'
    data = f'{{{head}, "entries": {{\n{lines}\n}}}}\n'.encode()
    view.workspace.edit(LEDGER, lambda old: data if old or known else None)


def _store(view: View, found: list[tuple[_Entry, str]]) -> None:
    rows = view.space.rows
    with rows.change(0) as (connection, _):
        tallies = ledger.load(rows, connection, [passage for _, passage in found])
        for entry, passage in found:
            new, old = entry.tally(passage), tallies.get(passage)
            # The same recalls come twice from a second import, or from overlapping snippets.
            if old and old.first_at != new.first_at and set(old.queries).isdisjoint(new.queries):
                old.add(new)
            elif not old or new.recalls > old.recalls:
                tallies[passage] = new
            if entry.promoted_at:
                row = {"space": rows.space, "passage": passage, "state": "promoted"}
                insert = rows.database.insert(promotions).on_conflict_do_nothing()
                connection.execute(insert, row | {"at": entry.promoted_at.timestamp()})
        ledger.save(rows, connection, tallies.values())
        ledger.mark_recalled(rows, connection, view.now.timestamp())


def _quoted(snippet: str, note: dict[str, str]) -> list[str]:
    """By text, since lines move. A snippet may be several items, or the start of one."""
    snippet = _spaced(clean(snippet))
    inside = [passage for passage, text in note.items() if text in snippet]
    return inside or [passage for passage, text in note.items() if snippet in text][:1]


def _spaced(text: str) -> str:
    return f" {' '.join(terms(text))} "


def _shown(passage: Passage, tally: ledger.Tally, promoted_at: float | None) -> dict[str, Any]:
    first, last = (0, 0) if passage.role else (passage.unit + 1, passage.end)
    return {
        "key": f"memory:{passage.source}:{first}:{last}:{passage.id}",
        "path": passage.source,
        "startLine": first,
        "endLine": last,
        "source": "memory",
        "snippet": passage.text,
        "recallCount": tally.recalls,
        "totalScore": tally.total_score,
        "maxScore": tally.max_score,
        "firstRecalledAt": _iso(tally.first_at),
        "lastRecalledAt": _iso(tally.last_at),
        "queryHashes": tally.queries,
        "recallDays": tally.days,
        "conceptTags": [],
    } | ({} if promoted_at is None else {"promotedAt": _iso(promoted_at)})


@lru_cache(maxsize=2 * MAX_ENTRIES)
def _iso(moment: float) -> str:
    stamp = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return stamp.replace("+00:00", "Z")


@lru_cache(maxsize=64)
def _warn_once(message: str) -> None:
    log.warning("%s", message)
