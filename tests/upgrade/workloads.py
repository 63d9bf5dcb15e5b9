"""The workloads that are taken through an upgrade and a rollback. To add one, add an entry to `WORKLOADS`."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests import manifests as build
from tests.cluster import eventually
from tests.kai import kai_group, kai_queue
from tests.manifests import role, template, tpu7x
from tests.operator_manifests import pod_of, pytorch_job, ray_cluster, worker_group
from tests.waiting import groups_in
from webhook.model import keys, kinds
from webhook.model.tree import put


@dataclass(frozen=True)
class Workload:
    files: list[dict]  # What the person applies.
    groups: int = 1  # How many PodGroups it has at its start.
    scheduler: str = "volcano"
    children: Callable[[dict], list[dict]] = lambda stored: []  # What its controller makes from the first file.
    namespace_labels: dict[str, str] = field(default_factory=dict)
    # Today's defaults treat this file differently, so only the last release starts it. It must keep what it got then.
    has_new_defaults: bool = False


def _jobset_of(trainjob):
    return [build.owned_by(build.jobset(build.role("node", 2)), trainjob)]


def _jobs_of(*roles):
    return lambda jobset: [build.child_job(jobset, name) for name in roles]


def _pods_of(*roles):
    return lambda stored: [pod_of(stored, name) for name in roles]


_POD = template(automountServiceAccountToken=False)  # The token's volume has a random name.
_ON_EXIT = {"action": "FailJob", "onExitCodes": {"containerName": "main", "operator": "In", "values": [42]}}
_RETRY_WHEN_STOPPED = {"action": "Ignore", "onExitCodes": {"operator": "In", "values": [137, 143]}}
_AFTER_DATA = {"data": "Complete"}
_EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
_SINGLE_HOST = tpu7x(topology="2x2x1")
_TORCHRUN = put(_POD, ("spec", "containers", 0, "command"), ["torchrun", "--nnodes=4", "train.py"])
_CPU_POD = template(build.container({"cpu": "1"}), automountServiceAccountToken=False)
_FIXED_GROUP = worker_group("gpu", 2, _POD, minReplicas=2, maxReplicas=2)
_OPTIONAL_GROUP = worker_group("cpu", 2, _CPU_POD, minReplicas=0, maxReplicas=4)

CLUSTER_OBJECTS = [build.runtime(), build.hived_config(nodes=8), build.priority_class("training"), kai_queue()]
WORKLOADS = {
    "job": Workload([build.job()]),
    "split-tpu-job": Workload(
        [build.job(pod=tpu7x({"cpu": "8"}, {"memory": "1Gi"}), podFailurePolicy={"rules": [_ON_EXIT]})]
    ),
    "jobset": Workload(
        [build.jobset(role("leader", 1), role("workers", pod=tpu7x()))], children=_jobs_of("leader", "workers")
    ),
    "jobset-with-stages": Workload(
        [build.jobset(role("data", 1), role("leader", 1, after=_AFTER_DATA), role("workers", after=_AFTER_DATA))],
        children=_jobs_of("data"),
    ),
    "jobset-with-exclusive-placement": Workload(
        [build.jobset(role("leader", 1), role("workers", replicas=2), annotations=_EXCLUSIVE)]
    ),
    "trainjob": Workload([build.trainjob(numNodes=2)], children=_jobset_of),
    "pod-group": Workload([build.group_pod(2, _POD, name=name) for name in ("first", "second")]),
    "coscheduling-job": Workload([build.job()], scheduler="coscheduling"),
    "hived-job": Workload([build.job()], groups=0, scheduler="hived"),
    "volcano-job": Workload([build.volcano_job(queue="default")], groups=0),
    "job-with-more-changes": Workload(
        [build.job(pod=template(priority=0))], namespace_labels={keys.PRIORITY_CLASS: "training"}
    ),
    "pytorchjob": Workload([pytorch_job(pod=_POD)], children=_pods_of("master")),
    "jobset-with-compressed-roles": Workload(
        [build.jobset(*(role(f"{'w' * 40}-{number}", 1) for number in range(350)))]
    ),
    "kai-job": Workload([build.job()], scheduler="kai"),
    "kai-jobset": Workload([build.jobset(role("leader", 1), role("workers"))], scheduler="kai"),
    "split-jobset-with-failure-rules": Workload(
        [build.jobset(role("workers", pod=tpu7x(), podFailurePolicy={"rules": [_ON_EXIT]}))],
        children=_jobs_of("workers"),
    ),
    "sweep": Workload([build.job(4, completions=20)], has_new_defaults=True),
    "jobset-with-a-sweep": Workload(
        [build.jobset(role("leader", 1), role("sweep", 4, completions=20))],
        children=_jobs_of("leader", "sweep"),
        has_new_defaults=True,
    ),
    "elastic-pytorchjob": Workload(
        [pytorch_job(3, _TORCHRUN, elasticPolicy={"minReplicas": 1, "maxReplicas": 4})],
        children=_pods_of("master"),
        has_new_defaults=True,
    ),
    "autoscaling-raycluster": Workload(
        [ray_cluster(_FIXED_GROUP, _OPTIONAL_GROUP, pod=_CPU_POD, enableInTreeAutoscaling=True)],
        children=_pods_of("head"),
        has_new_defaults=True,
    ),
    "single-host-tpu-job": Workload([build.job(1, _SINGLE_HOST)], has_new_defaults=True),
    "single-host-tpu-jobset": Workload(
        [build.jobset(role("workers", 1, _SINGLE_HOST))], children=_jobs_of("workers"), has_new_defaults=True
    ),
    "split-tpu-job-with-retries": Workload(
        [build.job(pod=tpu7x(), podFailurePolicy={"rules": [_ON_EXIT, _RETRY_WHEN_STOPPED]})], has_new_defaults=True
    ),
    "split-tpu-job-that-restarts": Workload(
        [build.job(pod=put(tpu7x(), ("spec", "restartPolicy"), "OnFailure"), backoffLimit=3)], has_new_defaults=True
    ),
}
QUEUE = "research"


@dataclass(frozen=True)
class Started:
    """A workload in a namespace of its own."""

    workload: Workload
    namespace: str
    files: list[dict]  # The children come last.

    def objects(self, cluster):
        return [cluster.get(each) for each in self.files]

    def groups(self, cluster):
        every_kind = (kinds.VOLCANO_GROUP, kinds.COSCHEDULING_GROUP, kinds.kind_of(kai_group()))
        return [group for kind in every_kind for group in groups_in(cluster, self.namespace, kind)]


def prepare(cluster):
    """Creates what the workloads refer to."""
    for obj in CLUSTER_OBJECTS:
        cluster.create(obj)
    cluster.patch_status(cluster.create(build.queue(QUEUE)), {"state": "Open"})


def start(cluster, workloads):
    """Applies each workload and plays its controller. Returns them by name, once they have their PodGroups."""
    namespaces = {name: cluster.namespace(namespace_labels(each)) for name, each in workloads.items()}
    files = {name: _moved(each.files, namespaces[name]) for name, each in workloads.items()}
    apply(cluster, files.values())
    children = {
        name: _moved(each.children(cluster.get(files[name][0])), namespaces[name]) for name, each in workloads.items()
    }
    apply(cluster, children.values())
    started = {name: Started(each, namespaces[name], files[name] + children[name]) for name, each in workloads.items()}
    for name, each in started.items():

        def has_groups(name=name, each=each):
            assert len(each.groups(cluster)) == each.workload.groups, name
            return True

        eventually(has_groups)
    return started


def namespace_labels(workload):
    queue = {keys.QUEUE: QUEUE} if workload.scheduler == "volcano" else {}
    return {keys.MODE: "enforce", keys.SCHEDULER: workload.scheduler, **queue, **workload.namespace_labels}


def is_child_job(obj):
    return kinds.kind_of(obj) is kinds.JOB and "ownerReferences" in obj["metadata"]


def apply(cluster, file_lists):
    if items := [obj for files in file_lists for obj in files]:
        everything = {"apiVersion": "v1", "kind": "List", "items": items}
        cluster.kubectl("apply", "--validate=false", "--filename=-", stdin=everything)


def _moved(files, namespace):
    return [put(obj, ("metadata", "namespace"), namespace) for obj in files]
