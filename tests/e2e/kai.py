"""KAI's scheduler, binder and pod-grouper, with the queues and classes that its chart creates.

Its admission webhook is left out, because it has no flag to keep its listener on the loopback address.
"""

from tests.cluster import Cluster
from tests.e2e.programs import LOOPBACK, OFF
from tests.e2e.upstream import Project
from tests.kai import kai_queue
from tests.manifests import priority_class
from webhook.sandbox.process import free_port
from webhook.workloads.kinds import kai as kai_podgroup

NAME = "kai-scheduler"
_CLASSES = {"train": 50, "build-preemptible": 75, "build": 100, "inference": 125}
_NO_QUOTA = {resource: {"quota": 0, "overQuotaWeight": 1} for resource in ("gpu", "cpu", "memory")}


def start_kai(programs):
    with Cluster(programs.plane) as cluster:
        cluster.create(kai_queue("default-parent-queue", **_NO_QUOTA))
        cluster.create(kai_queue("default-queue", "default-parent-queue", **_NO_QUOTA))
        for name, value in _CLASSES.items():
            cluster.create(priority_class(name, value))
    for program in ("kai-binder", "kai-podgrouper"):
        programs.start(program, f"--metrics-bind-address={OFF}", f"--health-probe-bind-address={OFF}")
    start_kai_scheduler(programs)


def start_kai_scheduler(programs, *flags):
    """Starts or restarts the scheduler. Its plugin server always listens on the loopback address."""
    programs.stop(NAME)
    port = free_port()
    programs.start(NAME, f"--listen-address={LOOPBACK}:{port}", "--plugin-server-port=0", *flags, port=port)


KAI = Project(
    programs=(NAME, "kai-binder", "kai-podgrouper"),
    crds=("kai/deployments/kai-scheduler/crds",),
    start=start_kai,
    groups=(kai_podgroup.KIND,),
)
