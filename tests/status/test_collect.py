"""With no webhook, with few rights, and with many workloads."""

import asyncio
from datetime import UTC, datetime, timedelta

from tests.cluster import unique
from tests.status.scene import Scene, conditions, job_spec, pod_spec, role
from webhook.admission.decide import decide
from webhook.cluster.client import Client
from webhook.cluster.snapshot import Snapshot
from webhook.model import keys, kinds
from webhook.model.settings import Settings
from webhook.schedulers import volcano
from webhook.status.collect import list_reports

SETTINGS = Settings({})


def admitted(scene, queue):
    """A Job as the webhook would have stored it, in a cluster where no controller will ever see it."""
    metadata = {"name": "train", "namespace": scene.namespace, "labels": {keys.QUEUE: queue["metadata"]["name"]}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": job_spec()}

    async def decided():
        async with await Client.connect(str(scene.kubeconfig)) as client:
            cache = Snapshot(client)
            return await cache.settle(lambda: decide(kinds.JOB, job, cache, SETTINGS, mode="enforce").to_store(job))

    return scene.cluster.create(asyncio.run(decided()))


def in_group(name):
    return {"metadata": {"annotations": {volcano.GROUP_NAME: name}}, "spec": pod_spec(schedulerName="volcano")}


def test_no_pod_group_gives_the_age_of_the_releases_lease(bare):
    admitted(bare, bare.queue())
    service = {"name": "ml-gangkeeper", "namespace": bare.namespace}
    hook = {"name": "a.gangkeeper.io", "clientConfig": {"service": service}, "sideEffects": "None"}
    hooks = {"webhooks": [hook | {"admissionReviewVersions": ["v1"]}]}  # It has no rules, so it is never called.
    bare.add(kinds.MUTATING_WEBHOOKS, unique("a"), top=hooks, labels={"app.kubernetes.io/name": "gangkeeper"})
    bare.named("NoPodGroup", "controller holds no Lease")
    renewed = datetime.now(UTC) - timedelta(hours=3, minutes=5)
    bare.add(kinds.LEASE, "ml-gangkeeper", {"renewTime": f"{renewed:%Y-%m-%dT%H:%M:%S.%fZ}"})
    bare.named("NoPodGroup", "last renewed its Lease 3 h ago")


def test_a_job_with_no_record_is_held_to_no_queue_and_no_gang(bare):
    bare.node()
    bare.job(labels={keys.QUEUE: "missing"})
    report = bare.named("SchedulerSilent", '"default-scheduler"', minutes_later=1)
    assert (report["queue"], report["gangs"]) == (None, [])
    bare.bind(bare.pods(2)[:1], phase="Running")
    assert bare.named(None)["state"] == "Running"


def test_a_job_with_no_record_follows_the_group_that_it_names(bare):
    bare.job(pods=4, template=in_group("mine"))
    bare.named("NoPodGroup", 'PodGroup "mine" does not exist')
    queue = bare.queue(gpus=32, in_use=16)["metadata"]["name"]
    bare.add(kinds.VOLCANO_GROUP, "mine", {"minMember": 3, "queue": queue})
    report = bare.named("QueueFull", "needs 24")
    assert (report["queue"], report["gangs"]) == (queue, [{"name": "mine", "minMember": 3, "scheduled": 0}])


def test_what_the_webhook_would_have_refused_is_invalid(bare):
    bare.add(kinds.TRAIN_JOB, "sft", {"runtimeRef": {"name": "missing"}})
    bare.named("Invalid", 'ClusterTrainingRuntime "missing" does not exist')


def test_one_malformed_workload_does_not_hide_the_rest(bare):
    bare.add(kinds.JOB_SET, "broken", {"replicatedJobs": [{"name": "a"}]})
    bare.job(suspend=True)
    assert {each["name"]: each["cause"] for each in bare.status()} == {"broken": "Invalid", "train": "Suspended"}


def test_finished_workloads_and_services_with_no_accelerator_are_not_listed(bare):
    bare.add(kinds.JOB_SET, "done", {"replicatedJobs": [role("a")]}, conditions("Completed", "True"))
    bare.add(kinds.POD, "done", pod_spec(), {"phase": "Succeeded"})
    pod = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
    bare.add(kinds.Kind("", ("v1",), "ReplicationController", ""), "web", {"replicas": 1, "template": pod})
    bare.pods(2)
    assert bare.status() == []


def test_what_a_member_may_not_read_is_listed_and_never_taken_to_be_absent(bare, tmp_path):
    admitted(bare, bare.queue())
    bare.pods(2)
    bare.become_member(tmp_path, "jobs", "pods")
    report = bare.named("Unknown", "what you may read", minutes_later=5)
    assert {"Queue", "Node", "PodGroup"} <= set(report["unread"])
    assert not {"Job", "Pod"} & set(report["unread"])
    bare.cluster.patch_status(bare.pods(2)[0], conditions("PodScheduled", "False", message="no room"))
    bare.named("Unschedulable", "no room")


def test_a_member_who_may_not_read_the_lease_still_hears_of_the_missing_group(bare, tmp_path):
    admitted(bare, bare.queue())
    bare.become_member(tmp_path, "*")
    report = bare.named("NoPodGroup")
    assert "Lease" in report["unread"]
    assert "Lease" not in report["message"]


def test_pods_that_may_not_be_read_are_not_missing(bare, tmp_path):
    admitted(bare, bare.queue())
    pods = bare.pods(2)
    bare.become_member(tmp_path, "jobs")
    assert bare.named("Unknown")["gangs"][0]["scheduled"] is None
    bare.bind(pods, phase="Running", **conditions("Ready", "True"))
    assert bare.named(None)["state"] == "Running"


def test_each_kind_is_read_at_most_once_however_many_workloads_and_namespaces(bare, cluster):
    class Counting(Client):
        async def list(self, ref, query=None):
            calls.append(ref)
            return await super().list(ref, query)

        async def get(self, ref):
            calls.append(ref)
            return await super().get(ref)

    async def everywhere():
        async with await Counting.connect(str(bare.kubeconfig)) as client:
            return await list_reports(client, None, SETTINGS, datetime.now(UTC))

    scenes = [bare, Scene(cluster), Scene(cluster)]
    for scene in scenes:
        for index in range(5):
            scene.job(f"job-{index}", template=in_group(f"group-{index}"))
            scene.add(kinds.JOB_SET, f"set-{index}", {"replicatedJobs": [role("a")]})
    calls = []
    reports = asyncio.run(everywhere()).reports
    assert sum(report.namespace in {scene.namespace for scene in scenes} for report in reports) == 30
    assert len(calls) == len({ref.kind for ref in calls})
