"""When the node check refuses, when it only warns, and when it says nothing."""

import pytest

from tests.core import SETTINGS, check, codes
from tests.manifests import (
    bare_pod,
    cluster_queue,
    group_pod,
    hived_config,
    job,
    jobset,
    local_queue,
    manifest,
    namespace,
    node,
    pod_group,
    role,
    runtime,
    template,
    trainjob,
    volcano_job,
)
from tests.operator_manifests import ray_cluster, worker_group
from webhook.admission.decide import decide
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys, kinds
from webhook.model.finding import has_errors
from webhook.model.tree import put
from webhook.offline.files import Manifest
from webhook.offline.state import FileCache

CODES = {"ResourceNotOnNodes", "NoNodeMatches", "PodAboveNodes", "NodesTainted", "GangAboveNodes"}
ERROR, WARNING, SILENCE = (True, False), (False, True), (False, False)
SMALL = node(gpus=4)
KUEUE = [local_queue(), cluster_queue(), manifest(kinds.FLAVOR, "gpus")]
IN_KUEUE = {"labels": {QUEUE_LABEL: "team"}}
GATES = [{"name": "example.com/data"}]


def fixed(**labels):
    return namespace({keys.NODES: "fixed"} | {keys.PREFIX + key: value for key, value in labels.items()})


def verdict(obj, *state, values=None):
    result = check(obj, fixed(), *state, values=values)
    return bool(CODES & set(codes(result.errors))), bool(CODES & set(codes(result.warnings)))


def controlled(pod):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1", "controller": True}
    return put(pod, ("metadata", "ownerReferences"), [owner])


def with_spare_task(obj):
    spare = {"name": "spare", "replicas": 2, "template": template(gpus=1)}
    return put(obj, ("spec", "tasks"), [*obj["spec"]["tasks"], spare])


@pytest.mark.parametrize(
    ("obj", "state", "expected"),
    [
        (job(), [], ERROR),
        (jobset(), [], ERROR),
        (trainjob(), [runtime()], ERROR),
        (bare_pod(), [], ERROR),
        (group_pod(2), [], ERROR),
        (volcano_job(), [], ERROR),
        (job(), [fixed(scheduler="none")], ERROR),
        (job(), [fixed(nodes="FIXED")], ERROR),
        (job(suspend=True, **IN_KUEUE), KUEUE, ERROR),
        (job(), [fixed(nodes="unknown")], WARNING),
        (job(), [fixed(nodes="fixd")], WARNING),
        (job(), [namespace()], WARNING),
        (job(), [node("down", 0)], WARNING),
        (job(suspend=True), [], WARNING),
        (jobset(suspend=True), [], WARNING),
        (put(trainjob(), ("spec", "suspend"), True), [runtime()], WARNING),
        (job(pod=template(schedulingGates=GATES)), [], WARNING),
        (with_spare_task(volcano_job(minAvailable=2)), [], WARNING),
        (job(), [fixed(nodes="autoscaled")], SILENCE),
        (job(), [fixed(scheduler="hived"), hived_config()], SILENCE),
        (job(pod=template(schedulerName="other")), [], SILENCE),
        (job(pod=template(schedulerName="other")), [fixed(scheduler="none")], SILENCE),
        (volcano_job(schedulerName="other"), [], SILENCE),
        (job(managedBy="kueue.x-k8s.io/multikueue"), [], SILENCE),
        (controlled(bare_pod()), [], SILENCE),
        (job(0), [], SILENCE),
        (job(pod=template(nodeName="node")), [], SILENCE),
        (job(pod=template(runtimeClassName="unseen")), [], SILENCE),
        (job(pod=template(annotations={"autoscaling.x-k8s.io/consume-provisioning-request": "a"})), [], SILENCE),
        (job(pod=template(tolerations="all")), [], SILENCE),
        (job(**IN_KUEUE), [*KUEUE, cluster_queue(admissionChecks=["provision"])], SILENCE),
        (job(**IN_KUEUE), [local_queue()], SILENCE),
    ],
)
def test_a_pod_above_every_node_is_refused_only_where_that_is_certain(obj, state, expected):
    assert verdict(obj, SMALL, *state) == expected


@pytest.mark.parametrize(
    ("obj", "state", "expected"),
    [
        (job(3), [], ERROR),
        (job(3), [node("down", 0)], WARNING),
        (job(3, labels={keys.GANG: "never"}), [], SILENCE),
        (job(3), [fixed(scheduler="none")], SILENCE),
        (job(3, annotations={keys.MIN_MEMBER: "1"}), [], SILENCE),
        (job(3, template(annotations={"scheduling.k8s.io/group-name": "own"})), [pod_group(minMember=3)], SILENCE),
        (group_pod(3), [], SILENCE),
        (volcano_job(3), [], SILENCE),
        (jobset(role("a", 1), role("b", 1, template(nodeName="node"))), [], SILENCE),
    ],
)
def test_only_a_gang_that_we_make_is_measured_as_a_whole(obj, state, expected):
    assert verdict(obj, node(), *state) == expected


def test_nothing_is_said_while_no_node_is_known():
    assert verdict(job()) == SILENCE


@pytest.mark.parametrize(
    ("values", "expected"),
    [({"defaults": {"nodes": "fixed"}}, ERROR), ({"defaults": {"nodes": "fixed"}, "nodes": {"watch": False}}, SILENCE)],
)
def test_the_chart_sets_the_default_and_can_turn_the_check_off(values, expected):
    assert verdict(job(), SMALL, namespace(), values=values) == expected


def test_a_warning_says_what_would_let_the_job_start():
    (warning,) = check(job(), SMALL).warnings
    assert warning.message.endswith("Use 2 pods of 4. It will wait unless such nodes are added.")


@pytest.mark.parametrize("annotation", ["", "{", "{}", "[1]", '[{"key": 1}]', "[" * 100_000])
def test_default_tolerations_that_cannot_be_read_tolerate_nothing(annotation):
    broken = namespace({keys.NODES: "fixed"}, {"scheduler.alpha.kubernetes.io/defaultTolerations": annotation})
    assert verdict(job(1), node(taints=[{"key": "reserved", "effect": "NoSchedule"}]), broken) == ERROR


@pytest.mark.parametrize(("given", "refused"), [(SMALL, True), (put(SMALL, ("status",), None), False)])
def test_without_a_state_a_node_counts_only_if_it_describes_its_machine(given, refused):
    cache = FileCache([Manifest("input", 1, each) for each in (fixed(), given)], whole=False)
    assert has_errors(decide(kinds.JOB, job(), cache, SETTINGS).findings) == refused


@pytest.mark.parametrize(
    ("counts", "expected"),
    [({"replicas": 1, "minReplicas": 1}, ERROR), ({"replicas": 1}, WARNING), ({"replicas": 0}, SILENCE)],
)
def test_an_autoscaled_ray_group_is_refused_only_if_the_cluster_needs_it(counts, expected):
    cluster = ray_cluster(worker_group(**counts), pod=template(gpus=1), enableInTreeAutoscaling=True)
    assert verdict(cluster, SMALL) == expected
