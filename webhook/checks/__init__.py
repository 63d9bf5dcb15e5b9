"""The table of the checks that run at CREATE, with the codes that each reports. docs/checks.md explains every code."""

from collections.abc import Callable, Iterable
from enum import Flag, auto
from itertools import islice
from typing import NamedTuple

from webhook.checks import groups, kueue, nodes, priority, queue, quotas, references, spelling, templates, tpu
from webhook.checks.request import Request
from webhook.model.finding import MOST_OF_ONE_CHECK, Codes, Finding, Severity
from webhook.schedulers import SCHEDULERS
from webhook.workloads import INTEGRATIONS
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
    errors: str = ""  # These two list codes, separated by spaces.
    warnings: str = ""
    guards: bool = False  # Whether it judges a queue, class, scheduler or group. Only these checks run on UPDATE.


CHECKS = (
    Check(groups.check_reader_problems, Scope.ALL),  # Each Integration lists the codes of its reader.
    Check(
        lambda request: request.resolved.findings,
        Scope.ALL,
        errors="InvalidLabel TwoQueues SchedulerNotInstalled OwnSchedulingNotAllowed",
        warnings="DefaultSchedulerNotInstalled OwnScheduling TpuNotSplit",
        guards=True,
    ),
    Check(priority.check_classes, Scope.ALL, errors="PriorityClassNotFound PriorityClassNotAllowed", guards=True),
    Check(priority.check_kueue_class, ~Scope.EXPLICIT, errors="PriorityClassNotAllowed", guards=True),
    Check(templates.check_priority_fields, Scope.LOCAL, errors="PriorityMismatch"),
    Check(
        templates.check_templates,
        ~Scope.CONTROLLED,
        errors="InvalidTemplate TooManyFailureRules UnusableRestartPolicy",
        warnings="IncompleteTemplate",
    ),
    Check(
        templates.check_resources,
        Scope.ALL,
        errors="LimitMissing LimitMismatch FractionalDevice UnknownResource InvalidTemplate",
        warnings="TinyQuantity",
    ),
    Check(templates.check_runtime_classes, ~Scope.ELSEWHERE, warnings="RuntimeClassNotFound"),
    Check(
        quotas.check_kueue,
        ~Scope.EXPLICIT,
        guards=True,
        errors="LocalQueueNotFound ClusterQueueNotFound WorkloadPriorityClassNotFound NamespaceNotSelected "
        "AboveKueueQuota NoKueueFlavor",
        warnings="KueueNotInstalled KueueQueueStopped KueueResourceNotCovered KueueTooManyRoles KueueAdmitsPodsSingly "
        "KueueTopologyMismatch",
    ),
    Check(kueue.check_annotations, Scope.ORDINARY, warnings="MisplacedKey"),
    Check(kueue.check_pod_group, Scope.ORDINARY, warnings="KueueGroupIsNoGang"),
    Check(references.check_references, Scope.LOCAL, warnings="ObjectNotFound"),
    Check(quotas.check_claimed_devices, Scope.LOCAL, errors="AboveResourceQuota"),
    # Each Scheduler lists the codes of its own checks.
    Check(queue.check_queue, Scope.LOCAL, errors="QueueNotAllowed NotTheMirror", guards=True),
    Check(queue.check_controlled_pod, Scope.CONTROLLED, errors="QueueNotAllowed OutsideTheQueues", guards=True),
    Check(queue.check_node_name, Scope.LOCAL, errors="NodeNameSet", warnings="NodeNameSet", guards=True),
    Check(groups.check_mixed_priority, Scope.ORDINARY, warnings="MixedPriority"),
    Check(groups.check_min_member, Scope.ORDINARY, warnings="MisplacedKey MinMemberWithoutGang"),
    Check(groups.check_hidden_gpus, Scope.ORDINARY, errors="ContainersFrozen", warnings="GpusHiddenFromKueue"),
    Check(groups.check_own_groups, Scope.ORDINARY, warnings="RoleWithoutGroup TrainerGroupInOtherQueue"),
    Check(templates.check_limit_ranges, Scope.LOCAL, warnings="OutsideLimitRange"),
    Check(templates.check_pod_security, Scope.LOCAL, warnings="PodSecurityViolation"),
    Check(
        quotas.check_resource_quotas,
        Scope.LOCAL,
        errors="AboveResourceQuota",
        warnings="AboveScopedQuota OutgrowsQuota QuotaAllowsNoPodGroup QuotaNeedsResource",
    ),
    Check(nodes.check_nodes, Scope.LOCAL, errors=nodes.CODES, warnings=nodes.CODES),
    Check(tpu.check_hosts, ~Scope.CONTROLLED, warnings="TpuChipsAboveHost"),
    Check(tpu.check_slices, Scope.ORDINARY | Scope.ELSEWHERE, warnings="TpuSliceMismatch"),
    Check(
        tpu.check_splits,
        ~Scope.EXPLICIT,
        errors="TpuGenerationUnknown",
        warnings="TpuSplit TpuNotSplit TpuSplitUnpinsCpus TpuTwinDiffers",
    ),
    Check(spelling.check_spelling, Scope.ALL, warnings="UnknownKey MisplacedKey"),
    Check(lambda request: request.namespace.findings, Scope.ALL, warnings="InvalidNamespaceLabel"),
)

# These are reported before the checks can run, after them, or on UPDATE.
OTHER_CODES = Codes(
    errors="InvalidField TooLarge TooManyRoles NotStamped ImmutableField",
    warnings="Audit MalformedObject Unchecked DecidedAtCreation ScaledTooFar",
)
# Only `gangkeeper check` reports these. In a cluster, the API server deals with their causes itself.
OFFLINE_CODES = Codes(errors="InvalidName", warnings="MisspeltField MisspeltKind PlaceholderName")

_BY_SCOPE = {scope: [check for check in CHECKS if scope in check.scope] for scope in Scope}


def run_checks(request: Request, *, only_guards: bool) -> tuple[Finding, ...]:
    findings: list[Finding] = []
    for check in _BY_SCOPE[_scope_of(request.workload)]:
        if check.guards or not only_guards:
            findings += islice(check.run(request), MOST_OF_ONE_CHECK)
    return tuple(findings)


def all_codes() -> set[tuple[Severity, str]]:
    """Return every code that Gangkeeper can report, with its severity. A few codes can have either."""
    lists = [Codes(check.errors, check.warnings) for check in CHECKS]
    lists += [
        OTHER_CODES,
        OFFLINE_CODES,
        *(each.codes for each in INTEGRATIONS.values()),
        *(each.codes for each in SCHEDULERS.values()),
    ]
    codes: set[tuple[Severity, str]] = {("error", code) for each in lists for code in each.errors.split()}
    return codes | {("warning", code) for each in lists for code in each.warnings.split()}


def _scope_of(workload: Workload) -> Scope:
    if workload.explicit_group:
        return Scope.EXPLICIT
    if workload.controlled:
        return Scope.CONTROLLED
    return Scope.ELSEWHERE if workload.elsewhere else Scope.ORDINARY
