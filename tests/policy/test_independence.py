"""Under `gang: auto`, independent tasks are no gang."""

import pytest

from tests.core import admitted, check
from tests.manifests import GPU, TPU, container, job, jobset, queue, role, template
from webhook.model import keys

SWEEP = ["sh", "-c", "python fit.py --seed $JOB_COMPLETION_INDEX"]
INDEX = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}


def running(command=SWEEP, limits=None, env=None, **spec):
    return template(container(limits or {GPU: 1}, command=command, env=env), **spec)


def slice_of(topology):
    return running(limits={TPU: 4}, nodeSelector={"cloud.google.com/gke-tpu-topology": topology})


INDEPENDENT = {
    "a work queue": job(4, completionMode=None),
    "waves": job(4, completions=40),
    "waves that seem to cooperate": job(4, running(subdomain="peers"), completions=40),
    "the index in the command": job(4, running()),
    "the index in a variable": job(4, running(["fit"], env=[{"name": "SHARD", "valueFrom": INDEX}])),
    "the index in a file": job(4, running(["sh", "-c", "echo $JOB_COMPLETION_INDEX > /tmp/shard; fit"])),
    "retries for each index": job(4, backoffLimitPerIndex=1),
    "one node for each": job(4, running(["sh", "-c", "torchrun --nnodes 1 fit.py $JOB_COMPLETION_INDEX"])),
    "single-host slices": job(4, slice_of("2x2")),
    "a JobSet in waves": jobset(role("main", 4, completions=40)),
}
GANGS = {
    "no sign either way": job(4),
    "the index is only printed": job(4, running(["sh", "-c", "echo $JOB_COMPLETION_INDEX; python fit.py"])),
    "the index is only logged": job(4, running(["sh", "-c", 'echo "-> $JOB_COMPLETION_INDEX" >> log; fit'])),
    "a subdomain": job(4, running(subdomain="peers")),
    "the host network": job(4, running(hostNetwork=True)),
    "a slice of several hosts": job(4, slice_of("4x4")),
    "RDMA": job(4, running(limits={GPU: 1, "rdma/hca": 1})),
    "a claim for the fabric": job(4, running(resourceClaims=[{"name": "a", "resourceClaimTemplateName": "all-rdma"}])),
    "a topology": job(4, running(annotations={"kueue.x-k8s.io/podset-required-topology": "rack"})),
    "a second network": job(4, running(annotations={"k8s.v1.cni.cncf.io/networks": "fast"})),
    "a rendezvous variable": job(4, running(env=[{"name": "MASTER_ADDR", "value": "a"}])),
    "a count of nodes": job(4, running(["sh", "-c", "torchrun --nnodes=$N fit.py $JOB_COMPLETION_INDEX"])),
    "its own label": job(4, running(), labels={keys.GANG: "always"}),
    "its own minimum": job(4, running(), annotations={keys.MIN_MEMBER: "4"}),
    "a JobSet that reads its index": jobset(role("main", 4, running())),
}


@pytest.mark.parametrize("obj", INDEPENDENT.values(), ids=INDEPENDENT)
def test_independent_tasks_need_one_pod_and_are_told_why(obj):
    result = admitted(obj)
    assert [gang.counts for gang in result.gangs] == [{"main": 1}]
    assert list(result.as_json()["independentRoles"]) == ["main"]


@pytest.mark.parametrize("obj", GANGS.values(), ids=GANGS)
def test_pods_that_may_need_each_other_stay_a_gang(obj):
    result = admitted(obj)
    assert ([gang.counts for gang in result.gangs], result.independent) == ([{"main": 4}], {})


def test_a_role_in_waves_adds_one_pod_to_its_gang():
    (group,) = admitted(jobset(role("server", 2), role("shards", 50, completions=500))).pod_groups
    assert (group["spec"]["minMember"], group["spec"]["minTaskMember"]) == (3, {"server": 2, "shards": 1})


def test_a_sweep_fits_a_queue_that_holds_one_of_its_pods():
    assert check(job(50, completions=500), queue(capability={GPU: 8})).errors == []
