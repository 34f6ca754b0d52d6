"""Which model deep recall asks, and whether it is worth asking now."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oneira.config.providers import Endpoint, endpoint
from oneira.errors import ConfigError
from oneira.recall.expiring import Expiring
from oneira.redaction import REDACTED, redact
from oneira.space import View

if TYPE_CHECKING:
    from pydantic_ai.models import Model

NO_EXTRA = 'a model needs an extra: run `pip install ".[models]"` in a clone of oneira'

_timeouts: Expiring[int] = Expiring(1000)  # in a row, for each model


@dataclass(frozen=True)
class Choice:
    model: Model | Endpoint

    @property
    def name(self) -> str:
        if isinstance(self.model, Endpoint):
            return f"{self.model.provider}/{self.model.model}"
        return f"{self.model.system}/{self.model.model_name}"

    def is_resting(self, view: View) -> bool:
        """Whether the circuit breaker is open."""
        config = view.settings.recall
        count = _timeouts.get(self._key(view), view.now, config.circuit_breaker_cooldown_ms)
        return (count or 0) >= config.circuit_breaker_max_timeouts

    def count(self, view: View, *, timed_out: bool) -> None:
        key, now = self._key(view), view.space.now()
        _timeouts.put(key, now, (_timeouts.get(key, now) or 0) + 1 if timed_out else 0)

    def _key(self, view: View) -> Hashable:
        return view.space.home, self.name, self.model.base_url


def choose(view: View, own: Model | str | None, asking: Model | str | None) -> Choice | None:
    """The program's `own` model, `model`, the `asking` conversation's, the primary, the fallback.

    A model that was named for recall is never passed over. One that was named for replies is, if it
    cannot be reached from here: its host may sign in by means of its own.
    """
    config = view.settings.recall

    def resolved(model: Model | str) -> Choice:
        return Choice(endpoint(view.settings, model) if isinstance(model, str) else model)

    if named := own or config.model:
        return resolved(named)
    primary = view.settings.primary_model(view.space.rows.agent)
    for model in filter(None, [asking, primary]):
        with suppress(ConfigError):
            return resolved(model)
    last = config.model_fallback or primary
    return resolved(last) if last else None


def explained(error: BaseException, choice: Choice | None) -> str:
    """One line for the log, with no key in it: providers quote the one that they refuse."""
    text = str(error) if isinstance(error, ConfigError) else f"{type(error).__name__}: {error}"
    if choice and isinstance(choice.model, Endpoint) and len(choice.model.key) > 3:
        text = text.replace(choice.model.key, REDACTED)
    text = " ".join(redact(text[:10_000]).split())[:400]
    return f"{choice.name}: {text}" if choice else text
