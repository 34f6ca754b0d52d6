"""What each Dreaming mode means, once the settings' overrides are laid over it."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache

from cronsim import CronSim

from oneira.config.schema import DreamingConfig, zone

# The schedule, then minScore, minRecallCount and minUniqueQueries.
MODES = {
    "core": ("0 3 * * *", 0.75, 3, 2),
    "rem": ("0 */6 * * *", 0.85, 4, 3),
    "deep": ("0 */12 * * *", 0.80, 3, 3),
}


@dataclass(frozen=True)
class Rules:
    mode: str
    frequency: str | None  # a cron schedule; `None` while Dreaming is off
    timezone: tzinfo
    min_score: float
    min_recall_count: int
    min_unique_queries: int
    limit: int | None
    require_approval: bool
    max_promoted_chars: int

    @classmethod
    def of(cls, config: DreamingConfig, local: tzinfo) -> Rules:
        mode = config.mode or ("core" if config.enabled else "off")
        frequency, score, recalls, queries = MODES.get(mode, MODES["core"])
        return cls(
            mode,
            None if mode == "off" else config.frequency or frequency,
            zone(config.timezone) if config.timezone else local,
            score if config.min_score is None else config.min_score,
            recalls if config.min_recall_count is None else config.min_recall_count,
            queries if config.min_unique_queries is None else config.min_unique_queries,
            config.limit,
            config.require_approval,
            config.max_promoted_chars,
        )

    def due_after(self, moment: float) -> datetime | None:
        """The first due time that is later than `moment`."""
        return _due_after(self.frequency, self.timezone, moment) if self.frequency else None

    def is_due(self, served: float, now: datetime) -> bool:
        due = self.due_after(served)
        return due is not None and due.timestamp() <= now.timestamp()


@lru_cache(maxsize=100_000)
def _due_after(frequency: str, timezone: tzinfo, moment: float) -> datetime | None:
    times = CronSim(frequency, datetime.fromtimestamp(moment, timezone))
    # In the hour that a clock change repeats, a later wall time can be an earlier moment.
    return next((due for due in times if due.timestamp() > moment), None)
