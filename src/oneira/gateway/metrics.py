"""What this process has served. Labels come from fixed sets, never from a request."""

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from oneira.recall.outcome import Recall

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._requests = self._counter("requests", "HTTP requests.", "route", "status")
        self._request_time = self._histogram("request", "Time to answer in full.", "route")
        self._recalls = self._counter("recalls", "Recalls, by outcome.", "status")
        self._recall_time = self._histogram("recall", "Time that recall held up a reply.")
        self._model_calls = self._counter("recall_model_calls", "Model calls made by recall.")
        self.unnamed = self._counter("unnamed_chats", "Chat requests that named no conversation.")
        self.failures = self._counter("memory_failures", "Failures that a chat went on without.")

    def requested(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._request_time.labels(route).observe(seconds)

    def recalled(self, recall: Recall) -> Recall:
        self._recalls.labels(recall.status).inc()
        self._recall_time.observe(recall.elapsed_ms / 1000)
        self._model_calls.inc(recall.model_calls)
        return recall

    @property
    def unnamed_count(self) -> int:
        return int(self.registry.get_sample_value("oneira_unnamed_chats_total") or 0)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"oneira_{name}", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        name = f"oneira_{name}_seconds"
        return Histogram(name, meaning, labels, registry=self.registry, buckets=_SECONDS)
