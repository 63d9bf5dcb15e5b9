"""Each finding: what brings it about, and that it names the field, the value and the fix."""

import pytest

from tests.core import admitted, check, codes
from tests.manifests import (
    GPU,
    GROUP_NAME,
    bare_pod,
    container,
    job,
    jobset,
    limit_range,
    manifest,
    namespace,
    owned_by,
    pod_group,
    priority_class,
    queue,
    resource_quota,
    role,
    runtime,
    template,
    trainjob,
    volcano_job,
)
from webhook.model import keys, kinds
from webhook.model.tree import put

ONLY_A = namespace(annotations={keys.ALLOWED_QUEUES: "a, b", keys.ALLOWED_PRIORITY_CLASSES: "low"})
SMALL = queue(capability={GPU: 15})
HIGH = template(priorityClassName="high")
IN_ML = {"metadata": {"name": "runtime", "namespace": "ml"}}
TEAMS = ",".join(f"team-{letter}" for letter in "abcdefghijk")
EIGHT_CPUS = job(pod=template(container(requests={"cpu": 8})))
OWN_QUEUE = put(
    runtime(podGroupPolicy={"volcano": {}}), ("spec", "template", "metadata", "annotations", keys.QUEUE_NAME), "theirs"
)
REPLICA_SET = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web", "uid": "1"}}


ORG = queue("org", capability={GPU: 24})


def guaranteed(name, gpus):
    return queue(name, parent="org", guarantee={"resource": {GPU: gpus}})


def in_queue(name):
    return job(labels={keys.QUEUE: name})


# The code, the workload, the cluster, and a part of the finding.
FAILURE_RULE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
REFUSALS = [
    (
        "QueueNotFound",
        in_queue("reserch"),
        [queue("research")],
        'queue]: queue "reserch" does not exist. Did you mean "research"?',
    ),
    ("QueueNotFound", job(), [namespace({keys.QUEUE: "gone"})], "Namespace[ml].metadata.labels[gangkeeper.io/queue]"),
    ("QueueNotFound", volcano_job(queue="gone"), [], 'spec.queue: queue "gone"'),
    ("QueueClosed", job(), [queue(state="Closing")], "is Closing"),
    ("QueueNotAllowed", job(), [ONLY_A], 'Use "a" or "b"'),
    ("QueueNotALeaf", job(), [queue("child", parent="default")], 'Use one below it: "child"'),
    ("QueueNotALeaf", in_queue("root"), [queue("root")], '"root" holds other queues'),
    ("QueueTooSmall", job(), [SMALL], "spec.parallelism: 2 pods need 16 nvidia.com/gpu together"),
    ("QueueTooSmall", job(), [queue(capability={GPU: 0})], "never hold more than 0"),
    ("QueueTooSmall", job(), [queue(parent="org"), queue("org", capability={GPU: 8})], 'is under "org"'),
    ("QueueTooSmall", jobset(role("a", 1), role("b", 1, after={"a": "Ready"})), [SMALL], "keep running"),
    (
        "QueueTooSmall",
        job(),
        [queue(parent="org"), ORG, guaranteed("other", 9)],
        "guarantees, can never give it more than 15",
    ),
    ("QueueTooSmall", volcano_job(), [SMALL], "spec.tasks: 2 pods need 16"),
    ("QueueTooSmall", pod_group(minResources={GPU: 16}), [SMALL], "spec.minResources"),
    ("TwoQueues", job(labels={keys.QUEUE: "default"}, annotations={keys.QUEUE_NAME: "b"}), [], "Keep one"),
    ("PriorityClassNotFound", jobset(role("a"), role("b", 0, HIGH)), [priority_class("higher")], 'mean "higher"'),
    ("PriorityClassNotFound", job(), [namespace({keys.PRIORITY_CLASS: "gone"})], "Namespace[ml]"),
    (
        "PriorityClassNotAllowed",
        job(2, HIGH, labels={keys.QUEUE: "a"}),
        [ONLY_A, queue("a"), priority_class("high")],
        'Use "low"',
    ),
    ("AboveResourceQuota", job(), [resource_quota({f"requests.{GPU}": 15})], '"quota" allows 15'),
    ("AboveResourceQuota", job(), [resource_quota({"pods": 1})], "2 pods must exist together"),
    ("LimitMissing", jobset(role("a", pod=template(container(requests={GPU: 1})))), [], "Add limits"),
    ("LimitMismatch", trainjob(resourcesPerNode={"requests": {GPU: 1}}), [runtime()], "spec.trainer.resourcesPerNode"),
    ("FractionalDevice", job(pod=template(gpus=0.5)), [], "whole units, not 500m"),
    ("UnknownResource", job(pod=template(container({"gpu": 8}))), [], 'Did you mean "nvidia.com/gpu"'),
    ("UnusableRestartPolicy", jobset(role("a", pod=template(restartPolicy="Always"))), [], 'with "Always"'),
    ("TooManyFailureRules", jobset(role("a", podFailurePolicy={"rules": [FAILURE_RULE] * 21})), [], "Use at most 20"),
    ("RuntimeNotFound", trainjob(), [put(runtime(), ("kind",), "TrainingRuntime") | IN_ML], "set runtimeRef.kind"),
    ("QueueNotAllowed", in_queue("team-k1"), [namespace(annotations={keys.ALLOWED_QUEUES: TEAMS})], 'Use "team-k",'),
    ("CompletionsMissing", jobset(role("a", completions=None)), [], "Set completions: 2"),
    ("UnknownDependency", jobset(role("data"), role("b", after={"dat": "Ready"})), [], 'Did you mean "data"'),
    ("TooManyRoles", jobset(*(role(f"r{index}") for index in range(501))), [], "501 roles"),
    ("RuntimeNotFound", trainjob("runtim"), [runtime()], 'Did you mean "runtime"'),
    ("InvalidNumNodes", trainjob(numNodes=0), [runtime()], "Use 1 or more"),
    ("InvalidMinMember", job(annotations={keys.MIN_MEMBER: "3"}), [], "from 1 to 2"),
    ("GroupSizeMissing", bare_pod(labels={keys.GROUP: "ring"}), [], 'group "ring" has no size'),
    ("InvalidLabel", job(labels={keys.GANG: "yes"}), [], 'Use "auto", "always" or "never"'),
    ("InvalidTopology", job(annotations={"volcano.sh/network-topology-highest-tier": "-1"}), [], '"-1" is not valid'),
    ("InvalidField", job(pod=template(container({"memory": "8GB"}))), [], "limits[memory]: must be a quantity such as"),
    ("InvalidField", job("4", completions=4), [], 'spec.parallelism: must be a 32-bit whole number, but is "4"'),
    ("OwnSchedulingNotAllowed", job(pod=template(schedulerName="other")), [ONLY_A], 'scheduler "other"'),
    ("OutsideTheQueues", owned_by(bare_pod(), REPLICA_SET), [ONLY_A], "this pod names none"),
]

WARNINGS = [
    ("QueueNotReady", job(), [queue(state=None)], "has no state yet"),
    ("AboveScopedQuota", job(), [resource_quota({"pods": 1}, scopes=["NotTerminating"])], "Its scope covers"),
    ("QuotaNeedsResource", job(), [resource_quota({"limits.cpu": 9})], "Set limits.cpu"),
    ("OutsideLimitRange", EIGHT_CPUS, [limit_range(default={"cpu": 1})], "default limit, 1. Set limits.cpu"),
    ("OutsideLimitRange", EIGHT_CPUS, [limit_range(max={"cpu": 7})], "maximum, 7"),
    ("OutsideLimitRange", EIGHT_CPUS, [limit_range(min={"cpu": 9})], "minimum, 9"),
    ("TrainerGroupInOtherQueue", trainjob(labels={keys.QUEUE: "default"}), [OWN_QUEUE], 'to queue "theirs"'),
    ("MisplacedKey", job(pod=template(annotations={keys.MIN_MEMBER: "1"})), [], "Move it to metadata.annotations"),
    ("MisplacedKey", jobset(role("a", annotations={keys.QUEUE_NAME: "b"})), [], "of the workload or the pod template"),
    ("RuntimeClassNotFound", job(pod=template(runtimeClassName="kata")), [], '"kata" does not exist'),
    ("TopologyWithoutTier", job(annotations={"volcano.sh/network-topology-mode": "hard"}), [], "enforces nothing"),
    ("OwnScheduling", job(pod=template(workloadRef={"name": "w"})), [], "Kubernetes' own gang scheduling"),
    ("RoleWithoutGroup", jobset(role("a", pod=template(annotations={GROUP_NAME: "g"})), role("b")), [], '"b" does not'),
    ("MinMemberWithoutGang", job(completionMode=None, annotations={keys.MIN_MEMBER: "2"}), [], '"always"'),
    ("UnknownKey", job(labels={"gangkeeper.io/qeueu": "a"}), [], "Did you mean gangkeeper.io/queue?"),
    ("MisplacedKey", job(labels={keys.MODE: "off"}), [], "a label of the namespace"),
    ("InvalidNamespaceLabel", job(), [namespace({keys.MODE: "enforcing"})], '"enforce" applies'),
]

QUIET = {
    "exactly the capability": (job(), [queue(capability={GPU: 16})]),
    "a queue's own guarantee is its own": (job(), [ORG, guaranteed("default", 16), guaranteed("other", 16)]),
    "its own group needs fewer pods": (
        job(9, template(annotations={GROUP_NAME: "own"})),
        [pod_group(minMember=2), queue(capability={GPU: 16})],
    ),
    "a slip on the namespace and a service's pod": (
        owned_by(bare_pod(), REPLICA_SET),
        [namespace({keys.SCHEDULER: "hived"})],
    ),
    "within a LimitRange": (EIGHT_CPUS, [limit_range(min={"cpu": 8}, max={"cpu": 8})]),
    "zero cpu is no limit": (job(pod=template(container({"cpu": 1}))), [queue(capability={"cpu": 0})]),
    "a finished stage has let go": (jobset(role("a", 1), role("b", 1, after={"a": "Complete"})), [SMALL]),
    "a work queue runs pod by pod": (job(9, completionMode=None), [SMALL]),
    "a minimum that fits": (job(9, annotations={keys.MIN_MEMBER: "1"}), [SMALL]),
    "a device counts in a quota only as a request": (job(), [resource_quota({f"limits.{GPU}": 1})]),
    "no scheduler, no queue": (job(), [namespace({keys.SCHEDULER: "none", keys.QUEUE: "gone"})]),
    "another cluster's job": (job(managedBy="kueue.x-k8s.io/multikueue"), [SMALL]),
    "its own group has its own queue": (
        job(pod=template(annotations={GROUP_NAME: "own"})),
        [SMALL, pod_group(queue="other")],
    ),
    "a runtime class that exists": (
        job(pod=template(runtimeClassName="kata")),
        [manifest(kinds.RUNTIME_CLASS, "kata")],
    ),
}


@pytest.mark.parametrize(("code", "workload", "state", "text"), REFUSALS, ids=[row[0] for row in REFUSALS])
def test_what_is_certain_is_refused(code, workload, state, text):
    result = check(workload, *state)
    assert codes(result.errors) == [code]
    assert text in str(result.errors[0])
    assert (result.obj, result.pod_groups) == (workload, [])


@pytest.mark.parametrize(("code", "workload", "state", "text"), WARNINGS, ids=[row[0] for row in WARNINGS])
def test_the_rest_is_a_warning(code, workload, state, text):
    result = admitted(workload, *state)
    assert codes(result.warnings) == [code]
    assert text in str(result.warnings[0])


@pytest.mark.parametrize(("workload", "state"), QUIET.values(), ids=QUIET)
def test_what_can_start_passes_in_silence(workload, state):
    assert admitted(workload, *state).warnings == []


def test_every_error_is_reported_at_once():
    result = check(job(pod=HIGH, labels={keys.QUEUE: "gone", keys.GANG: "yes"}))
    assert codes(result.errors) == ["InvalidLabel", "PriorityClassNotFound", "QueueNotFound"]


def test_hierarchy_is_not_checked_where_volcano_does_not_enforce_it():
    state = [queue(parent="org"), queue("org", capability={GPU: 8}), queue("child", parent="default")]
    assert admitted(job(), *state, values={"volcano": {"hierarchicalQueues": False}}).warnings == []


def test_a_name_cannot_steer_a_terminal():
    (error,) = check(job(annotations={keys.QUEUE_NAME: "a\x1b[2J\nb"})).errors
    assert r'"a\x1b[2J\nb"' in str(error)
