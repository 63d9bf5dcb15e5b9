"""The metrics for broken gangs, requeues and time limits. Only the leader has any to report."""

from prometheus_client import CollectorRegistry, Counter, Gauge

from webhook.model.kinds import Ref


class LifetimeMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self.broken: set[Ref] = set()
        self.rows: dict[Ref, int] = {}  # For each unfinished workload that has any, its requeues in a row.
        self.requeues = Counter("gangkeeper_requeues", "Requeues that have begun.", registry=registry)
        self.stops = Counter("gangkeeper_time_limit_stops", "Jobs stopped at their time limit.", registry=registry)
        broken = Gauge("gangkeeper_broken_gangs", "Workloads that have a broken gang now.", registry=registry)
        broken.set_function(lambda: len(self.broken))
        row = Gauge("gangkeeper_most_requeues_in_a_row", "The longest row of any unfinished job.", registry=registry)
        row.set_function(lambda: max(self.rows.values(), default=0))

    def forget(self, key: Ref) -> None:
        self.broken.discard(key)
        self.rows.pop(key, None)

    def clear(self) -> None:
        self.broken.clear()
        self.rows.clear()
