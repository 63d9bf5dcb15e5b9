import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import admitted, cache_of, check, codes, stored
from tests.manifests import (
    TOPOLOGY,
    TPU,
    TPU7X,
    bare_pod,
    child_job,
    container,
    group_pod,
    job,
    jobset,
    limit_range,
    namespace,
    priority_class,
    role,
    runtime,
    template,
    tpu7x,
    trainer_role,
    trainjob,
)
from tests.strategies import templates
from webhook.gangs.requests import defaults_in, pod_limits, pod_requests, written
from webhook.model import keys
from webhook.model.tree import dig, put
from webhook.workloads.kinds.runtime import POD_INDEX, render

WHOLE_HOST = container({TPU: 4})
ALWAYS = {keys.PARALLEL_CONTAINERS: "always"}
ACCELERATOR = next(iter(TPU7X))
OWN_TOPOLOGY = ("metadata", "annotations", "cloud.google.com/gke-tpu-slice-topology")


def names(result, role_name="main"):
    return [each["name"] for each in result.pods[role_name]["spec"]["containers"]]


def affinity(*terms, key=ACCELERATOR):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": values}]} for values in terms]
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}


def mounting(source, path="/data", **mount):
    pod = tpu7x(volumeMounts=[{"name": "data", "mountPath": path, **mount}])
    return put(pod, ("spec", "volumes"), [{"name": "data", **source}])


def rules(count):
    on_exit = {"containerName": "main", "operator": "In", "values": [1]}
    return {"rules": [{"action": "FailJob", "onExitCodes": on_exit}] * count}


SPLIT = {
    "a node selector": tpu7x(),
    "an instance type": template(WHOLE_HOST, nodeSelector={"node.kubernetes.io/instance-type": "tpu7x-standard-4t"}),
    "every term of an affinity": template(WHOLE_HOST, affinity=affinity(["tpu7x"], ["tpu7x"])),
    "the TPU runtime's port": tpu7x(ports=[{"containerPort": 8471}]),
    "a script that only reads a rank": tpu7x(command=["sh", "-c", "echo RANK=$RANK"]),
    "or prints one": tpu7x(args=['echo "up; (RANK=$TPU_WORKER_ID)" && train --RANK=1 MY_RANK=2']),
    "or passes one on": tpu7x(args=['RANK="${RANK}" train']),
    "several pods with no topology": tpu7x(topology=None),
    "a slice of several hosts in a pool of single ones": put(tpu7x(topology="2x2x1"), OWN_TOPOLOGY, "2x2x2"),
    "an index that is only printed": tpu7x(args=["echo $JOB_COMPLETION_INDEX; train"]),
    "a flag that only starts like a port": tpu7x(args=["train --portion=2 --profiler-port=1"]),
    "a short sleep": tpu7x(command=["sh", "-c", "sleep 5; train"]),
    "a wait that follows a failure": tpu7x(command=["sh", "-c", "train || sleep infinity"]),
    "shared memory": mounting({"emptyDir": {"medium": "Memory"}}, "/dev/shm/"),
    "a volume that is only read": mounting({"hostPath": {"path": "/mnt"}}, readOnly=True),
    "a bucket": mounting({"csi": {"driver": "gcsfuse.csi.storage.gke.io"}}),
    "a volume that all hosts share": mounting({"nfs": {"server": "files", "path": "/"}}),
}
SILENT = {
    "another generation": job(pod=template(WHOLE_HOST, nodeSelector={ACCELERATOR: "tpu-v6e-slice"})),
    "one term of two": job(pod=template(WHOLE_HOST, affinity=affinity(["tpu7x"], ["tpu-v5p-slice"]))),
    "one chip": job(pod=tpu7x({TPU: "1"}, topology="1x1x1")),
    "an opt-out": job(pod=tpu7x(), labels={keys.PARALLEL_CONTAINERS: "Never"}),
    "a tool that splits by default": job(pod=tpu7x(command=["torchrun"]), labels={"xpk.google.com/workload": "x"}),
}
RISKY = {
    "serves port 9000": tpu7x(ports=[{"containerPort": 9000}]),
    "readinessProbe uses the network": tpu7x(readinessProbe={"tcpSocket": {"port": 8471}}),
    "torchrun": tpu7x(command=["python", "-m", "torch.distributed.run"]),
    "MPI": tpu7x(args=["mpirun -n 4 train"]),
    "sets TPU_WORKER_ID": tpu7x(env=[{"name": "TPU_WORKER_ID", "value": "0"}]),
    "sets WORLD_SIZE": tpu7x(args=['echo hi; bash -c "A=$(hostname) WORLD_SIZE=4 train"']),
    "sets RANK": tpu7x(command=["sh", "-c", "cd /; export RANK=0; train"]),
    "its slice has one host": tpu7x(topology="2x2x1"),
    "slice has one host": template(WHOLE_HOST, nodeSelector=TPU7X, affinity=affinity(["2x2x1"], key=TOPOLOGY)),
    "has one host": put(tpu7x(topology="4x4x4"), OWN_TOPOLOGY, "2x2x1"),
    '"--port"': tpu7x(args=["serve", "--port=9000"]),
    '"sshd"': tpu7x(command=["/usr/sbin/sshd", "-D"]),
    '"ray start"': tpu7x(command=["ray", "start", "--block"]),
    "waits for kubectl exec": tpu7x(command=["sh", "-c", "tar xf code.tar && sleep infinity"]),
    "for kubectl exec": tpu7x(command=["tail", "-f", "/dev/null"]),
    "kubectl exec": tpu7x(command=["/bin/bash", "-c"], args=["sleep 86400"]),
    "command waits": tpu7x(args=["while true; do sleep 30; done"]),
    "completion index": tpu7x(args=["train --shard=$(JOB_COMPLETION_INDEX)"]),
    "uses the pod's completion index": tpu7x(env=[{"name": "SHARD", "valueFrom": POD_INDEX}]),
    "sets TPU_VISIBLE_CHIPS": tpu7x(args=["TPU_VISIBLE_CHIPS=0,1,2,3 train"]),
    "sets TPU_HOST_BOUNDS": tpu7x(env=[{"name": "TPU_HOST_BOUNDS", "value": "1,1,2"}]),
}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
PRIVATE_VOLUMES = {
    "emptyDir": mounting({"emptyDir": {}}),
    "no source": mounting({}),
    "hostPath": mounting({"hostPath": {"path": "/dev/shm"}}, "/dev/shm"),
    "ephemeral": mounting({"ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}}),
    "inline CSI": mounting({"csi": {"driver": "ramdisk.example.com"}}),
    "a folder for each pod": mounting({"nfs": {"server": "files", "path": "/"}}, subPathExpr="$(POD_NAME)"),
}
CLAIMING = put(tpu7x(), ("spec", "containers", 0, "resources", "claims"), [{"name": "nic"}])
IMPOSSIBLE = {
    "Pathways": job(pod=tpu7x(args=["--resource_manager_address=head:29001"])),
    "claims": job(pod=put(CLAIMING, ("spec", "resourceClaims"), [{"name": "nic", "resourceClaimName": "nic"}])),
    "1 example.com/nic has no valid half": job(pod=tpu7x({"example.com/nic": 1})),
    "3Gi hugepages-1Gi has no valid half": job(pod=tpu7x({"hugepages-1Gi": "3Gi", "cpu": 4})),
    "22 rules": job(pod=tpu7x(), podFailurePolicy=rules(11)),
}


@pytest.mark.parametrize("pod", SPLIT.values(), ids=SPLIT)
def test_a_whole_tpu7x_host_is_split(pod):
    result = admitted(job(pod=pod))
    assert (names(result), codes(result.warnings)) == (["main", "main-2"], ["TpuSplit"])


@pytest.mark.parametrize("workload", SILENT.values(), ids=SILENT)
def test_other_pods_are_left_in_silence(workload):
    result = admitted(workload)
    assert (names(result), result.warnings) == (["main"], [])


@pytest.mark.parametrize(("reason", "pod"), RISKY.items(), ids=RISKY)
def test_what_a_copy_would_break_is_split_only_on_demand(reason, pod):
    result = admitted(job(pod=pod))
    assert names(result) == ["main"]
    assert reason in result.warnings[0].message
    assert names(admitted(job(pod=pod, labels=ALWAYS))) == ["main", "main-2"]


@pytest.mark.parametrize("pod", PRIVATE_VOLUMES.values(), ids=PRIVATE_VOLUMES)
def test_a_volume_that_each_host_had_to_itself_is_not_shared_with_a_twin(pod):
    result = admitted(job(pod=pod))
    assert (names(result), codes(result.warnings)) == (["main"], ["TpuNotSplit"])
    assert 'volume "data"' in result.warnings[0].message


@pytest.mark.parametrize("workload", [bare_pod(tpu7x(topology=None)), job(1, tpu7x(topology=None))], ids=["Pod", "Job"])
def test_a_pod_that_is_alone_is_split_only_on_demand(workload):
    result = admitted(workload)
    assert (names(result), codes(result.warnings)) == (["main"], ["TpuNotSplit"])
    by_its_namespace = admitted(workload, namespace(ALWAYS))
    assert (names(by_its_namespace), codes(by_its_namespace.warnings)) == (["main", "main-2"], ["TpuSplit"])
    by_its_author = admitted(put(workload, ("metadata", "labels"), ALWAYS))
    assert (names(by_its_author), by_its_author.warnings) == (["main", "main-2"], [])


@pytest.mark.parametrize(("reason", "workload"), IMPOSSIBLE.items(), ids=IMPOSSIBLE)
def test_what_has_no_half_is_never_split(reason, workload):
    result = admitted(put(workload, ("metadata", "labels"), ALWAYS))
    assert (names(result), codes(result.warnings)) == (["main"], ["TpuNotSplit"])
    assert reason in result.warnings[0].message


def test_insisting_on_tpus_of_no_known_generation_is_an_error():
    assert codes(check(job(pod=template(WHOLE_HOST), labels=ALWAYS)).errors) == ["TpuGenerationUnknown"]


def test_the_twin_refers_to_itself():
    cpus = {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"containerName": "main", "resource": "limits.cpu"}}}
    result = admitted(job(pod=tpu7x({"cpu": 3}, env=[cpus]), podFailurePolicy=rules(1)))
    twin = result.pods["main"]["spec"]["containers"][1]
    assert dig(twin, "env", 0, "valueFrom", "resourceFieldRef", "containerName") == "main-2"
    copied = result.obj["spec"]["podFailurePolicy"]["rules"]
    assert [rule["onExitCodes"]["containerName"] for rule in copied] == ["main", "main-2"]
    assert codes(result.warnings) == ["TpuSplit", "TpuSplitUnpinsCpus"]


def test_a_jobset_is_split_on_its_jobs_even_with_no_scheduler():
    workload = jobset(role("slice", pod=tpu7x()))
    owner = stored(workload, namespace({keys.SCHEDULER: "none"}))
    assert (
        dig(owner, "spec", "replicatedJobs", 0, "template", "spec")
        == workload["spec"]["replicatedJobs"][0]["template"]["spec"]
    )
    child = admitted(child_job(owner, "slice"), owner, namespace({keys.MODE: "disabled"}))
    assert names(child) == ["main", "main-2"]
    assert admitted(child.obj, owner).obj == child.obj


def test_a_container_that_no_limit_range_would_pass_is_not_made_worse():
    result = admitted(job(pod=tpu7x(requests={"cpu": 4})), limit_range(default={"cpu": 2}))
    assert (names(result), codes(result.warnings)) == (["main"], ["OutsideLimitRange", "TpuNotSplit"])


def test_twins_that_a_later_webhook_set_apart_are_warned_of():
    edited = put(admitted(group_pod(2, tpu7x())).obj, ("spec", "containers", 0, "env"), [{"name": "TOKEN"}])
    result = admitted(edited)
    assert (result.obj, codes(result.warnings)) == (edited, ["TpuTwinDiffers"])


def test_a_copy_with_its_original_container_back_is_split_as_the_original_was():
    first = admitted(job(pod=tpu7x(), podFailurePolicy=rules(1))).obj
    assert admitted(put(first, ("spec", "template", "spec", "containers"), tpu7x()["spec"]["containers"])).obj == first


def test_a_jax_job_with_no_owner_keeps_its_ranks_on_a_second_pass():
    rendered = render(trainjob(numNodes=3), runtime(trainer_role(tpu7x()), policy={"jax": {}}), "")
    first = admitted(child_job(stored(jobset(*rendered["spec"]["replicatedJobs"])), "node"))
    assert names(first) == ["node", "node-2"]
    assert admitted(first.obj).obj == first.obj


def test_trainers_jax_ranks_are_renumbered():
    result = admitted(trainjob(numNodes=3), runtime(trainer_role(tpu7x()), policy={"jax": {}}))
    containers = result.pods["node"]["spec"]["containers"]
    assert [dig(each, "env", "JAX_NUM_PROCESSES", "value") for each in containers] == ["6", "6"]
    assert [dig(each, "env", "JAX_PROCESS_ID", "value") for each in containers] == ["0", "1"]


@pytest.mark.parametrize(("pods", "warnings"), [(4, ["TpuSplit"]), (2, ["TpuSliceMismatch", "TpuSplit"])])
def test_a_slice_needs_a_pod_for_each_host(pods, warnings):
    assert codes(admitted(job(pods, tpu7x(topology="2x2x4"))).warnings) == warnings


@given(templates(tpus=True), st.sampled_from([[], [limit_range(defaultRequest={"cpu": "100m"}, default={"cpu": 64})]]))
def test_a_split_keeps_every_total_gives_a_valid_pod_and_is_idempotent(pod, ranges):
    state = (priority_class("low"), priority_class("high"), *ranges)
    cache, result = cache_of(*state), admitted(bare_pod(pod, labels=ALWAYS), *state)
    containers = result.obj["spec"]["containers"]
    assert len(containers) == len(pod["spec"]["containers"]) + 1
    for measure in (pod_requests, pod_limits):
        assert measure(result.obj, defaults_in(cache, "ml"), cache) == measure(pod, defaults_in(cache, "ml"), cache)

    assert len({each["name"] for each in containers}) == len(containers)
    assert sum(len(each.get("ports", ())) for each in containers) <= 1
    for each in containers:
        limits = written(each, "limits")
        assert re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", each["name"])
        assert all(amount <= limits.get(name, amount) for name, amount in written(each, "requests").items())
        assert limits.get(TPU) in (None, 2000)

    assert admitted(result.obj, *state).obj == result.obj
