"""One release, from before its install to after its uninstall. The last test removes it."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cluster import Cluster, Refused, eventually
from tests.manifests import tpu7x
from tests.operations.site import deployed
from tests.operations.stream import Stream
from tests.operations.workloads import child_of, group_of, job, jobset, pods_of, uid
from webhook.model import keys
from webhook.model.kinds import MUTATING_WEBHOOKS, SECRET, VALIDATING_WEBHOOKS, Ref
from webhook.model.tree import labels_of
from webhook.sandbox.release import upgrade_chart


def start_jobs(cluster, namespace):
    """Jobs that Gangkeeper would refuse, or change, if they were submitted to it."""
    manifest = job(namespace, labels={keys.QUEUE: "missing"}, completions=3)
    started = SimpleNamespace(namespace=namespace, job=cluster.create(manifest))
    started.jobset = cluster.create(jobset(namespace, tpu7x()))
    started.child = cluster.create(child_of(started.jobset))
    started.pods = eventually(lambda: pods_of(cluster, started.job))
    return started


@pytest.fixture(scope="module")
def before_the_install(plane):
    with Cluster(plane) as cluster:
        return start_jobs(cluster, cluster.namespace({keys.MODE: "enforce"}))


@pytest.fixture(scope="module")
def site(plane, before_the_install):
    with deployed(plane) as running:
        yield running


@pytest.fixture
def before_the_label(site):
    started = start_jobs(site.cluster, site.namespace(mode=None))
    site.cluster.kubectl("label", "namespace", started.namespace, f"{keys.MODE}=enforce", "--overwrite")
    return started


def helm(site, command, *arguments):
    return site.plane.helm(command, site.release.name, *arguments, f"--namespace={site.release.namespace}").stdout


def queue_of_a_new_job(site, namespace):
    return json.loads(site.cluster.dry_run(job(namespace))["metadata"]["annotations"][keys.DECISION])["queue"]


@pytest.mark.parametrize("when", ["before_the_install", "before_the_label"])
def test_jobs_that_existed_before_keep_running_unchanged(site, request, when):
    cluster, old = site.cluster, request.getfixturevalue(when)
    newcomer = eventually(lambda: group_of(cluster.dry_run(job(old.namespace))) and cluster.create(job(old.namespace)))

    done, kept = old.pods
    cluster.patch_status(done, {"phase": "Succeeded"})  # The third pod then starts.
    cluster.delete(old.child)
    restarted = cluster.create(child_of(old.jobset, attempt=1))
    relabelled = [cluster.patch(each, {"metadata": {"labels": {"team": "a"}}}) for each in (old.job, old.jobset)]
    pods = eventually(lambda: pods_of(cluster, old.job))
    pods += eventually(lambda: pods_of(cluster, restarted))

    assert cluster.get(kept)["metadata"]["resourceVersion"] == kept["metadata"]["resourceVersion"]
    assert [each["spec"] for each in relabelled] == [old.job["spec"], old.jobset["spec"]]
    assert not any(keys.ADMITTED in labels_of(each) for each in [restarted, *relabelled, *pods])
    for pod in pods:
        assert (pod["spec"]["schedulerName"], group_of(pod)) == ("default-scheduler", None)
        assert len(pod["spec"]["containers"]) == 1
    assert eventually(lambda: site.groups(old.namespace)) == {group_of(newcomer): uid(newcomer)}


def test_no_create_fails_across_an_upgrade_and_a_rollback(site):
    cluster, secret = site.cluster, Ref(SECRET, f"{site.release.name}-tls", site.release.namespace)
    cluster.create({"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": "next"}})
    keys_before = cluster.get(secret)["data"]
    with Stream(site) as stream:
        upgrade_chart(site.release, {"defaults": {"queue": "next"}, "webhook": {"timeoutSeconds": 20}})
        site.roll(surge=2)
        assert queue_of_a_new_job(site, stream.namespace) == "next"
        helm(site, "rollback")
        site.roll(surge=2)
        assert queue_of_a_new_job(site, stream.namespace) == "default"
    assert stream.failures == []
    assert cluster.get(secret)["data"] == keys_before


def test_the_emergency_command_switches_it_off_and_an_upgrade_switches_it_on(site):
    cluster, namespace = site.cluster, site.namespace()
    suspended = cluster.create(job(namespace, suspend=True))
    (command,) = re.findall(r"kubectl (delete .*)", helm(site, "status"))
    assert f"kubectl {command}\n" in (Path(__file__).parents[2] / "docs/operations.md").read_text()
    endpoints, site.service.backends = site.service.backends, []
    site.service.cut()
    with pytest.raises(Refused, match="failed calling webhook"):
        cluster.create(job(namespace))

    cluster.kubectl(*command.split())
    assert group_of(eventually(lambda: cluster.create(job(namespace)))) is None
    cluster.patch(suspended, {"spec": {"suspend": False}})
    assert eventually(lambda: site.groups(namespace)) == {group_of(suspended): uid(suspended)}

    site.service.backends = endpoints
    upgrade_chart(site.release, {})
    assert eventually(lambda: group_of(cluster.dry_run(job(namespace))))


def test_a_drained_namespace_takes_no_new_gangs_but_its_admitted_jobs_carry_on(site):
    cluster, namespace = site.cluster, site.namespace()
    suspended = cluster.create(job(namespace, suspend=True))
    tpu_set = cluster.create(jobset(namespace, tpu7x()))
    cluster.kubectl("label", "namespace", namespace, f"{keys.MODE}=disabled", "--overwrite")
    eventually(lambda: not group_of(cluster.dry_run(job(namespace))))

    cluster.patch(suspended, {"spec": {"suspend": False}})
    assert len(cluster.create(child_of(tpu_set))["spec"]["template"]["spec"]["containers"]) == 2
    assert eventually(lambda: set(site.groups(namespace).values()) == {uid(suspended), uid(tpu_set)})


def test_an_uninstall_leaves_nothing_that_blocks_the_cluster_and_running_gangs_keep_their_groups(site):
    cluster, namespace = site.cluster, site.namespace()
    running = cluster.create(job(namespace))
    tpu_set = cluster.create(jobset(namespace, tpu7x()))
    groups = eventually(lambda: len(found := site.groups(namespace)) == 2 and found)

    helm(site, "uninstall")
    site.kill(*site.replicas)

    assert cluster.list(MUTATING_WEBHOOKS) == cluster.list(VALIDATING_WEBHOOKS) == []
    assert cluster.list(SECRET, site.release.namespace) == []
    assert group_of(eventually(lambda: cluster.create(job(namespace)))) is None
    assert uid(cluster.create(child_of(tpu_set)))
    assert site.groups(namespace) == groups
    cluster.delete(running)
    assert eventually(lambda: group_of(running) not in site.groups(namespace))
