"""HiveD's extender, called by a current kube-scheduler."""

import pytest
import yaml

from tests.cluster import Refused
from tests.e2e.manifests import GPU, job, jobset, manifest, pod_spec, role
from tests.e2e.programs import Programs, start_hived
from tests.e2e.projects import JOBSET
from tests.e2e.upstream import Project
from webhook.model import kinds
from webhook.model.tree import annotations_of

PROJECTS = (JOBSET, Project(programs=("hivedscheduler", "scheduler-plugins-scheduler")))
NODES = ["hived-a", "hived-b", "hived-c"]
ISOLATION = "hivedscheduler.microsoft.com/pod-leaf-cell-isolation"
CONFIG = {
    "physicalCluster": {
        "cellTypes": {
            "NODE": {"childCellType": "H100", "childCellNumber": 8, "isNodeLevel": True},
            "RACK": {"childCellType": "NODE", "childCellNumber": len(NODES)},
        },
        "physicalCells": [{"cellType": "RACK", "cellChildren": [{"cellAddress": name} for name in NODES]}],
    },
    "virtualClusters": {"vision": {"virtualCells": [{"cellType": "RACK.NODE", "cellNumber": 2}]}},
}


@pytest.fixture
def namespace(scene, control_plane):
    """Its virtual cluster has two of the three nodes."""
    for name in NODES:
        scene.kubelet.add_node(name, {GPU: 8})
    data = {"hivedscheduler.yaml": yaml.safe_dump(CONFIG)}
    scene.provide(manifest(kinds.CONFIG_MAP, "hivedscheduler-config", "default", data=data))
    with Programs(control_plane) as programs:
        start_hived(programs, CONFIG, "hivedscheduler-ds-vision")
        yield scene.namespace("hived", queue="vision")


def test_a_job_that_does_not_fit_yet_waits_whole_and_then_runs(scene, namespace):
    first = scene.cluster.create(job(namespace, "first", 3, pod_spec({GPU: 4})))
    pods = scene.running(first, main=3)
    second = scene.cluster.create(job(namespace, "second", 3, pod_spec({GPU: 4})))
    scene.held(second, 3)

    scene.kubelet.succeed(*pods)

    scene.kubelet.succeed(*scene.running(second, main=3))
    scene.completed(second)


def test_each_pod_of_a_jobset_is_given_gpus_of_its_own(scene, namespace):
    roles = role("driver", 1, pod_spec({"cpu": 1})), role("workers", 2, pod_spec({GPU: 4}), replicas=2)
    workload = scene.cluster.create(jobset(namespace, "train", *roles))

    pods = scene.running(workload, driver=1, workers=4)

    workers = [pod for pod in pods if ISOLATION in annotations_of(pod)]
    given = {(pod["spec"]["nodeName"], gpu) for pod in workers for gpu in annotations_of(pod)[ISOLATION].split(",")}
    assert len(given) == 16
    for (container,) in (pod["spec"]["containers"] for pod in workers):
        env = {each["name"]: each for each in container["env"]}
        assert ISOLATION in env["NVIDIA_VISIBLE_DEVICES"]["valueFrom"]["fieldRef"]["fieldPath"]
        assert GPU not in container["resources"]["limits"]
    scene.kubelet.succeed(*pods)
    scene.completed(workload)


def test_the_largest_job_that_we_admit_starts_and_the_next_would_not(scene, namespace):
    with pytest.raises(Refused, match="vision"):
        scene.cluster.create(job(namespace, "too-big", 3))
    largest = scene.cluster.create(job(namespace, "largest", 2))
    scene.kubelet.succeed(*scene.running(largest, main=2))
    scene.completed(largest)

    # What we wrote for two pods, edited by hand for three.
    stored = scene.cluster.get(largest)["spec"]["template"]
    key = "hivedscheduler.microsoft.com/pod-scheduling-spec"
    spec = yaml.safe_load(annotations_of(stored)[key])
    spec["affinityGroup"] = {"name": "too-big", "members": [{"podNumber": 3, "leafCellNumber": 8}]}
    too_big = job(scene.namespace(mode="disabled"), "too-big", 3, stored["spec"])
    too_big["spec"]["template"]["metadata"] = {"annotations": {key: yaml.safe_dump(spec)}}
    scene.held(scene.cluster.create(too_big), 3)
