"""These files share one real cluster. Each problem is set up on it, found, and undone.

They run in the order of their names: test_command.py starts before the install, and test_release.py breaks the release
for good. The `__init__.py` here makes pytest stop the cluster after the last of them.
"""

import pytest

from tests.cluster import Cluster, eventually
from tests.doctor.site import (
    Site,
    ours,
)
from tests.gangkeeper import installed
from tests.manifests import (
    manifest,
)
from webhook.doctor import examine
from webhook.model import kinds
from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane
from webhook.workloads.kinds import leaderworkerset


@pytest.fixture(scope="package")
def empty(tmp_path_factory):
    """A cluster with Volcano's, Kueue's and Trainer's kinds, but not coscheduling's or JobSet's."""
    served = (*crds.VOLCANO, *crds.KUEUE, *crds.TRAINER, leaderworkerset.KIND)
    with ControlPlane(tmp_path_factory.mktemp("doctor"), crds=served) as plane, Cluster(plane) as cluster:
        for name in ("volcano-system", "kueue-system"):
            cluster.create(manifest(kinds.NAMESPACE, name))
        yield Site(plane, cluster)


@pytest.fixture(scope="package")
def site(empty):
    with installed(empty.plane, {"exemptNamespaces": ["infra"]}) as running:
        empty.replica = running.replica
        eventually(lambda: empty.cluster.find(ours(kinds.LEASE)))
        yield empty


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(examine, "SECONDS_BETWEEN_LOOKS", 0)
