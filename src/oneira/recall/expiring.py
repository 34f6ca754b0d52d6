"""What the whole process remembers for a while: recent results, and models that keep timing out."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from datetime import datetime


class Expiring[Value]:
    """A bounded table whose values age by the space's clock or the real one, if that is faster."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Hashable, tuple[Value, float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, now: datetime, max_age_ms: float = float("inf")) -> Value | None:
        if (entry := self._entries.get(key)) is None:
            return None
        value, at, tick = entry
        age = max(abs(now.timestamp() - at), time.monotonic() - tick)
        return value if age * 1000 < max_age_ms else None

    def put(self, key: Hashable, now: datetime, value: Value) -> None:
        with self._lock:
            self._entries[key] = value, now.timestamp(), time.monotonic()
            self._entries.move_to_end(key)
            if len(self._entries) > self._size:
                self._entries.popitem(last=False)
