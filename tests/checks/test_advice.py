"""Jobs that are placed and cannot run, ask for a topology that cannot be met, or waste their accelerators."""

import pytest
import yaml

from tests.core import check, codes
from tests.manifests import GPU, container, job, jobset, manifest, namespace, node, queue, role, template
from tests.operator_manifests import (
    kubeflow_job,
    lws,
    mpi_job,
    pytorch_job,
    ray_cluster,
    ray_job,
    ray_spec,
    worker_group,
)
from webhook.checks.topology import TOPOLOGY
from webhook.gangs.claimed_devices import CLAIM_TEMPLATE
from webhook.model import keys, kinds
from webhook.model.kinds import kind_of
from webhook.sandbox.bundled import EXAMPLES
from webhook.workloads import INTEGRATIONS

EFA, RACK, HOST, PODSET = (
    "vpc.amazonaws.com/efa",
    "example.com/rack",
    "kubernetes.io/hostname",
    "kueue.x-k8s.io/podset-",
)
NODES = [node(name, labels={RACK: rack}) for name, rack in ("a1", "b1", "c2")]
EFA_NODES = [node(name, **{EFA: "4"}) for name in "ab"]
FIXED, MESH = namespace({keys.NODES: "fixed"}), namespace({"istio-injection": "enabled"})
SMALL_QUEUE = queue(capability={GPU: 32})
IN_KUEUE = {"kueue.x-k8s.io/queue-name": "team"}
QUOTA = {"coveredResources": [GPU], "flavors": [{"name": "gpu", "resources": [{"name": GPU, "nominalQuota": 99}]}]}
KUEUE = [
    manifest(kinds.LOCAL_QUEUE, "team", "ml", spec={"clusterQueue": "pool"}),
    manifest(kinds.CLUSTER_QUEUE, "pool", spec={"namespaceSelector": {}, "resourceGroups": [QUOTA]}),
    manifest(kinds.FLAVOR, "gpu", spec={"topologyName": "fabric"}),
    manifest(TOPOLOGY, "fabric", spec={"levels": [{"nodeLabel": RACK}, {"nodeLabel": HOST}]}),
    *NODES,
]
HOST_NETWORK, NO_GPUS = template(hostNetwork=True), template(container())
SHM = {"volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}


def running(*command, gpus=8, spec=None, **fields):
    return template(container({GPU: gpus}, command=list(command), **fields), **(spec or {}))


def mounting(gpus=8):
    return template(gpus=gpus, volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])


def claim(*modes):
    return manifest(kinds.VOLUME_CLAIM, "data", "ml", spec={"accessModes": list(modes)})


def placed(pods, gpus=8, **asked):
    annotations = {PODSET + key.replace("_", "-"): value for key, value in asked.items()}
    return job(pods, template(gpus=gpus, annotations=annotations), labels=IN_KUEUE)


def spread(when, key="example.com/block"):
    return job(2, template(topologySpreadConstraints=[{"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when}]))


def exclusive(key):
    return jobset(role("a", 1), annotations={"alpha.jobset.sigs.k8s.io/exclusive-topology": key})


def claiming(**source):
    return job(2, template(resourceClaims=[{"name": "gpu", **source}]), labels=IN_KUEUE)


def devices(request):
    spec = {"spec": {"devices": {"requests": [request]}}}
    return [manifest(CLAIM_TEMPLATE, "gpus", "ml", spec=spec), manifest(kinds.DEVICE_CLASS, "gpu"), *KUEUE]


def autoscaled(replicas):
    return ray_spec(worker_group(replicas=replicas, minReplicas=1), pod=NO_GPUS, enableInTreeAutoscaling=True)


# For each code: the jobs that get it, and the look-alikes that do not. Each comes with its cluster's objects.
TABLE = {
    "NoClusterDns": (
        [[ray_cluster(pod=HOST_NETWORK)], [lws(pod=HOST_NETWORK)], [job(2, template(hostNetwork=True, subdomain="a"))]],
        [[job(2, HOST_NETWORK)], [mpi_job(2, HOST_NETWORK)], [lws(1, HOST_NETWORK)]],
    ),
    "IstioSidecar": (
        [[job(), MESH], [job(), namespace({"istio.io/rev": "a"})], [job(2, template(labels={"istio.io/rev": "a"}))]],
        [
            [job(1), MESH],
            [job(2, HOST_NETWORK), MESH],
            [job(2, template(labels={"sidecar.istio.io/inject": "false"})), MESH],
        ],
    ),
    "VolumeNotShareable": (
        [[job(2, mounting()), claim("ReadWriteOnce"), *NODES], [job(2, mounting(1)), claim("ReadWriteOncePod")]],
        [
            [job(2, mounting(4)), claim("ReadWriteOnce"), *NODES],
            [job(2, mounting()), claim("ReadWriteOnce")],
            [job(2, mounting()), claim("ReadWriteOnce", "ReadOnlyMany"), *NODES],
        ],
    ),
    "TooFewPods": (
        [[job(2, running("torchrun", "--nnodes", "3:8"))], [pytorch_job(2, elasticPolicy={"maxReplicas": 4})]],
        [
            [job(2, running("torchrun", "--nnodes=2:8"))],
            [job(1, running("torchrun", "--nnodes=2"))],
            [pytorch_job(2, elasticPolicy={"minReplicas": 4, "metrics": [{}]})],
        ],
    ),
    "ReplicasNeverFit": (
        [[ray_job(autoscaled(5)), SMALL_QUEUE], [lws(2, replicas=3), SMALL_QUEUE]],
        [[ray_job(autoscaled(4)), SMALL_QUEUE], [lws(2, replicas=2), SMALL_QUEUE], [lws(5, replicas=2), SMALL_QUEUE]],
    ),
    "NoNodeMatches": (
        [[spread("DoNotSchedule"), FIXED, *NODES], [exclusive("example.com/block"), FIXED, *NODES]],
        [[spread("ScheduleAnyway"), *NODES], [spread("DoNotSchedule", RACK), *NODES], [exclusive(RACK), *NODES]],
    ),
    "KueueTopologyMismatch": (
        [
            [placed(2, preferred_topology="example.com/block"), *KUEUE],
            [placed(3, required_topology=RACK), *KUEUE],
            [placed(3, 4, required_topology=HOST), *KUEUE],
            [placed(2, 1, required_topology=HOST, slice_required_topology=RACK, slice_size="2"), *KUEUE],
            [placed(3, 1, slice_required_topology=RACK, slice_size="2"), *KUEUE],
            [placed(2, slice_required_topology=HOST, slice_size="2"), *KUEUE],
        ],
        [
            [placed(2, required_topology=RACK), *KUEUE],
            [placed(2, 4, required_topology=HOST), *KUEUE],
            [placed(4, 4, required_topology=RACK, slice_required_topology=HOST, slice_size="2"), *KUEUE],
        ],
    ),
    "KueueSharedClaim": (
        [[claiming(resourceClaimName="link"), *KUEUE]],
        [[claiming(resourceClaimName="link")], [claiming(resourceClaimTemplateName="gpus"), *KUEUE]],
    ),
    "ObjectNotFound": (
        [[claiming(resourceClaimTemplateName="gpus"), *devices({"firstAvailable": [{"deviceClassName": "gpus"}]})]],
        [[claiming(resourceClaimTemplateName="gpus"), *devices({"exactly": {"deviceClassName": "gpu"}})]],
    ),
    "GpusOutliveJob": (
        [
            [mpi_job(runPolicy={"ttlSecondsAfterFinished": 0})],
            [ray_job(shutdownAfterJobFinishes=False)],
            [pytorch_job(runPolicy={"activeDeadlineSeconds": 60})],
        ],
        [
            [mpi_job(2, NO_GPUS, runPolicy={})],
            [kubeflow_job("MPIJob-v1", {"Launcher": 1, "Worker": 2}, cleanPodPolicy="All", runPolicy={})],
            [ray_job(shutdownAfterJobFinishes=False, deletionStrategy={"onSuccess": {"policy": "DeleteCluster"}})],
            [pytorch_job()],
        ],
    ),
    "SmallSharedMemory": (
        [
            [job(1, running("deepspeed"))],
            [job(1, running("./a", env=[{"name": "NCCL_DEBUG"}]))],
            [pytorch_job(2, template())],
        ],
        [
            [job(1, running("torchrun", gpus=1))],
            [job(1, running("torchrun", spec={"hostIPC": True}))],
            [job(1, running("torchrun", spec={"volumes": [{"name": "shm", "emptyDir": {}}]}, **SHM))],
            [ray_cluster(pod=running("torchrun"))],
        ],
    ),
    "FabricNotRequested": (
        [[job(), *EFA_NODES], [job(), *(node(name, **{"rdma/ib": "1"}) for name in "ab")]],
        [
            [job(2, template(gpus=4)), *EFA_NODES],
            [job(), *EFA_NODES, node("c")],
            [job(2, HOST_NETWORK), *EFA_NODES],
            [job(labels={keys.GANG: "never"}), *EFA_NODES],
        ],
    ),
    "DeadlineIncludesWait": (
        [
            [job(activeDeadlineSeconds=60)],
            [ray_job(activeDeadlineSeconds=60)],
            [mpi_job(runPolicy={"activeDeadlineSeconds": 9})],
        ],
        [[job(activeDeadlineSeconds=60, labels=IN_KUEUE), *KUEUE], [job(2, template(activeDeadlineSeconds=60))]],
    ),
}


@pytest.mark.parametrize(
    ("code", "is_expected", "objects"),
    [(code, rows is given, row) for code, (given, quiet) in TABLE.items() for rows in (given, quiet) for row in rows],
)
def test_a_job_gets_the_finding_and_its_look_alike_does_not(code, is_expected, objects):
    result = check(*objects)
    assert (code in codes([*result.errors, *result.warnings])) == is_expected


def test_our_examples_waste_nothing():
    objects = [obj for file in EXAMPLES.rglob("*.yaml") for obj in yaml.safe_load_all(file.read_text()) if obj]
    runtimes = [obj for obj in objects if kind_of(obj) is kinds.CLUSTER_RUNTIME]
    given = {code for obj in objects if kind_of(obj) in INTEGRATIONS for code in codes(check(obj, *runtimes).warnings)}
    assert not given & {"GpusOutliveJob", "SmallSharedMemory", "FabricNotRequested", "DeadlineIncludesWait"}
