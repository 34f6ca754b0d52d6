"""What a recall returns."""

from dataclasses import dataclass, field
from typing import Literal

from oneira.search.passages import Hit

Status = Literal["skipped", "matched", "no-intent", "recalled", "none", "unavailable", "timeout"]


@dataclass(frozen=True, slots=True)
class Recall:
    status: Status
    reason: str
    context: str = ""  # hidden context for the model's next reply
    hits: list[Hit] = field(default_factory=list)  # the passages in `context`
    model_calls: int = 0
    elapsed_ms: float = 0.0
    path: str | None = None  # the targeting path that allowed it
    intent: float | None = None  # the gate's score
    model: str | None = None  # the one that deep recall chose
    notice: str = ""  # for the person to see, after `/verbose on` or `/trace on`
