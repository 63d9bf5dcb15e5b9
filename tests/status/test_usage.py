"""Who holds the accelerators, what is free, and why a job waits for it."""

import json

import pytest

from tests.cluster import eventually, unique
from tests.status.scene import GPU, Scene, conditions, job_spec, owned_by, pod_spec
from tests.status.test_advice import bind, in_queue, run
from webhook.model import keys, kinds
from webhook.model.kinds import Kind, Ref

TURNED_DOWN = conditions("PodScheduled", "False", reason="Unschedulable", message="0/2 nodes are unavailable")


def listing(scene, capsys, *arguments):
    return json.loads(run(scene, capsys, "-o", "json", *arguments))


def names(scene, capsys, *arguments):
    return [each["name"] for each in listing(scene, capsys, *arguments)["workloads"]]


def pods_of(scene, name, count):
    def exact():
        pods = scene.cluster.list(kinds.POD, scene.namespace, labels=f"job-name={name}")
        return len(pods) == count and pods

    return eventually(exact)


def pool(scene, count, **spec):
    """Nodes that only the pods with the returned selector count."""
    selector = {"nvidia.com/gpu.product": unique("h100")}
    return selector, [scene.node(labels=selector, **spec)["metadata"]["name"] for _ in range(count)]


def occupy(scene, name, node, gpus, **metadata):
    return scene.add(kinds.POD, name, pod_spec(gpus, nodeName=node), {"phase": "Running"}, **metadata)


def test_a_row_has_the_user_what_it_holds_its_time_and_its_limit(scene, capsys):
    scene.job(labels={keys.TIME_LIMIT: "2h"})
    scene.bind(scene.pods(2), phase="Running")
    [report] = scene.status(minutes_later=10)
    assert (report["holds"], report["timeLimitSeconds"]) == ({GPU: "16"}, 7200)
    assert 590 <= report["runSeconds"] < 700
    me = json.loads(scene.cluster.control_plane.kubectl("auth", "whoami", "-o", "json").stdout)
    assert report["user"] == me["status"]["userInfo"]["username"]
    row = run(scene, capsys).splitlines()[1].split()
    assert row[:6] + row[7:] == ["job/train", report["user"], "default", "2/2", "16", "gpu", "2h", "Running"]


def test_me_and_queue_narrow_the_list(scene, capsys, tmp_path):
    queue = scene.queue()
    scene.job("here", labels=in_queue(queue), suspend=True)
    scene.job("there", suspend=True)
    assert names(scene, capsys, "--me") == ["here", "there"]
    narrowed = listing(scene, capsys, "--queue", queue["metadata"]["name"])
    assert [each["name"] for each in narrowed["workloads"] + narrowed["queues"]] == ["here", queue["metadata"]["name"]]
    scene.become_member(tmp_path, "*")
    eventually(lambda: len(scene.status()) == 2)
    assert names(scene, capsys, "--me") == []


def test_what_runs_comes_first_and_then_the_queue_in_its_order(scene, capsys):
    labels = in_queue(scene.queue(gpus=8, in_use=8))
    urgent = scene.add(kinds.PRIORITY_CLASS, unique("urgent"), top={"value": 10})["metadata"]["name"]
    scene.job("a-suspended", 1, labels=labels, suspend=True)
    scene.job("b-plain", 1, labels=labels)
    scene.job("c-urgent", 1, pod_spec(priorityClassName=urgent), labels=labels)
    scene.job("d-running", 1, labels=labels)
    scene.bind(pods_of(scene, "d-running", 1), phase="Running")
    eventually(lambda: names(scene, capsys) == ["d-running", "c-urgent", "b-plain", "a-suspended"])


def test_the_longest_names_fit_in_120_columns_and_wide_keeps_them(scene, capsys):
    queue = scene.add(kinds.QUEUE, unique("q" * 50), {"capability": {GPU: "8"}}, {"state": "Open"})
    scene.cluster.patch_status(queue, {"allocated": {GPU: "8"}})
    name = "a" * 55 + "-last"
    scene.job(name, 1, labels=in_queue(queue) | {keys.TIME_LIMIT: "100d12h"})
    scene.named("QueueFull")
    for output in (run(scene, capsys), run(scene, capsys, f"job/{name}")):
        assert max(map(len, output.splitlines())) <= 120
        assert "-last" in output.splitlines()[1]
    assert f"job/{name}" in run(scene, capsys, "-o", "wide")


def test_services_and_notebooks_with_accelerators_are_listed_outside_the_queues(bare, capsys):
    _, [node] = pool(bare, 1)
    serve(bare, "llm-5d9", 2, {"pod-template-hash": "5d9"}, pod_spec(2, nodeName=node))
    serve(bare, "lab", 1, {"notebook-name": "lab"}, pod_spec(1))
    for pod in bare.pods(3):
        bare.cluster.patch_status(pod, {"phase": "Running"} if pod["spec"].get("nodeName") else TURNED_DOWN)
    seen = listing(bare, capsys)
    assert [(each["kind"], each["name"], each["holds"], each["cause"]) for each in seen["workloads"]] == [
        ("Deployment", "llm", {GPU: "4"}, None),
        ("Notebook", "lab", {}, "Unschedulable"),
    ]
    assert seen["outsideQueues"] == {GPU: "4"}
    assert names(bare, capsys, "notebook/lab") == ["lab"]
    assert "(no queue)" in run(bare, capsys)


def serve(scene, name, replicas, labels, pod):
    template = {"metadata": {"labels": labels}, "spec": pod | {"restartPolicy": "Always"}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    scene.add(Kind("apps", ("v1",), "ReplicaSet", "replicasets"), name, spec)


def test_a_finished_workload_is_listed_while_its_pods_hold_accelerators(bare, capsys):
    _, [node] = pool(bare, 1)
    spec = {"queue": "default", "tasks": [{"name": "a", "replicas": 1, "template": {"spec": pod_spec()}}]}
    job = bare.add(kinds.VOLCANO_JOB, "done", spec, {"state": {"phase": "Failed", "reason": "PodFailed"}})
    assert names(bare, capsys) == []
    occupy(bare, "done-a-0", node, 8, ownerReferences=owned_by(job), annotations={"volcano.sh/task-spec": "a"})
    [report] = listing(bare, capsys)["workloads"]
    assert (report["name"], report["state"], report["holds"]) == ("done", "Finished", {GPU: "8"})
    assert "it has failed: PodFailed" in report["message"]


def test_a_queue_shows_its_share_and_what_it_has_borrowed(bare, capsys):
    spec = {"deserved": {GPU: "16"}, "capability": {GPU: "40"}}
    name = bare.add(kinds.QUEUE, unique("queue"), spec, {"allocated": {GPU: "24"}})["metadata"]["name"]
    rows = [line.split() for line in run(bare, capsys, "--queue", name).splitlines()]
    assert rows[1] == [name, GPU, "16", "40", "24", "8", "[########++++........]", "0", "0"]


def test_free_accelerators_are_counted_by_node_type_as_far_as_the_caller_may_see(bare, capsys, tmp_path):
    selector, nodes = pool(bare, 4)
    occupy(Scene(bare.cluster), "theirs", nodes[0], 3)
    occupy(bare, "ours", nodes[1], 8)
    bare.cluster.patch_status(occupy(bare, "ended", nodes[2], 8), {"phase": "Succeeded"})
    bare.cluster.patch(Ref(kinds.NODE, nodes[3]), {"spec": {"unschedulable": True}})

    def ours():
        return [each for each in listing(bare, capsys)["nodeTypes"] or () if each["type"] in selector.values()]

    amounts = {"total": "32", "unavailable": "8", "free": "13", "freeAsWholeNodes": "8", "emptyNodes": 1}
    assert ours() == [{"type": selector["nvidia.com/gpu.product"], "resource": GPU, "nodes": 4, **amounts}]
    occupy(bare, "small", nodes[2], 1)
    assert f"12 {GPU} are free, and no node is empty." in run(bare, capsys)
    bare.become_member(tmp_path, "*")
    eventually(bare.status)
    assert listing(bare, capsys)["nodeTypes"] is None
    bind(bare, {"rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list"]}]})
    assert eventually(ours)[0]["free"] is None


def test_full_nodes_are_the_cause_and_only_those_who_may_see_the_holders_are_told(scene, capsys, tmp_path):
    selector, nodes = pool(scene, 3)
    other = Scene(scene.cluster)
    theirs = [occupy(other, f"secret-{gpus}", node, gpus) for node, gpus in zip(nodes, (5, 3), strict=False)]
    scene.job(pod=pod_spec(nodeSelector=selector))
    for pod in scene.pods(2):
        scene.cluster.patch_status(pod, TURNED_DOWN)
    report = scene.named("ClusterFull", "the free room would take 1 of the 2 pods")
    assert f"have 16 free; the rest is held by pod/secret-5 in {other.namespace} (5), pod/secret-3" in report["message"]
    assert listing(scene, capsys, "job/train")["workloads"][0]["cause"] == "ClusterFull"

    scene.cluster.patch_status(theirs[0], {"phase": "Succeeded"})
    scene.named("Unschedulable")
    occupy(other, "secret-again", nodes[0], 8)
    scene.named("ClusterFull")
    scene.become_member(tmp_path, "*")
    assert "secret" not in str(scene.named("Unschedulable"))


@pytest.mark.parametrize(("gpus", "overtakers"), [(1, 1), (8, 0)])
def test_a_job_is_told_of_the_smaller_and_newer_ones_that_run(scene, gpus, overtakers):
    labels = in_queue(scene.queue(gpus=8, in_use=gpus))
    large = scene.job("large", 1, labels=labels)

    def is_later():
        probe = scene.cluster.dry_run(
            large | {"metadata": {"name": "probe", "namespace": scene.namespace}, "spec": job_spec(1)}
        )
        return probe["metadata"]["creationTimestamp"] > large["metadata"]["creationTimestamp"]

    eventually(is_later)
    scene.job("newer", 1, pod_spec(gpus), labels=labels)
    scene.bind(pods_of(scene, "newer", 1), phase="Running")
    report = eventually(lambda: next((each for each in scene.status() if each["cause"] == "QueueFull"), None))
    assert report["competitors"]["overtakenBy"] == overtakers
    assert ("1 smaller, newer workload has overtaken it" in report["message"]) == bool(overtakers)
    assert ("0 workloads wait ahead" in report["message"]) != bool(overtakers)


def test_a_failed_job_has_its_reason_and_its_exit_code(scene, capsys):
    scene.job(pods=1, backoffLimit=0)
    ended = {"name": "node", "state": {"terminated": {"exitCode": 3}}}
    scene.bind(scene.pods(1), phase="Failed", containerStatuses=[ended])
    eventually(lambda: listing(scene, capsys, "job/train")["workloads"][0]["cause"] == "Failed")
    [report] = listing(scene, capsys, "job/train")["workloads"]
    assert report["state"] == "Finished"
    assert "BackoffLimitExceeded" in report["message"]
    assert "exit code 3" in report["message"]
    assert "kubectl logs" in report["fix"]


def test_a_gang_that_has_lost_a_pod_is_broken(scene):
    scene.job(pod=pod_spec(subdomain="train"))
    first, second = scene.pods(2)
    scene.bind([first], phase="Running")
    scene.cluster.patch_status(second, TURNED_DOWN)
    report = scene.named("BrokenGang", f"it holds 8 {GPU}")
    assert "requeues it in" in report["fix"]
    assert "priority" not in report["fix"]


def test_one_workload_says_why_it_is_no_gang(scene, capsys):
    scene.job(completions=10, suspend=True)
    assert 'role "main" are no gang' in run(scene, capsys, "job/train")
    assert "run in waves" in scene.status()[0]["noGang"]["main"]
