"""Webhook calls for the pods of a 1,000-pod Job."""

from collections.abc import Iterator

from benchmarks import manifests
from benchmarks.cluster import new_cluster
from benchmarks.figures import Figure, InvalidMeasurement, Row, at_most
from benchmarks.manifests import GOVERNED
from webhook.model import kinds

_PODS = 1000


def measure(quick: bool) -> Iterator[Row]:
    with new_cluster() as cluster:

        def calls() -> int:
            return int(cluster.metric("gangkeeper_reviews_total", kind="Pod"))

        cluster.submit(manifests.job("large", GOVERNED, _PODS))
        cluster.wait_until(lambda: cluster.api.count(kinds.POD, GOVERNED) >= _PODS, "see the Job's pods made")
        counted = calls()
        cluster.api.create(manifests.pod("bare", GOVERNED), dry_run=True)
        if calls() == counted:
            raise InvalidMeasurement(
                "a bare Pod was not counted as a call, so the metric would miss the Job's pods too"
            )
    yield Row(f"Webhook calls for the pods of a {_PODS:,}-pod Job", Figure([counted]), at_most(0))
