"""Each cause, produced on a real API server behind the real webhook and controller."""

from tests.cluster import eventually, unique
from tests.status.scene import GPU, conditions, job_spec, owned_by, pod_spec, role
from webhook import kueue
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.workloads.kinds import jobset


def in_queue(queue):
    return {keys.QUEUE: queue["metadata"]["name"]}


def quota(scene, hard):
    stored = scene.add(kinds.RESOURCE_QUOTA, "quota", {"hard": hard})
    return scene.cluster.patch_status(stored, {"hard": hard, "used": dict.fromkeys(hard, "0")})


def two_stages(scene):
    after = [{"name": "fetch", "status": "Complete"}]
    return scene.add(kinds.JOB_SET, "llm", {"replicatedJobs": [role("fetch", 1), role("train", dependsOn=after)]})


def test_elsewhere_names_the_manager_ahead_of_any_other_cause(scene):
    scene.job(managedBy="kueue.x-k8s.io/multikueue", suspend=True)
    assert scene.named("Elsewhere", '"kueue.x-k8s.io/multikueue"')["gangs"] == []


def test_invalid_is_a_queue_since_closed(scene):
    queue = scene.queue()
    scene.job(labels=in_queue(queue), suspend=True)
    scene.cluster.patch_status(queue, {"state": "Closed"})
    assert "Have it opened" in scene.named("Invalid", "is Closed and takes no new jobs")["fix"]


def test_invalid_is_a_queue_since_shrunk(scene):
    queue = scene.queue(gpus=16)
    scene.job(labels=in_queue(queue))
    scene.cluster.patch(queue, {"spec": {"capability": {GPU: "8"}}})
    scene.named("Invalid", f"2 pods need 16 {GPU} together")


def test_labels_changed_since_admission_are_no_cause_as_they_stop_nothing(scene):
    job = scene.job(suspend=True)
    policy = {"labels": {keys.QUEUE: "missing"}, "annotations": {keys.ALLOWED_QUEUES: "other"}}
    scene.cluster.patch(job, {"metadata": {"labels": {keys.QUEUE: "missing"}}})
    scene.cluster.patch(Ref(kinds.NAMESPACE, scene.namespace), {"metadata": policy})
    assert scene.named("Suspended")["queue"] == "default"


def test_kueue_quotes_its_workloads_condition_until_it_is_admitted(scene):
    cluster_queue = scene.add(kinds.CLUSTER_QUEUE, unique("all"), {"namespaceSelector": {}})
    scene.add(kinds.LOCAL_QUEUE, "team", {"clusterQueue": cluster_queue["metadata"]["name"]})
    job = scene.job(labels={kueue.QUEUE_LABEL: "team"}, suspend=True)
    scene.named("Kueue", "has made no Workload")
    waiting = conditions("QuotaReserved", "False", message="insufficient unused quota for nvidia.com/gpu")
    workload = scene.add(kinds.KUEUE_WORKLOAD, "job-train", {}, waiting, ownerReferences=owned_by(job))
    scene.named("Kueue", 'from LocalQueue "team": insufficient unused quota for nvidia.com/gpu')
    scene.cluster.patch_status(workload, conditions("Admitted", "True"))
    scene.named("Suspended")


def test_suspended_still_shows_the_gang_to_come(scene):
    scene.job(pods=4, suspend=True)
    [gang] = scene.named("Suspended")["gangs"]
    assert (gang["minMember"], gang["scheduled"]) == (4, 0)


def test_dependency_names_the_earlier_role_and_its_cause(scene):
    stored = two_stages(scene)
    scene.make_jobs(stored, "fetch")
    scene.node(gpus=4)
    waits = 'role "train" waits for role "fetch" to complete'
    assert scene.named("Dependency", f"{waits}, which is held up (NoSuchNode): a pod needs 8")["state"] == "Pending"

    [pod] = scene.pods(1)
    scene.bind([pod], phase="Running")
    report = scene.named("Dependency")
    assert (report["state"], report["message"]) == ("Running", waits)

    scene.cluster.patch_status(pod, {"phase": "Succeeded"})
    scene.cluster.patch_status(stored, {"replicatedJobsStatus": [{"name": "fetch", "succeeded": 1}]})
    assert len(scene.named("NotCreated", 'no Job for role "train"')["gangs"]) == 1


def test_not_created_quotes_failed_create(scene):
    scene.job(pod=pod_spec(serviceAccountName="missing"))
    scene.named("NotCreated", '0 of 2 pods exist: Error creating: pods "train-0-" is forbidden')


def test_not_created_counts_the_pods_of_a_group(scene):
    for name in ("a", "b"):
        scene.add(kinds.POD, name, pod_spec(), labels={keys.GROUP: "ring"}, annotations={keys.MIN_MEMBER: "3"})
    assert scene.named("NotCreated", "2 of 3 pods exist")["name"] == "ring"


def test_followers_that_exclusive_placement_holds_back_are_not_missing(scene):
    annotations = {jobset.EXCLUSIVE: "rack"}
    stored = scene.add(
        kinds.JOB_SET, "llm", {"replicatedJobs": [role("slice", 4, replicas=2)]}, annotations=annotations
    )
    stored["spec"]["replicatedJobs"][0]["template"]["spec"]["parallelism"] = 1  # JobSet's webhook refuses the rest.
    scene.make_jobs(stored, "slice")
    scene.pods(2)
    assert scene.named("NoSuchNode")["gangs"][0]["minMember"] == 2


def test_gated_names_the_gate(scene):
    scene.job(pod=pod_spec(schedulingGates=[{"name": "example.com/data"}]))
    scene.named("Gated", 'scheduling gate "example.com/data" holds 2 pods')


def test_no_pod_group_quotes_our_event(scene):
    quota(scene, {"count/podgroups.scheduling.volcano.sh": "0"})
    scene.job()
    scene.named("NoPodGroup", "exceeded quota")


def test_queue_full_says_how_much_is_in_use(scene):
    queue = scene.queue(gpus=96, in_use=48)
    scene.job(pods=8, labels=in_queue(queue))
    report = scene.named("QueueFull")
    assert report["message"] == "needs 64 nvidia.com/gpu; 48 of the queue's 96 are in use"
    assert report["queue"] == queue["metadata"]["name"]
    scene.cluster.patch_status(queue, {"allocated": {GPU: "32"}})
    scene.named("NoSuchNode")


def test_queue_full_looks_at_ancestors(scene):
    parent = scene.queue(gpus=32, in_use=24)["metadata"]["name"]
    scene.job(labels=in_queue(scene.queue(parent=parent)))
    scene.named("QueueFull", f'24 of parent queue "{parent}"\'s 32 are in use')


def test_a_gangs_own_bound_pods_do_not_fill_the_queue_against_it(scene):
    scene.job(labels=in_queue(scene.queue(gpus=16, in_use=8)))
    scene.groups()
    scene.bind(scene.pods(2)[:1])
    assert scene.named("Unknown")["gangs"][0]["scheduled"] == 1


def test_a_volcano_job_without_pods_waits_for_its_queue_not_its_controller(scene):
    queue = scene.queue(gpus=16, in_use=8)["metadata"]["name"]
    tasks = [{"name": "worker", "replicas": 2, "template": {"spec": pod_spec()}}]
    job = scene.add(kinds.VOLCANO_JOB, "mpi", {"queue": queue, "tasks": tasks})
    scene.named("NotCreated", "Volcano's controller")
    scene.add(kinds.VOLCANO_GROUP, "mpi-1", {"queue": queue}, {"phase": "Pending"}, ownerReferences=owned_by(job))
    assert scene.named("QueueFull")["gangs"] == [{"name": "mpi-1", "minMember": 2, "scheduled": 0}]


def test_no_such_node_tells_selector_from_size_from_taint(scene):
    scene.job(pod=pod_spec(nodeSelector={"accelerator": "h100"}))
    scene.node(labels={"accelerator": "a100"})
    scene.named("NoSuchNode", 'no node matches "accelerator=h100"')
    scene.node(gpus=4, labels={"accelerator": "h100"})
    scene.named("NoSuchNode", f"a pod needs 8 {GPU}, but no node that it may use has more than 4")
    scene.node(labels={"accelerator": "h100"}, taints=[{"key": "reserved", "effect": "NoSchedule"}])
    scene.named("NoSuchNode", "has the taint reserved:NoSchedule")


def test_unschedulable_quotes_the_group_or_else_a_pod(scene):
    scene.node()
    scene.job()
    said = conditions("PodScheduled", "False", reason="Unschedulable", message="0/1 nodes are available")
    scene.cluster.patch_status(scene.pods(2)[1], said)
    scene.named("Unschedulable", "0/1 nodes are available")
    scene.cluster.patch_status(scene.groups()[0], conditions("Unschedulable", "True", message="2/2 tasks in gang"))
    scene.named("Unschedulable", "2/2 tasks in gang")


def test_the_cause_is_unknown_until_the_scheduler_has_been_silent_for_a_minute(scene):
    scene.node()
    scene.job()
    scene.named("Unknown", "has yet to answer")
    scene.named("SchedulerSilent", 'scheduler "volcano" has said nothing for', minutes_later=1)


def test_starting_names_the_image_volume_or_init_container_and_then_it_runs(scene):
    scene.job(pods=1, pod=pod_spec(initContainers=[{"name": "fetch", "image": "fetcher"}]))
    [pod] = scene.pods(1)
    scene.bind([pod])
    scene.named("Starting", "has not been started by node")

    about = {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}}
    scene.add(kinds.EVENT, "mount", top={"involvedObject": about, "reason": "FailedMount", "message": "no volume data"})
    scene.named("Starting", "no volume data")
    scene.cluster.patch_status(pod, {"initContainerStatuses": [{"name": "fetch", "state": {"running": {}}}]})
    scene.named("Starting", 'is running init container "fetch"')
    pulling = {"name": "node", "state": {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}}}
    scene.cluster.patch_status(pod, {"containerStatuses": [pulling]})
    scene.named("Starting", 'cannot start container "node": ImagePullBackOff: no such image')

    scene.cluster.patch_status(pod, {"phase": "Running"})
    report = scene.named(None)
    assert (report["state"], report["gangs"][0]["scheduled"]) == ("Running", 1)


def test_the_last_pod_of_a_gang_is_still_running(scene):
    job = scene.job()
    first, last = scene.pods(2)
    scene.bind([first, last], phase="Running")
    scene.cluster.patch_status(first, {"phase": "Succeeded"})
    eventually(lambda: scene.cluster.get(job)["status"].get("succeeded"))
    assert scene.named(None)["gangs"][0]["minMember"] == 1


def test_a_trainjob_is_listed_once_with_the_gang_that_the_controller_made(scene):
    entry = {"name": "node", "template": {"spec": job_spec()}}
    runtime = scene.add(kinds.RUNTIME, "torch", {"template": {"spec": {"replicatedJobs": [entry]}}})
    trainjob = scene.add(kinds.TRAIN_JOB, "sft", {"runtimeRef": {"kind": kinds.RUNTIME.name, "name": "torch"}})
    foreseen = scene.named("NotCreated", "Trainer has made no JobSet")["gangs"]

    child = scene.add(kinds.JOB_SET, "sft", {"replicatedJobs": [entry]}, ownerReferences=owned_by(trainjob))
    scene.make_jobs(child, "node")
    scene.cluster.delete(runtime)
    scene.bind(scene.pods(2), phase="Running")
    name = scene.groups()[0]["metadata"]["name"]
    report = scene.named(None)
    assert (report["kind"], report["name"], report["state"]) == ("TrainJob", "sft", "Running")
    assert report["gangs"] == [{"name": name, "minMember": 2, "scheduled": 2}]
    assert foreseen == [{"name": name, "minMember": 2, "scheduled": 0}]


def test_coscheduling_has_gangs_and_no_queue(scene):
    scene.cluster.patch(
        Ref(kinds.NAMESPACE, scene.namespace), {"metadata": {"labels": {keys.SCHEDULER: "coscheduling"}}}
    )
    eventually(lambda: scene.cluster.dry_run(_probe(scene))["spec"]["schedulerName"] == "scheduler-plugins-scheduler")
    scene.node()
    scene.job()
    report = scene.named("SchedulerSilent", '"scheduler-plugins-scheduler"', minutes_later=1)
    assert (report["queue"], report["gangs"][0]["minMember"]) == (None, 2)


def _probe(scene):
    metadata = {"name": "probe", "namespace": scene.namespace}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()}
