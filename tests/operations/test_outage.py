"""With every replica dead, only new submissions under enforce stop. This is the table in docs/operations.md."""

from types import SimpleNamespace

import pytest

from tests.cluster import Refused, eventually
from tests.manifests import tpu7x
from tests.operations.site import deployed
from tests.operations.workloads import (
    bare_pod,
    child_of,
    group_of,
    jax_jobset,
    job,
    jobset,
    pods_of,
    uid,
)
from webhook.model import keys
from webhook.model.kinds import EVENT, POD
from webhook.model.tree import dig, labels_of


@pytest.fixture(scope="module")
def site(plane):
    with deployed(plane) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def admitted(site):
    """What was admitted before the outage began."""
    create, namespace = site.cluster.create, site.namespace()
    before = SimpleNamespace(
        namespace=namespace,
        running=create(job(namespace, completions=3)),
        suspended=create(job(namespace, suspend=True)),
        doomed=create(job(namespace)),
        gpu_set=create(jobset(namespace)),
        tpu_set=create(jobset(namespace, tpu7x())),
        jax_set=create(jax_jobset(namespace)),
    )
    before.gpu_job = create(child_of(before.gpu_set))
    jax_job = child_of(before.jax_set)
    jax_job["spec"]["suspend"] = True
    before.jax_job = create(jax_job)
    eventually(lambda: len(site.groups(namespace)) == 5)
    site.kill(*site.replicas)
    return before


@pytest.mark.parametrize("workload", [job, jobset, bare_pod])
def test_a_new_workload_under_enforce_is_refused(site, admitted, workload):
    with pytest.raises(Refused, match=r'failed calling webhook "enforce\.mutate\.gangkeeper\.io"'):
        site.cluster.create(workload(admitted.namespace))


@pytest.mark.parametrize("mode", [None, "disabled", "off", "warn", "audit", "Warn", "wArN", "auDIT", "disAbleD", "oFf"])
def test_workloads_in_other_modes_are_still_created(site, mode):
    namespace = site.namespace(mode)
    for workload in jobset, bare_pod, job:
        created = site.cluster.create(workload(namespace))
        assert keys.ADMITTED not in labels_of(created)
    assert eventually(lambda: pods_of(site.cluster, created))


def test_the_release_and_system_namespaces_are_not_blocked_even_if_labelled(site):
    for namespace in site.release.namespace, "kube-system":
        site.cluster.kubectl("label", "namespace", namespace, f"{keys.MODE}=enforce")
        assert uid(site.cluster.create(bare_pod(namespace)))


def test_an_admitted_job_starts_its_next_pod(site, admitted):
    cluster = site.cluster
    done, _ = eventually(lambda: pods_of(cluster, admitted.running))
    cluster.patch_status(done, {"phase": "Succeeded"})
    pods = eventually(lambda: pods_of(cluster, admitted.running), interval=0.3)
    assert uid(done) not in map(uid, pods)
    assert {group_of(pod) for pod in pods} == {group_of(admitted.running)}


def test_pods_of_other_controllers_are_still_created(site, admitted):
    site.cluster.kubectl("--namespace", admitted.namespace, "create", "deployment", "board", "--image=board")
    assert eventually(lambda: site.cluster.list(POD, admitted.namespace, labels="app=board"))


def test_a_gpu_jobset_restarts_into_the_group_that_it_has(site, admitted):
    site.cluster.delete(admitted.gpu_job)
    again = site.cluster.create(child_of(admitted.gpu_set, attempt=1))
    for pod in eventually(lambda: pods_of(site.cluster, again)):
        assert pod["spec"]["schedulerName"] == "volcano"
        assert site.groups(admitted.namespace)[group_of(pod)] == uid(admitted.gpu_set)


def test_updates_still_work(site, admitted):
    site.cluster.patch(admitted.suspended, {"metadata": {"labels": {"team": "a"}}, "spec": {"suspend": False}})
    assert eventually(lambda: pods_of(site.cluster, admitted.suspended))


def test_deleting_a_job_still_works_and_removes_its_podgroup(site, admitted):
    site.cluster.delete(admitted.doomed, "Foreground")
    eventually(lambda: site.cluster.find(admitted.doomed) is None)
    assert eventually(lambda: group_of(admitted.doomed) not in site.groups(admitted.namespace))


def test_jobs_and_pods_whose_containers_need_editing_wait_until_the_webhook_is_back(site, admitted):
    """This test must come last, because it ends the outage."""
    cluster = site.cluster
    with pytest.raises(Refused, match=r"containers\.mutate\.gangkeeper\.io"):
        cluster.create(child_of(admitted.tpu_set))
    cluster.patch(admitted.jax_job, {"spec": {"suspend": False}})
    about = f"involvedObject.uid={uid(admitted.jax_job)},reason=FailedCreate"
    events = eventually(lambda: cluster.list(EVENT, admitted.namespace, fields=about))
    assert "containers.mutate.gangkeeper.io" in events[0]["message"]

    site.start()
    split = cluster.create(child_of(admitted.tpu_set))
    assert len(split["spec"]["template"]["spec"]["containers"]) == 2
    pods = eventually(lambda: pods_of(cluster, admitted.jax_job))
    ranks = [
        dig(container, "env", "JAX_PROCESS_ID", "value") for pod in pods for container in pod["spec"]["containers"]
    ]
    assert sorted(ranks) == ["0", "1", "2", "3"]
