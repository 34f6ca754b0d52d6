"""What the control UI asks beyond the library's calls."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from itertools import islice

import numpy as np
from fastapi import APIRouter

from oneira.dreaming.modes import Rules
from oneira.gateway.access import Caller
from oneira.gateway.calls import Count, call
from oneira.memory import Memory
from oneira.search.passages import Hit, Match, Passage

router = APIRouter()


@dataclass(frozen=True)
class Overview:
    agent: str
    person: str | None
    spaces: list[dict[str, str | None]]  # each `agent` and `person` that the token opens
    model: str | None
    dreaming: bool
    # For the owner alone:
    settings_path: str | None = None
    problem: str | None = None
    unnamed_chats: int = 0
    backups: dict[str, bool | int] | None = None  # `daily` and `keep`


@call(router, "/v1/overview")
def overview(caller: Caller, agent: str | None = None, person: str | None = None) -> Overview:
    """The space that the request names, or else the first that the token opens."""
    spaces = caller.spaces()
    if (agent, person) == (None, None):
        agent, person = spaces[0]
    space = caller.open(agent, person).space
    settings, file = space.view().settings, space.settings_file
    shown = Overview(
        space.rows.agent,
        space.rows.person,
        [{"agent": agent, "person": person} for agent, person in spaces],
        settings.primary_model(space.rows.agent),
        Rules.of(settings.dreaming, space.zone).mode != "off",
    )
    if not caller.is_owner:
        return shown
    return replace(
        shown,
        settings_path=str(file.path),
        problem=file.problem,
        unnamed_chats=caller.home.metrics.unnamed_count,
        backups=settings.oneira.backups.model_dump(include={"daily", "keep"}),
    )


@call(router, "/v1/days")
def days(memory: Memory) -> dict[date, int]:
    """How many passages each day has, newest first."""
    with memory.space.view().reading() as (index, visible):
        rows = np.flatnonzero(visible & ~np.isnan(index.rows["at"]))
        at = index.rows["at"][rows]
        # Days begin on a quarter of an hour in every zone, so one passage speaks for its quarter.
        # A note's day is the same in every zone: it keeps its exact time, and so stands apart.
        quarters = np.where(at % 86400 == 43200, at, at // 900 * 900 + 1)
        _, firsts, sizes = np.unique(-quarters, return_index=True, return_counts=True)
        counts: Counter[date] = Counter()
        for row, size in zip(rows[firsts].tolist(), sizes.tolist(), strict=True):
            if day := _day(memory, index.passages[row]):
                counts[day] += size
    return dict(sorted(counts.items(), reverse=True))


@call(router, "/v1/passages")
def passages(memory: Memory, day: date | None = None, limit: Count = 50) -> list[Hit]:
    """The newest passages, or those of one day."""
    with memory.space.view().reading() as (index, visible):
        at = np.nan_to_num(index.rows["at"])
        if day:
            visible = visible & (abs(at - datetime.combine(day, time(12), UTC).timestamp()) < 1e5)
        rows = np.flatnonzero(visible)
        newest = (index.passages[row] for row in rows[np.argsort(at[rows], kind="stable")[::-1]])
        found = islice((p for p in newest if day in (None, _day(memory, p))), limit)
        return [Match(passage, 1).hit(memory.space.zone) for passage in found]


def _day(memory: Memory, passage: Passage) -> date | None:
    when = passage.when(memory.space.zone)
    return when.date() if when else None
