"""What the ranker is asked."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from oneira.search.embedder import Vectors
from oneira.search.periods import Period, period
from oneira.search.terms import terms


@dataclass(frozen=True, eq=False)
class Query:
    text: str
    now: datetime
    vector: Vectors | None = None
    built_in: bool = False  # whether `vector` is the built-in model's
    # The last turns of the conversation, which give a follow-up its subject.
    earlier: str = ""
    earlier_vector: Vectors | None = None
    whole: str = ""  # the message uncut, for trigger phrases

    @cached_property
    def words(self) -> list[str]:
        return terms(self.text)

    @cached_property
    def period(self) -> Period | None:
        return period(self.text, self.now)
