"""The one table of checks. CREATE, children, updates and `status` each run the rows of their scope and topics."""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from webhook.checks import (
    groups,
    kueue,
    limits,
    nodes,
    peers,
    priority,
    queue,
    quotas,
    references,
    spelling,
    templates,
    topology,
    tpu,
    waste,
)
from webhook.model.codes import Topic
from webhook.model.finding import MOST_OF_ONE_CHECK, Finding
from webhook.plan.plan import Plan
from webhook.quotas import device_quota


class Scope(Flag):
    """The sorts of object that a check applies to. Each has its module in admission/cases."""

    SUBMITTED = auto()
    CONTROLLER_POD = auto()
    ELSEWHERE = auto()
    SCHEDULER_GROUP = auto()
    FOLLOWING_GROUP = auto()  # A scheduler's group whose queue was checked for its owner, or is not ours to check.
    OWNED_WORKLOAD = auto()
    ROLE_JOB = auto()
    STORED = auto()


_GROUP = Scope.SCHEDULER_GROUP | Scope.FOLLOWING_GROUP
_CHILD = Scope.OWNED_WORKLOAD | Scope.ROLE_JOB
_QUEUED = Scope.SUBMITTED | Scope.SCHEDULER_GROUP | Scope.STORED  # Its size counts against this cluster's limits.
_LOCAL = _QUEUED | Scope.FOLLOWING_GROUP  # Its pods are made from its templates, in this cluster.
_ANY = ~_CHILD  # A child skips the checks that its owner passed.


class Check(NamedTuple):
    run: Callable[[Plan], Iterable[Finding]]
    scope: Scope
    topics: Topic  # The topics of the codes that it can report.


CHECKS = [
    Check(groups.check_reader_problems, _ANY, Topic.ALL),
    Check(lambda plan: plan.label_findings, _ANY, Topic.ALL),
    Check(tpu.check_split_label, Scope.SUBMITTED | Scope.ELSEWHERE, Topic.ADVICE),
    Check(priority.check_named_classes, _ANY | _CHILD, Topic.ALLOWED | Topic.EXISTS),
    Check(priority.check_default_class, Scope.SUBMITTED, Topic.ALLOWED | Topic.EXISTS),
    Check(priority.check_kueue_class, ~_GROUP, Topic.ALLOWED),
    Check(partial(queue.check_ways_out, follows_owner=True), _CHILD, Topic.ALLOWED),
    Check(queue.check_ways_out, Scope.STORED, Topic.ALLOWED),
    Check(queue.check_recorded_queue_allowed, Scope.OWNED_WORKLOAD | Scope.STORED, Topic.ALLOWED),
    Check(kueue.check_local_queue, _ANY, Topic.ALLOWED | Topic.ADVICE),
    Check(limits.check_time_limit, _ANY & ~Scope.CONTROLLER_POD, Topic.ALLOWED | Topic.ADVICE),
    Check(limits.check_maxima, _ANY | _CHILD, Topic.ALLOWED),
    Check(limits.check_own_group, _GROUP, Topic.ALLOWED),
    Check(templates.check_priority_fields, _LOCAL, Topic.TEMPLATE),
    Check(templates.check_templates, _LOCAL | Scope.ELSEWHERE, Topic.TEMPLATE | Topic.ADVICE),
    Check(templates.check_operator_rules, _LOCAL | Scope.ELSEWHERE, Topic.TEMPLATE | Topic.ADVICE),
    Check(templates.check_resources, _ANY, Topic.TEMPLATE | Topic.ADVICE),
    Check(templates.check_runtime_classes, _ANY & ~Scope.ELSEWHERE, Topic.ADVICE),
    Check(quotas.check_kueue, _ANY & ~_GROUP, Topic.ALL),
    Check(kueue.check_annotations, Scope.SUBMITTED, Topic.ADVICE),
    Check(kueue.check_pod_group, Scope.SUBMITTED, Topic.ADVICE),
    Check(kueue.check_shared_claims, Scope.SUBMITTED, Topic.ADVICE),
    Check(topology.check_topology, Scope.SUBMITTED, Topic.ADVICE),
    Check(references.check_references, _LOCAL, Topic.ADVICE),
    Check(references.check_device_classes, _LOCAL, Topic.ADVICE),
    Check(device_quota.check, _LOCAL, Topic.SIZE),
    Check(queue.check_queue, Scope.SUBMITTED | Scope.SCHEDULER_GROUP, Topic.ALL),
    Check(queue.check_recorded_queue, Scope.STORED, Topic.ALL),
    Check(queue.check_controlled_pod, Scope.CONTROLLER_POD, Topic.ALL),
    Check(queue.check_mirror, _QUEUED | Scope.CONTROLLER_POD, Topic.ALLOWED | Topic.ADVICE),
    Check(queue.check_node_name, Scope.SUBMITTED | _GROUP, Topic.ALLOWED),
    Check(groups.check_mixed_priority, Scope.SUBMITTED, Topic.ADVICE),
    Check(groups.check_min_member, Scope.SUBMITTED, Topic.ADVICE),
    Check(groups.check_hidden_gpus, Scope.SUBMITTED, Topic.TEMPLATE | Topic.ADVICE),
    Check(groups.check_own_groups, Scope.SUBMITTED, Topic.ADVICE),
    Check(templates.check_limit_ranges, _LOCAL, Topic.ADVICE),
    Check(templates.check_pod_security, _LOCAL, Topic.ADVICE),
    Check(quotas.check_resource_quotas, _QUEUED, Topic.SIZE | Topic.ADVICE),
    Check(nodes.check_nodes, _LOCAL, Topic.NODES),
    Check(peers.check_host_network, _LOCAL, Topic.ADVICE),
    Check(peers.check_istio, _LOCAL, Topic.ADVICE),
    Check(peers.check_shared_volumes, _LOCAL, Topic.ADVICE),
    Check(peers.check_rendezvous, _LOCAL, Topic.ADVICE),
    Check(peers.check_all_replicas, Scope.SUBMITTED, Topic.ADVICE),
    Check(waste.check_leftovers, Scope.SUBMITTED, Topic.ADVICE),
    Check(waste.check_shared_memory, _LOCAL, Topic.ADVICE),
    Check(waste.check_fabric, _LOCAL, Topic.ADVICE),
    Check(waste.check_deadlines, Scope.SUBMITTED, Topic.ADVICE),
    Check(tpu.check_hosts, _LOCAL | Scope.ELSEWHERE, Topic.ADVICE),
    Check(tpu.check_slices, Scope.SUBMITTED | Scope.ELSEWHERE, Topic.ADVICE),
    Check(tpu.check_splits, Scope.SUBMITTED | Scope.CONTROLLER_POD | Scope.ELSEWHERE, Topic.TEMPLATE | Topic.ADVICE),
    Check(spelling.check_spelling, _ANY, Topic.ADVICE),
    Check(spelling.check_min_member_in_templates, _ANY & ~_GROUP, Topic.ADVICE),
    Check(spelling.check_queue_labels, Scope.SUBMITTED, Topic.ADVICE),
    Check(limits.check_values, _ANY, Topic.ADVICE),
    Check(lambda plan: plan.namespace.findings, _ANY, Topic.ADVICE),
]


def run_checks(plan: Plan, scope: Scope, topics: Topic = Topic.ALL) -> list[Finding]:
    return [finding for check in select_checks(scope, topics) for finding in islice(check.run(plan), MOST_OF_ONE_CHECK)]


@cache
def select_checks(scope: Scope, topics: Topic) -> list[Check]:
    return [check for check in CHECKS if scope & check.scope and topics & check.topics]
