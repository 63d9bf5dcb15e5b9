import pytest
import yaml

from tests.core import SETTINGS, admitted, cache_of, check, codes, stored
from tests.manifests import (
    GPU,
    child_job,
    cluster_queue,
    container,
    hived_config,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    priority_class,
    resource_quota,
    role,
    template,
)
from webhook.admission.update import review_update
from webhook.kueue import PREBUILT_LABEL, QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.tree import dig, put
from webhook.schedulers.hived import ENABLE, SPEC

HERE = (namespace({keys.SCHEDULER: "hived"}), hived_config(nodes=2))
KUEUE = (local_queue(), cluster_queue(), manifest(kinds.FLAVOR, "gpus"))
OWN = "virtualCluster: default\nleafCellNumber: 8"
# Each level merges the one before nine times over.
MERGE_BOMB = "k0: &k0 {a: 1}\n" + "".join(f"k{n}: &k{n} {{<<: [{f'*k{n - 1},' * 9}]}}\n" for n in range(1, 20))


def test_an_ordinary_gpu_job_is_rewritten_for_it():
    result = admitted(job(2, template(priorityClassName="high")), *HERE, priority_class("high", 7))
    pod = result.obj["spec"]["template"]
    assert (result.pod_groups, pod["spec"]["schedulerName"]) == ([], "hivedscheduler-ds-default")
    assert yaml.safe_load(pod["metadata"]["annotations"][SPEC]) == {
        "virtualCluster": "default",
        "priority": 7,
        "leafCellNumber": 8,
        "ignoreK8sSuggestedNodes": False,
        "affinityGroup": {"name": f"ml/{result.gangs[0].name}", "members": [{"podNumber": 2, "leafCellNumber": 8}]},
    }
    (main,) = pod["spec"]["containers"]
    assert main["resources"] == {"limits": {ENABLE: "1"}}
    assert "pod-leaf-cell-isolation" in dig(main, "env", "NVIDIA_VISIBLE_DEVICES", "valueFrom", "fieldRef", "fieldPath")


def test_a_jobsets_containers_are_rewritten_on_its_jobs_and_only_where_they_have_gpus():
    owner = stored(jobset(role("driver", 1, template(container({"cpu": 1}))), role("workers")), *HERE)
    driver, workers = child_job(owner, "driver"), child_job(owner, "workers")
    assert "metadata" not in admitted(driver, owner, *HERE).obj["spec"]["template"]
    limits = ("spec", "template", "spec", "containers", 0, "resources", "limits")
    assert dig(workers, *limits) == {GPU: "8"}
    assert dig(admitted(workers, owner, *HERE).obj, *limits) == {ENABLE: "1"}


@pytest.mark.parametrize(
    ("workload", "code", "text"),
    [
        (job(labels={keys.QUEUE: "defualt"}), "QueueNotFound", 'Did you mean "default"'),
        (job(1, template(gpus=9)), "QueueTooSmall", "largest node"),
        (job(3), "QueueTooSmall", "more than 16"),
        (job(3, template(gpus=5)), "QueueTooSmall", "cannot hold that many"),
        (jobset(role("a"), role("b", 1, after={"a": "Ready"})), "QueueTooSmall", "keep running"),
        (job(pod=template(annotations={SPEC: "priority: 1"})), "InvalidHivedSpec", "needs a virtualCluster"),
        (job(pod=template(annotations={SPEC: MERGE_BOMB})), "InvalidHivedSpec", "needs a virtualCluster"),
        (job(labels={PREBUILT_LABEL: "w"}), "ContainersFrozen", "Submit it as a JobSet"),
    ],
)
def test_what_it_could_never_place_is_refused(workload, code, text):
    (error,) = check(workload, *HERE).errors
    assert error.code == code
    assert text in error.message


@pytest.mark.parametrize(
    ("workload", "state", "code"),
    [
        (jobset(role("a", 1), role("b", 1, template(gpus=1))), [], "HivedMixedSizes"),
        (job(pod=template(priorityClassName="top")), [priority_class("top", 1001)], "HivedPriorityCapped"),
        (job(), [hived_config() | {"data": {"hivedscheduler.yaml": "["}}], "HivedConfigUnreadable"),
        (jobset(role("a", 1, template(annotations={SPEC: OWN})), role("b", 1)), [], "RoleWithoutGroup"),
        (job(labels={QUEUE_LABEL: "team"}), KUEUE, "GpusHiddenFromKueue"),
    ],
)
def test_what_it_may_fail_at_is_a_warning(workload, state, code):
    assert codes(admitted(workload, *HERE, *state).warnings) == [code]


def test_without_its_config_map_it_is_not_installed():
    assert codes(check(job(), HERE[0]).errors) == ["SchedulerNotInstalled"]
    by_default = admitted(job(), values={"defaults": {"scheduler": "hived"}})
    assert (codes(by_default.warnings), by_default.gangs) == (["DefaultSchedulerNotInstalled"], ())


@pytest.mark.parametrize(("gpus", "errors"), [(16, []), (15, ["AboveResourceQuota"])])
def test_a_gang_is_held_to_a_gpu_quota_although_its_pods_stop_asking_for_gpus(gpus, errors):
    assert codes(check(job(), *HERE, resource_quota({f"requests.{GPU}": gpus})).errors) == errors


@pytest.mark.parametrize(
    ("second", "errors"),
    [
        ({"containers": [container({GPU: 1}), container({GPU: 1}, name="b")]}, ["HivedSharedGpus"]),
        ({"initContainers": [container({GPU: 1}, name="b", restartPolicy="Always")]}, ["HivedSharedGpus"]),
        ({"initContainers": [container({GPU: 1}, name="b")]}, []),
    ],
)
def test_only_one_container_at_a_time_may_ask_for_gpus(second, errors):
    assert codes(check(job(1, template(gpus=1, **second)), *HERE).errors) == errors


@pytest.mark.parametrize(
    ("replicas", "gang", "errors"), [(1, "auto", []), (3, "auto", ["HivedCannotGrow"]), (3, "never", [])]
)
def test_a_gang_cannot_be_scaled_up(replicas, gang, errors):
    old = stored(jobset(role("a", 1, template(gpus=1), replicas=2), labels={keys.GANG: gang}), *HERE)
    new = put(old, ("spec", "replicatedJobs", 0, "replicas"), replicas)
    assert codes(review_update(kinds.JOB_SET, new, old, cache_of(*HERE), SETTINGS).errors) == errors


@pytest.mark.parametrize("state", [HERE, ()], ids=["hived", "volcano"])
def test_a_template_pasted_from_an_admitted_job_ends_as_the_original_would(state):
    pasted = admitted(job(name="first"), *HERE).obj["spec"]["template"]
    result, fresh = admitted(job(pod=pasted), *state), admitted(job(), *state)
    assert (result.pods, result.pod_groups) == (fresh.pods, fresh.pod_groups)
    assert [gang.resources for gang in result.gangs] == [gang.resources for gang in fresh.gangs]
