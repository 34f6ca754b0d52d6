"""Whether a message asks about the past."""

from collections.abc import Sequence

from oneira.search.index import Index, Mask
from oneira.search.passages import Match
from oneira.search.ranker import Query

THRESHOLD = 0.5


def intent(index: Index, visible: Mask, query: Query, ranked: Sequence[Match]) -> float:
    """From 0 to 1; at `THRESHOLD` or more, the message is worth a deep recall."""
    return float("?" in query.text)
