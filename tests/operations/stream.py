"""Submits a steady stream of Jobs while a test disturbs the webhook."""

import threading

import httpx

from tests.cluster import Cluster, Refused, eventually
from tests.operations.workloads import group_of, job

_MOST_JOBS = 1500
_PAUSE = 0.1


class Stream:
    """Creates Jobs in an enforcing namespace for the length of a `with` block, and records the result of each.

    A connection that stays open would hide a wrong certificate. With `reconnect`, each Job needs a new TLS handshake.
    """

    def __init__(self, site, *, reconnect=False, suspend=True, pause=_PAUSE):
        self.namespace = site.namespace()
        self.created = []
        self.failures = []
        self._site, self._reconnect, self._suspend, self._pause = site, reconnect, suspend, pause
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.wait_for(3)
        return self

    def __exit__(self, failure, *exception):
        try:
            if not failure:
                self.wait_for(3)
        finally:
            self._done.set()
            self._thread.join()

    def wait_for(self, more):
        goal = len(self.created) + more

        def reached():
            assert len(self.created) >= goal, self.failures[-3:]
            return True

        eventually(reached)

    def _run(self):
        with Cluster(self._site.plane) as cluster:
            for _ in range(_MOST_JOBS):
                if self._reconnect:
                    self._site.service.hang_up()
                try:
                    created = cluster.create(job(self.namespace, suspend=self._suspend))
                except (Refused, httpx.TransportError) as failure:
                    self.failures.append(str(failure))
                else:
                    if group_of(created):
                        self.created.append(created)
                    else:
                        self.failures.append(f"{created['metadata']['name']} was stored with no gang")
                if self._done.wait(self._pause):
                    return
