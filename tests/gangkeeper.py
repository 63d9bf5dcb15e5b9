"""A control plane with the chart installed and one replica running."""

import json
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster import Cluster
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.release import Release, install_chart, wait_until_admitting
from webhook.sandbox.replica import Replica
from webhook.sandbox.volcano import open_queues


@dataclass(frozen=True)
class Gangkeeper:
    plane: ControlPlane
    cluster: Cluster
    release: Release
    replica: Replica

    def metric(self, name, /, **labels):
        return metric(self.replica, name, **labels)

    def usage(self, name, /, **labels):
        """Like `metric`, for the metrics that need a token."""
        return add_samples(scrape(self.replica, self.plane.token), name, labels)

    def log(self):
        return log(self.replica)


@contextmanager
def installed(plane, values=None, **replica_options):
    open_queues(plane)
    release = install_chart(plane, values)
    with Replica(release, **replica_options) as replica, Cluster(plane) as cluster:
        wait_until_admitting(release, replica.process)
        yield Gangkeeper(plane, cluster, release, replica)


def metric(replica, name, /, **labels):
    """The sum of the samples of that name that have those labels."""
    page = replica.get("/metrics")
    assert page is not None, "the replica does not answer"
    return add_samples(page, name, labels)


def scrape(replica, token):
    url, headers = f"https://127.0.0.1:{replica.port}/metrics", {"Authorization": f"Bearer {token}"}
    return httpx.get(url, headers=headers, verify=False, trust_env=False, timeout=60).raise_for_status().text


def add_samples(page, name, labels):
    return sum(
        sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


def log(replica):
    """Return the replica's log so far, with each complete line parsed as JSON."""
    return [json.loads(line) for line in replica.log.read_text().split("\n")[:-1]]
