"""Gangkeeper as it runs in production: installed by helm, with two replicas behind a Service."""

import os
import signal
import time
from contextlib import ExitStack, contextmanager

from tests.cluster import Cluster, eventually
from tests.gangkeeper import metric
from tests.operations.tcp_proxy import TcpProxy
from webhook.model import keys
from webhook.model.kinds import LEASE, VOLCANO_GROUP, Ref
from webhook.sandbox.process import free_port
from webhook.sandbox.release import install_chart, wait_until_admitting
from webhook.sandbox.replica import Replica
from webhook.sandbox.volcano import open_queues

SHUTDOWN_DELAY = 3
ENDPOINTS_LAG = 0.5


class Site:
    """Does the work of the Deployment controller and of the Service's endpoints."""

    def __init__(self, plane, release, stack):
        self.plane = plane
        self.release = release
        self.cluster = stack.enter_context(Cluster(plane))
        self.service = stack.enter_context(TcpProxy(port=release.port))
        self.replicas = []
        self._stack = stack

    def start(self, count=1, **options):
        """Start replicas, and add each to the Service once it is ready."""
        flags = [f"--shutdown-delay={SHUTDOWN_DELAY}"]
        new = [Replica(self.release, free_port(), flags=flags, **options) for _ in range(count)]
        for replica in new:
            replica.start(wait=False)
            self._stack.callback(replica.kill)
        for replica in new:
            replica.process.wait_until(replica.ready, "become ready")
            self.replicas.append(replica)
            self.service.backends.append(replica.port)

    def terminate(self, *replicas):
        """Send SIGTERM. As in a cluster, the Service goes on sending requests to the replicas for a moment."""
        for replica in replicas:
            os.kill(replica.process.pid, signal.SIGTERM)
        time.sleep(ENDPOINTS_LAG)
        for replica in replicas:
            self._forget(replica)

    def kill(self, *replicas):
        """Kill replicas. They leave the Service first, so that only the calls in flight fail."""
        for replica in replicas:
            self._forget(replica)
            replica.kill()

    def roll(self, surge=1):
        """Replace every replica as a Deployment would: with none unavailable, and without waiting for each exit."""
        old = list(self.replicas)
        for first in range(0, len(old), surge):
            self.start(surge)
            self.terminate(*old[first : first + surge])
        eventually(lambda: all(replica.process.status is not None for replica in old))

    def wait_until_admitting(self):
        wait_until_admitting(self.release, self.replicas[0].process)

    def leader(self):
        def the_only_one():
            leaders = [replica for replica in self.replicas if metric(replica, "gangkeeper_leader")]
            return len(leaders) == 1 and leaders[0]

        return eventually(the_only_one, interval=0.3)

    def shorten_lease(self):
        """Make a dead leader's Lease expire after one second. The next leader writes the usual duration again."""
        self.cluster.patch(Ref(LEASE, self.release.name, self.release.namespace), {"spec": {"leaseDurationSeconds": 1}})

    def namespace(self, mode="enforce"):
        return self.cluster.namespace({keys.MODE: mode} if mode else {})

    def groups(self, namespace):
        """Each PodGroup's name, and the UID of its owner."""
        found = (group["metadata"] for group in self.cluster.list(VOLCANO_GROUP, namespace))
        return {each["name"]: each.get("ownerReferences", [{}])[0].get("uid") for each in found}

    def _forget(self, replica):
        self.replicas.remove(replica)
        self.service.backends.remove(replica.port)


@contextmanager
def deployed(plane, values=None, **replica_options):
    open_queues(plane)
    with ExitStack() as stack:
        site = Site(plane, install_chart(plane, values), stack)
        site.start(2, **replica_options)
        site.wait_until_admitting()
        yield site
