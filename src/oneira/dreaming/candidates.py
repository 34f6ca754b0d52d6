"""Whether a passage is promoted: one pure decision, for preview, explain and cycle alike."""

from dataclasses import dataclass
from datetime import datetime
from math import log
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from oneira.dreaming.modes import Rules
    from oneira.search.passages import Passage

State = Literal[
    "ready",  # the next cycle promotes it
    "waiting",  # for the person's approval
    "gathering",  # it misses a gate
    "unfit",  # it is no statement of the person's
    "duplicate",
    "promoted",
    "edited",
    "deleted",
    "rejected",
]

OPEN = ("ready", "waiting", "gathering")  # the states of one that may yet be promoted

HALF_LIFE_DAYS = 14


class Counts(NamedTuple):
    """What the ledger knows of a passage, as far as its score needs."""

    passage: str
    recalls: int = 0
    total_score: float = 0.0
    last_at: float = 0.0
    queries: str = ""  # hashes, between spaces

    @property
    def unique_queries(self) -> int:
        return len(self.queries.split())


class Signals(NamedTuple):
    frequency: float
    relevance: float
    diversity: float
    recency: float

    @classmethod
    def of(cls, counts: Counts, now: float) -> Signals:
        return cls(
            min(1.0, log(1 + counts.recalls) / log(6)),
            counts.total_score / max(1, counts.recalls),
            min(1.0, counts.unique_queries / 3),
            0.5 ** (max(0.0, now - counts.last_at) / 86400 / HALF_LIFE_DAYS),
        )

    @property
    def score(self) -> float:
        return 0.35 * (self.frequency + self.relevance) + 0.15 * (self.diversity + self.recency)


class Obstacle(NamedTuple):
    """What keeps a passage out of `MEMORY.md` however often it is recalled."""

    state: State
    reason: str


@dataclass(frozen=True, slots=True)
class Gate:
    name: str
    value: float
    threshold: float
    missing: float  # 0 once it is passed


@dataclass(frozen=True, slots=True)
class Candidate:
    """A recalled passage, as the entry that it would become. `reason` explains its `state`."""

    id: str
    text: str
    score: float
    frequency: float
    relevance: float
    diversity: float
    recency: float
    recalls: int
    unique_queries: int
    source: str
    at: datetime | None
    last_recalled: datetime | None
    gates: tuple[Gate, ...]
    state: State
    reason: str

    @property
    def passes(self) -> bool:
        return not any(gate.missing for gate in self.gates)


def decide(
    passage: Passage,
    text: str,
    counts: Counts,
    obstacle: Obstacle | None,
    rules: Rules,
    now: datetime,
) -> Candidate:
    signals = Signals.of(counts, now.timestamp())
    gates = tuple(
        Gate(name, value, threshold, max(0, round(threshold - value, 9)))
        for name, value, threshold in (
            ("minScore", signals.score, rules.min_score),
            ("minRecallCount", counts.recalls, rules.min_recall_count),
            ("minUniqueQueries", counts.unique_queries, rules.min_unique_queries),
        )
    )
    missed = [
        f"{gate.name} {gate.threshold:g} by {gate.missing:.2g}" for gate in gates if gate.missing
    ]
    state: State
    if obstacle:
        state, reason = obstacle
    elif missed:
        state, reason = "gathering", f"it misses {', '.join(missed)}"
    elif rules.require_approval:
        state, reason = "waiting", "it passes every gate, and waits for approval"
    else:
        state, reason = "ready", "it passes every gate"
    return Candidate(
        passage.id,
        text,
        signals.score,
        *signals,
        counts.recalls,
        counts.unique_queries,
        passage.source,
        passage.when(now.tzinfo),
        datetime.fromtimestamp(counts.last_at, now.tzinfo) if counts.recalls else None,
        gates,
        state,
        reason,
    )
