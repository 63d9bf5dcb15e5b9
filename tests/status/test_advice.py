"""What `status` adds to a cause: who holds the queue, whether waiting can help, and what a container did."""

import json

from tests.chart.helm import render
from tests.cluster import eventually, unique
from tests.status.scene import GPU, Scene, pod_spec, role
from webhook.cli.main import main
from webhook.model import keys, kinds
from webhook.model.kinds import Ref


def in_queue(queue):
    return {keys.QUEUE: queue["metadata"]["name"]}


def run(scene, capsys, *arguments):
    assert main(["status", f"--kubeconfig={scene.kubeconfig}", "-n", scene.namespace, *arguments]) == 0
    return capsys.readouterr().out


def test_a_full_queue_names_its_holders_as_far_as_the_caller_may_see(scene, capsys, tmp_path):
    queue, other = scene.queue(gpus=32, in_use=32), Scene(scene.cluster, {keys.MODE: "enforce"})
    name = queue["metadata"]["name"]
    scene.job("holder", labels=in_queue(queue))
    scene.bind(scene.pods(2), phase="Running")
    other.job("theirs", labels=in_queue(queue))
    scene.cluster.patch_status(other.groups()[0], {"phase": "Running"})
    for each in ("first", "second"):
        scene.job(each, pods=1, labels=in_queue(queue))
    scene.pods(4)
    scene.groups(3)

    [second] = json.loads(run(scene, capsys, "job/second", "-o", "json"))["workloads"]
    assert f"held by job/holder, job/theirs in {other.namespace}; 1 workload waits ahead" in second["message"]
    assert second["competitors"]["holders"][1] == {"namespace": other.namespace, "workload": "job/theirs"}
    summary = {"name": name, "capacity": {GPU: "32"}, "inUse": {GPU: "32"}, "running": 1, "waiting": 2}
    summary |= {"clusterQueue": None, "share": {}, "limit": {GPU: "32"}, "borrowed": {}}
    assert json.loads(run(scene, capsys, "-o", "json"))["queues"] == [summary]
    assert [name, GPU, "-", "32", "32", "-", f"[{'#' * 20}]", "1", "2"] in map(
        str.split, run(scene, capsys).splitlines()
    )

    rule = {"apiGroups": ["*"], "resources": ["queues"], "verbs": ["list"]}
    scene.become_member(tmp_path, "*")
    bind(scene, {"rules": [rule]})

    def as_a_member():
        message = run(scene, capsys, "job/second", "-o", "wide")
        assert "held by job/holder; 1 workload waits ahead of this one; workloads in other namespaces" in message
        return True

    eventually(as_a_member)


def bind(scene, cluster_role):
    rbac = kinds.Kind("rbac.authorization.k8s.io", ("v1",), "ClusterRole", "clusterroles", namespaced=False)
    name = scene.add(rbac, unique("status"), top={"rules": cluster_role["rules"]})["metadata"]["name"]
    subject = {"kind": "ServiceAccount", "name": "member", "namespace": scene.namespace}
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [subject]}
    scene.add(rbac._replace(name="ClusterRoleBinding"), name, top=binding)


def test_the_charts_cluster_role_leaves_nothing_unread(scene, tmp_path):
    manifests = render({"status": {"clusterRole": True}})
    [cluster_role] = (each for each in manifests if each["metadata"]["name"] == "gangkeeper-status")
    assert {verb for rule in cluster_role["rules"] for verb in rule["verbs"]} == {"get", "list"}
    scene.node()
    scene.job(pods=1, labels=in_queue(scene.queue(gpus=8, in_use=8, parent=scene.queue()["metadata"]["name"])))
    scene.job("unmade", pod=pod_spec(serviceAccountName="missing"))
    scene.become_member(tmp_path, "secrets")
    bind(scene, cluster_role)
    expected = [("QueueFull", []), ("NotCreated", [])]
    eventually(lambda: [(each["cause"], each["unread"]) for each in scene.status()] == expected)


def test_waiting_is_not_advised_for_a_gang_that_the_nodes_cannot_hold(scene):
    scene.node(gpus=4)
    scene.job(labels=in_queue(scene.queue(gpus=16, in_use=16)))
    assert "Wait" not in scene.named("NoSuchNode", f"a pod needs 8 {GPU}")["fix"]
    scene.node()
    assert "Wait" not in scene.named("QueueFull", "it would not fit even on empty nodes")["fix"]
    scene.node()
    eventually(lambda: scene.named("QueueFull")["fix"].startswith("Wait"))


def test_a_container_that_crashes_or_has_no_image_is_named(scene):
    scene.job(pods=1, pod=pod_spec(restartPolicy="OnFailure"))
    [pod] = scene.pods(1)
    pulling = {"name": "node", "state": {"waiting": {"reason": "ErrImagePull", "message": "no such tag"}}}
    scene.bind([pod], containerStatuses=[pulling])
    assert "imagePullSecrets" in scene.named("Starting", "ErrImagePull: no such tag")["fix"]
    last = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
    crashing = {"name": "node", "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    scene.cluster.patch_status(pod, {"phase": "Running", "containerStatuses": [crashing | {"lastState": last}]})
    report = scene.named("CrashLoop", "its last run ended with exit code 137 (OOMKilled)")
    assert report["state"] == "Running"
    assert report["fix"].endswith(f"-c node -n {scene.namespace} --previous")


def test_not_created_gives_the_fix_for_pod_security(scene):
    enforced = {"pod-security.kubernetes.io/enforce": "baseline"}
    scene.cluster.patch(Ref(kinds.NAMESPACE, scene.namespace), {"metadata": {"labels": enforced}})
    scene.job(pod=pod_spec(hostNetwork=True))
    assert "spec.template.spec.hostNetwork" in scene.named("NotCreated", "violates PodSecurity")["fix"]


def test_not_created_foresees_a_limit_range(bare):
    bare.add(kinds.LIMIT_RANGE, "small", {"limits": [{"type": "Container", "max": {GPU: "4"}}]})
    bare.add(kinds.JOB_SET, "llm", {"replicatedJobs": [role("a")]})
    bare.named("NotCreated", "LimitRange")


def test_a_template_that_kubernetes_would_reject_is_invalid(bare):
    entry = role("a")
    entry["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = "Not_A_Name"
    bare.add(kinds.JOB_SET, "llm", {"replicatedJobs": [entry]})
    bare.named("Invalid", "Not_A_Name")
