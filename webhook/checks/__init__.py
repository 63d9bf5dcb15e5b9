"""The table of the checks that run at CREATE, with the codes that each reports. docs/checks.md explains every code."""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from itertools import islice
from typing import NamedTuple

from webhook.checks import groups, kueue, nodes, priority, queue, quotas, references, spelling, templates, tpu
from webhook.checks.request import Request
from webhook.model.finding import MOST_OF_ONE_CHECK, Finding
from webhook.model.finding import Severity as Severity
from webhook.schedulers import SCHEDULERS as SCHEDULERS
from webhook.workloads import INTEGRATIONS as INTEGRATIONS
from webhook.workloads.workload import Workload


class Scope(Flag):
    """The workloads that a check applies to."""

    ORDINARY = auto()  # A workload that Gangkeeper can gang.
    EXPLICIT = auto()  # An object of a scheduler's own kind, such as a Volcano Job.
    CONTROLLED = auto()  # One pod of some other controller, such as a Deployment.
    ELSEWHERE = auto()  # A workload that another controller runs, usually in another cluster.
    LOCAL = ORDINARY | EXPLICIT
    ALL = LOCAL | CONTROLLED | ELSEWHERE


class Check(NamedTuple):
    run: Callable[[Request], Iterable[Finding]]
    scope: Scope
    guards: bool = False  # Whether it judges a queue, class, scheduler or group. Only these checks run on UPDATE.


CHECKS = (
    Check(groups.check_reader_problems, Scope.ALL),  # Each Integration lists the codes of its reader.
    Check(
        lambda request: request.resolved.findings,
        Scope.ALL,
        guards=True,
    ),
    Check(priority.check_classes, Scope.ALL, guards=True),
    Check(priority.check_kueue_class, ~Scope.EXPLICIT, guards=True),
    Check(templates.check_priority_fields, Scope.LOCAL),
    Check(
        templates.check_templates,
        ~Scope.CONTROLLED,
    ),
    Check(
        templates.check_resources,
        Scope.ALL,
    ),
    Check(templates.check_runtime_classes, ~Scope.ELSEWHERE),
    Check(
        quotas.check_kueue,
        ~Scope.EXPLICIT,
        guards=True,
    ),
    Check(kueue.check_annotations, Scope.ORDINARY),
    Check(kueue.check_pod_group, Scope.ORDINARY),
    Check(references.check_references, Scope.LOCAL),
    Check(quotas.check_claimed_devices, Scope.LOCAL),
    # Each Scheduler lists the codes of its own checks.
    Check(queue.check_queue, Scope.LOCAL, guards=True),
    Check(queue.check_controlled_pod, Scope.CONTROLLED, guards=True),
    Check(queue.check_node_name, Scope.LOCAL, guards=True),
    Check(groups.check_mixed_priority, Scope.ORDINARY),
    Check(groups.check_min_member, Scope.ORDINARY),
    Check(groups.check_hidden_gpus, Scope.ORDINARY),
    Check(groups.check_own_groups, Scope.ORDINARY),
    Check(templates.check_limit_ranges, Scope.LOCAL),
    Check(templates.check_pod_security, Scope.LOCAL),
    Check(
        quotas.check_resource_quotas,
        Scope.LOCAL,
    ),
    Check(nodes.check_nodes, Scope.LOCAL),
    Check(tpu.check_hosts, ~Scope.CONTROLLED),
    Check(tpu.check_slices, Scope.ORDINARY | Scope.ELSEWHERE),
    Check(
        tpu.check_splits,
        ~Scope.EXPLICIT,
    ),
    Check(spelling.check_spelling, Scope.ALL),
    Check(lambda request: request.namespace.findings, Scope.ALL),
)

_BY_SCOPE = {scope: [check for check in CHECKS if scope in check.scope] for scope in Scope}


def run_checks(request: Request, *, only_guards: bool) -> tuple[Finding, ...]:
    findings: list[Finding] = []
    for check in _BY_SCOPE[_scope_of(request.workload)]:
        if check.guards or not only_guards:
            findings += islice(check.run(request), MOST_OF_ONE_CHECK)
    return tuple(findings)


def _scope_of(workload: Workload) -> Scope:
    if workload.explicit_group:
        return Scope.EXPLICIT
    if workload.controlled:
        return Scope.CONTROLLED
    return Scope.ELSEWHERE if workload.elsewhere else Scope.ORDINARY
