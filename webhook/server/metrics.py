"""Prometheus metrics. Their names and labels are public, and a user cannot add series without end."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.usage import UsageMetrics

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)


class Metrics(Collector):
    def __init__(self, cache: WatchCache, expiry: Callable[[], float | None]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._cache, self._expiry = cache, expiry
        self.registry = registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        self.reviews = Counter(
            "gangkeeper_reviews", "Reviews answered.", ("hook", "kind", "operation", "result"), registry=registry
        )
        self.duration = Histogram(
            "gangkeeper_review_duration_seconds", "Time to answer.", ("hook",), buckets=_SECONDS, registry=registry
        )
        self.findings = Counter(
            "gangkeeper_findings",
            "Findings. An error in mode warn or audit is one that enforce would have refused.",
            ("code", "severity", "mode"),
            registry=registry,
        )
        self.controller_errors = Counter(
            "gangkeeper_controller_errors", "Failed attempts, each retried.", ("controller",), registry=registry
        )
        self.usage_registry = CollectorRegistry()  # For series that name a namespace or a queue, and need a token.
        self.usage = UsageMetrics(self.usage_registry)
        self.leader = Gauge("gangkeeper_leader", "1 on the replica that runs the controllers.", registry=registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        staleness = GaugeMetricFamily(
            "gangkeeper_view_staleness_seconds", "Time since a watch failed. 0 while it works.", labels=("resource",)
        )
        for resource, seconds in self._cache.staleness().items():
            staleness.add_metric((resource,), seconds)
        yield staleness
        malformed = GaugeMetricFamily(
            "gangkeeper_malformed_objects", "Stored objects that cannot be read, and are skipped.", labels=("resource",)
        )
        for resource, count in self._cache.skipped().items():
            malformed.add_metric((resource,), count)
        yield malformed
        if expiry := self._expiry():
            name = "gangkeeper_certificate_expiry_timestamp_seconds"
            yield GaugeMetricFamily(name, "When the serving certificate expires.", expiry)
