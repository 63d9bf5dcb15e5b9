"""Pods and Jobs that come back without their owner references share their workload's group."""

from copy import deepcopy
from functools import partial

import pytest

from tests.cluster import eventually, unique
from tests.controllers.kubelet import start_pod
from tests.kai import kai_queue
from tests.manifests import (
    GPU,
    child_job,
    job,
    jobset,
    owned_by,
    priority_class,
    queue,
    role,
    runtime,
    template,
    trainjob,
)
from tests.operator_manifests import lws, mpi_job, pod_of, pytorch_job, ray_cluster
from tests.waiting import await_event, await_pods
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.record import record_of
from webhook.model.tree import dig, put
from webhook.schedulers import SCHEDULERS

DEADLINE = ("spec", "activeDeadlineSeconds")
OWNERS = ("metadata", "ownerReferences")
KINDS = {
    "ray": (ray_cluster, ("head", "gpu-worker", "gpu-worker")),
    "pytorch": (pytorch_job, ("master", "worker", "worker")),
    "mpi": (mpi_job, ("launcher", "worker", "worker")),
    "lws": (lws, ("worker", "worker", "worker")),
}


def backup_of(obj, namespace=None):
    """What a backup tool creates from a stored object."""
    kept = ("name", "generateName", "namespace", "labels", "annotations")
    metadata = {key: value for key, value in obj["metadata"].items() if key in kept}
    metadata |= {"namespace": namespace} if namespace else {}
    return deepcopy({"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata, "spec": obj["spec"]})


def back_up(admin, file, roles=KINDS["ray"][1], into=None):
    """Return a workload and its pods as a backup has them. Nothing is stored."""
    stored = admin.dry_run(file)
    pods = [backup_of(pod_of(stored, name, index), into) for index, name in enumerate(roles)]
    pods = [put(pod, ("metadata", "labels", "ray.io/cluster"), file["metadata"]["name"]) for pod in pods]
    return backup_of(stored, into), pods


def await_group(admin, pods, owner, min_member, scheduler="volcano"):
    """Wait until all the pods name one group, which is the only one. With no `owner`, one of the pods must own it."""
    (name,) = {SCHEDULERS[scheduler].named_group(pod) for pod in pods}
    owners = [owner] if owner else pods

    def only_group():
        groups = admin.list(SCHEDULERS[scheduler].groups.kind, _ns(owners[0]))
        assert [(group["metadata"]["name"], group["spec"]["minMember"]) for group in groups] == [(name, min_member)]
        assert dig(groups[0], *OWNERS, 0, "uid") in [obj["metadata"]["uid"] for obj in owners]
        return groups[0]

    return eventually(only_group, timeout=30)


def _ns(obj):
    return obj["metadata"]["namespace"]


def namespace_under(admin, scheduler):
    labels = {keys.MODE: "enforce", keys.SCHEDULER: scheduler}
    if scheduler == "kai":
        labels[keys.QUEUE] = admin.create(kai_queue(unique("queue")))["metadata"]["name"]
    return admin.namespace(labels)


def open_queue(admin, labels=None, annotations=None):
    manifest = queue(unique("queue"))
    manifest["metadata"] |= {"labels": labels or {}, "annotations": annotations or {}}
    admin.patch_status(admin.create(manifest), {"state": "Open"})
    return manifest["metadata"]["name"]


@pytest.mark.parametrize(
    ("kind", "scheduler"), [*((kind, "volcano") for kind in KINDS), ("ray", "kai"), ("pytorch", "coscheduling")]
)
def test_pods_that_come_first_can_start_and_then_join_their_workload(admin, kind, scheduler):
    make, roles = KINDS[kind]
    workload, pods = back_up(admin, make(namespace=namespace_under(admin, scheduler)), roles)
    pods = [admin.create(pod) for pod in pods]
    await_group(admin, pods, None, 1, scheduler)
    if scheduler == "kai":
        eventually(lambda: len(await_group(admin, pods, None, 1, "kai")["spec"]["subGroups"]) == 2)
        subgroups = await_group(admin, pods, None, 1, "kai")["spec"]["subGroups"]
        assert [subgroup["name"] for subgroup in subgroups] == ["gpu-worker", "head"]
        assert sum(subgroup["minMember"] for subgroup in subgroups) == 1

    stored = admin.create(workload)
    await_group(admin, [*pods, pod_of(stored, roles[-1])], stored, 3, scheduler)

    admin.delete(stored)
    await_group(admin, pods, None, 1, scheduler)
    admin.delete(pods[0])
    await_group(admin, pods[1:], None, 1, scheduler)


@pytest.mark.parametrize("pods_first", [True, False])
def test_a_restore_into_another_namespace_ends_in_the_workloads_queue(admin, ns, pods_first):
    name, other = open_queue(admin), admin.namespace({keys.MODE: "enforce"})
    workload, pods = back_up(admin, ray_cluster(namespace=ns, labels={keys.QUEUE: name}), into=other)
    stored = None if pods_first else admin.create(workload)
    pods = [admin.create(pod) for pod in pods]
    if pods_first:
        assert await_group(admin, pods, None, 1)["spec"]["queue"] == "default"
        stored = admin.create(workload)
    assert await_group(admin, [*pods, pod_of(stored, "head")], stored, 3)["spec"]["queue"] == name


def test_a_restored_pod_can_be_applied_and_restored_again(admin, ns):
    _, (pod, *_) = back_up(admin, ray_cluster(namespace=ns))
    first = admin.apply(pod)
    assert admin.apply(pod)["metadata"]["annotations"] == first["metadata"]["annotations"]
    again = admin.dry_run(put(backup_of(first), ("metadata", "name"), "again"))
    assert record_of(again).groups == record_of(first).groups


def test_a_copy_does_not_wait_for_a_suspended_workload(admin, ns):
    workload, (pod, *_) = back_up(admin, pytorch_job(namespace=ns, runPolicy={"suspend": True}), ["worker"])
    admin.create(workload)
    pod = admin.create(pod)
    await_group(admin, [pod], pod, 1)


def test_a_copy_without_its_labels_is_a_gang_of_its_own(admin, ns):
    workload, (pod, *_) = back_up(admin, ray_cluster(namespace=ns))
    groups = record_of(admin.create(workload)).groups.values()
    assert record_of(admin.dry_run(put(pod, ("metadata", "labels"), None))).groups["main"] not in groups


def test_a_pod_cannot_get_into_the_group_of_a_workload_that_it_does_not_name(admin, ns):
    workload, (pod, *_) = back_up(admin, ray_cluster(namespace=ns, name="train-two"))
    groups = record_of(admin.create(workload)).groups.values()
    for name in ("train", "other"):
        renamed = put(pod, ("metadata", "annotations", keys.WORKLOAD), f"RayCluster/{name}")
        assert record_of(admin.dry_run(renamed)).groups["main"] not in groups


def test_naming_a_workload_opens_no_queue_class_or_scheduler(admin, ns):
    name, urgent = open_queue(admin), admin.create(priority_class(unique("urgent")))["metadata"]["name"]
    file = ray_cluster(namespace=ns, labels={keys.QUEUE: name, "ray.io/priority-class-name": urgent})
    workload, (pod, *_) = back_up(admin, file)
    admin.create(workload)
    assert not admin.refusal_of(pod)
    rules = {keys.ALLOWED_QUEUES: "default", keys.ALLOWED_PRIORITY_CLASSES: "low"}
    admin.patch(Ref(kinds.NAMESPACE, ns), {"metadata": {"annotations": rules}})
    refusal = eventually(lambda: admin.refusal_of(pod))
    assert f'queue "{name}" is not allowed' in refusal
    assert f'"{urgent}" is not allowed' in refusal
    admin.delete(workload)
    stored = eventually(lambda: admin.dry_run(put(pod, ("spec", "schedulerName"), "other")))
    assert (stored["spec"]["schedulerName"], record_of(stored).policy.queue) == ("volcano", "default")


def test_naming_a_workload_is_no_way_round_its_queues_size_limit(admin, ns):
    name = open_queue(admin, annotations={keys.MAX_RESOURCES: f"{GPU}=3"})
    file = ray_cluster(namespace=ns, labels={keys.QUEUE: name}, pod=template(gpus=1))
    workload, (small, large, _) = back_up(admin, file)
    large = put(large, ("spec", "containers"), template(gpus=8)["spec"]["containers"])
    pods = [admin.create(small), admin.create(large)]
    await_group(admin, pods, None, 1)

    stored = admin.create(workload)
    assert "Delete Pod train-gpu-worker-1." in await_event(admin, stored, "PodGroupFailed")
    eventually(lambda: not admin.list(kinds.VOLCANO_GROUP, ns))
    admin.delete(large)
    assert await_group(admin, pods[:1], stored, 3)["spec"]["queue"] == name
    assert "allows one job 3" in admin.refusal_of(large)


@pytest.mark.parametrize("kind", ["ray", "lws"])
def test_only_a_pod_that_its_workload_will_end_has_no_deadline(admin, kind):
    make, roles = KINDS[kind]
    ns = admin.namespace({keys.MODE: "enforce", keys.MAX_TIME_LIMIT: "1h"})
    workload, (pod, *_) = back_up(admin, make(namespace=ns), roles)
    assert dig(admin.dry_run(pod), *DEADLINE) == 3600

    stored = admin.create(workload)
    unclaimed = put(pod, ("metadata", "labels"), {keys.MEMBER: "true"})
    assert dig(admin.dry_run(unclaimed), *DEADLINE) == 3600
    assert dig(admin.create(pod), *DEADLINE) is None
    admin.delete(stored)
    eventually(lambda: not admin.find(pod))


def test_other_pods_get_their_workloads_time_limit(admin):
    ns = admin.namespace({keys.MODE: "enforce", keys.DEFAULT_TIME_LIMIT: "1h"})
    workload, (pod,) = back_up(admin, pytorch_job(namespace=ns, labels={keys.TIME_LIMIT: "1d"}), ["worker"])
    admin.create(workload)
    assert dig(admin.dry_run(pod), *DEADLINE) == 86400


def adopting_job(namespace, name="train"):
    pod = template(labels={"app": "train"})
    return job(3, pod, name=name, namespace=namespace, manualSelector=True, selector={"matchLabels": {"app": "train"}})


def lose_job(admin, file):
    """Run a Job, delete it with its pods, and return a backup of the pods."""
    stored = admin.create(file)
    pods = eventually(lambda: len(pods := admin.list(kinds.POD, _ns(file))) == 3 and pods)
    admin.delete(stored)
    eventually(lambda: not admin.list(kinds.POD, _ns(file)) and not admin.list(kinds.VOLCANO_GROUP, _ns(file)))
    return [backup_of(pod) for pod in pods]


def test_a_job_that_adopts_its_restored_pods_takes_over_their_group(admin, ns):
    pods = [admin.create(pod) for pod in lose_job(admin, adopting_job(ns))[:2]]
    await_group(admin, pods, None, 1)
    stored = admin.create(adopting_job(ns))
    pods = eventually(lambda: len(pods := admin.list(kinds.POD, ns)) == 3 and pods)
    await_group(admin, pods, stored, 3)


def test_restored_pods_that_a_job_does_not_adopt_do_not_make_up_its_minimum(admin, ns):
    early, late, _ = lose_job(admin, job(3, namespace=ns))
    early = start_pod(admin, admin.create(early))
    stored = admin.create(job(3, namespace=ns))
    group = await_group(admin, [early, *await_pods(admin, stored, 3)], stored, 4)
    assert record_of(admin.dry_run(late)).groups["main"] != group["metadata"]["name"]
    admin.patch_status(early, {"phase": "Succeeded"})
    await_group(admin, [early], stored, 3)


@pytest.mark.parametrize(("name", "needed"), [("train", 3), ("successor", 1)])
def test_a_job_that_adopts_orphans_counts_only_those_in_its_group(admin, ns, name, needed):
    admin.create(adopting_job(ns))
    orphans = eventually(lambda: len(pods := admin.list(kinds.POD, ns)) == 3 and pods)
    admin.delete(adopting_job(ns), cascade="Orphan")
    eventually(lambda: not admin.find(adopting_job(ns)))
    admin.delete(orphans[0])
    stored = admin.create(adopting_job(ns, name))
    await_group(admin, [stored["spec"]["template"]], stored, needed)


def test_a_cluster_takes_back_the_pods_that_were_orphaned(admin, ns):
    first = admin.create(ray_cluster(namespace=ns))
    pods = [admin.create(pod_of(first, name, index)) for index, name in enumerate(KINDS["ray"][1])]
    await_group(admin, pods, first, 3)
    admin.delete(first, cascade="Orphan")
    await_group(admin, pods, eventually(partial(admin.create, ray_cluster(namespace=ns))), 3)


@pytest.mark.parametrize("jobs_first", [True, False])
def test_the_jobs_of_a_jobset_share_its_group_and_count_in_it(admin, ns, jobs_first):
    earlier = admin.dry_run(jobset(role("leader", 1), role("workers", 2, replicas=2), namespace=ns))
    files = [backup_of(child_job(earlier, *child)) for child in (("workers", 0), ("leader", 0))]
    stored = None if jobs_first else admin.create(backup_of(earlier))
    workers, leader = map(admin.create, files)
    pods = [*await_pods(admin, leader, 1), *await_pods(admin, workers, 2)]
    if jobs_first:
        await_group(admin, pods, leader, 1)
        stored = admin.create(backup_of(earlier))
    pods += await_pods(admin, admin.create(child_job(stored, "workers", 1)), 2)
    await_group(admin, pods, stored, 5)
    admin.patch_status(pods[0], {"phase": "Succeeded"})
    group = await_group(admin, pods, stored, 4)

    copy = admin.dry_run(put(files[0], ("metadata", "name"), "experiment"))
    assert record_of(copy).groups["main"] != group["metadata"]["name"]


def test_a_job_finds_the_group_of_a_jobset_that_is_named_after_its_trainjob(admin, ns):
    name = admin.create(runtime(name=unique("runtime")))["metadata"]["name"]
    top = admin.create(trainjob(name, namespace=ns, numNodes=3))
    stored = admin.create(owned_by(jobset(role("node", 3), namespace=ns), top))
    await_group(admin, await_pods(admin, admin.create(backup_of(child_job(stored, "node"))), 3), stored, 3)


def test_a_group_is_found_although_its_name_has_only_the_start_of_the_role(admin, ns):
    name = "parameter-servers-first"
    stored = admin.dry_run(jobset(role(name), name="x" * 34, namespace=ns))
    assert record_of(admin.dry_run(backup_of(child_job(stored, name)))).groups["main"] == record_of(stored).groups[name]


def test_the_launcher_job_of_an_mpijob_shares_its_group(admin, ns):
    earlier = admin.dry_run(mpi_job(namespace=ns))
    pod = put(earlier["spec"]["mpiReplicaSpecs"]["Launcher"]["template"], ("spec", "restartPolicy"), "Never")
    launcher = admin.create(job(1, pod, name="train-launcher", namespace=ns))
    pods = await_pods(admin, launcher, 1)
    await_group(admin, pods, launcher, 1)
    stored = admin.create(backup_of(earlier))
    await_group(admin, [*pods, pod_of(stored, "worker")], stored, 3)
