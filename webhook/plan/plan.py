"""What a policy means for one workload. A TrainJob and the JobSet that follows it get the same plan."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from webhook import kueue
from webhook.gangs.demand import Demand, demands_of, explicit_demand
from webhook.gangs.gang import Gang, gangs_of
from webhook.gangs.names import name_groups
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Queue, Submission
from webhook.model.cache import Cache, found
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import Policy, Split
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import dig
from webhook.plan.templates import with_class, without_pasted_edits
from webhook.policy.accelerators import accelerators_of
from webhook.policy.namespace import Namespace
from webhook.policy.own_scheduling import NO_PREFERENCE
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME, PodEdits, Scheduler
from webhook.tpu.hardware import asks_for_tpus
from webhook.tpu.split import plan_split
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload


class Plan(Struct, frozen=True):
    identity: str
    given: Workload  # The workload as it was submitted. `submission.workload` also has the default priority class.
    submission: Submission
    groups: Mapping[str, str] = {}  # Each role's group. This is empty where Gangkeeper makes no groups.
    own_groups: tuple[Ref, ...] = ()  # The PodGroups that the workload names instead.
    tpu_roles: tuple[Role, ...] = ()
    splits: Mapping[str, Split] = {}
    queue_edits: PodEdits = {}  # These put the pod of some other controller in a queue.
    findings: tuple[Finding, ...] = ()

    @property
    def policy(self) -> Policy:
        return self.submission.policy

    @property
    def scheduler(self) -> Scheduler | None:
        return SCHEDULERS.get(self.submission.policy.scheduler)

    @property
    def gangs(self) -> tuple[Gang, ...]:
        return self.submission.gangs if self.groups else ()


def plan_for(
    given: Workload, identity: str, policy: Policy, queue: Queue, namespace: Namespace, cache: Cache, settings: Settings
) -> Plan:
    if given.explicit_group:
        demand = explicit_demand(given, given.explicit_group, cache)
        submission = Submission(given, policy, (), (demand,), queue, cache, settings, namespace.allowed_queues)
        tpu_roles = tuple(role for role in given.roles if asks_for_tpus(role.pod) and not POD_IN_DEPTH.faults(role.pod))
        return Plan(identity, given, submission, tpu_roles=tpu_roles)

    workload = with_class(without_pasted_edits(given), policy.priority_class, cache)
    groups = name_groups(workload.namespace, identity, workload.roles, policy.gang)
    gangs = gangs_of(workload, groups, policy.gang, cache)
    smallest = kueue.at_its_smallest(workload, cache)
    sized = gangs if smallest is workload else gangs_of(smallest, groups, policy.gang, cache)

    scheduler = SCHEDULERS.get(policy.scheduler)
    named = {name for role in workload.roles if scheduler and (name := scheduler.named_group(role.pod))}
    kind = scheduler.groups.kind if scheduler and scheduler.groups else None
    own_groups = tuple(Ref(kind, name, workload.namespace) for name in sorted(named)) if kind else ()
    demands = _within_own_groups(tuple(demands_of(sized, workload.roles)), own_groups, cache)
    submission = Submission(workload, policy, gangs, demands, queue, cache, settings, namespace.allowed_queues)

    tpu_roles = tuple(role for role in workload.roles if asks_for_tpus(role.pod))
    splits, findings = _plan_splits(submission, tpu_roles)
    return Plan(
        identity,
        given,
        submission,
        groups=groups if scheduler and not named and not workload.controlled else {},
        own_groups=own_groups,
        tpu_roles=tpu_roles,
        splits=splits,
        queue_edits=_queue_edits(submission, scheduler) if scheduler and needs_a_queue(submission) else {},
        findings=tuple(findings),
    )


def needs_a_queue(submission: Submission) -> bool:
    """Return whether this is the pod of some other controller that asks for accelerators under `allowed-queues`."""
    workload = submission.workload
    if not workload.controlled or submission.allowed_queues is None:
        return False
    return bool(accelerators_of(workload.obj, submission.settings))


def why_frozen(workload: Workload) -> str | None:
    """Return a reason not to edit the containers of an object whose containers could otherwise be edited."""
    if workload.editable is Editable.CONTAINERS and kueue.PREBUILT_LABEL in workload.labels:
        return "Kueue ends a job that differs from its prebuilt Workload"
    return None


def _within_own_groups(demands: tuple[Demand, ...], own_groups: Sequence[Ref], cache: Cache) -> tuple[Demand, ...]:
    """A group of the user's own may need fewer pods. Which pods of earlier stages it counts cannot be told."""
    if not own_groups or not all(stored := [found(cache, ref) for ref in own_groups]):
        return demands
    if not all("spec" in group for group in stored):
        return demands  # The cache has only the group's name. Before a refusal, the whole group is read.
    most = max(dig(group, "spec", "minMember") or 1 for group in stored)
    return tuple(demand.of_at_most(most) for demand in demands if not demand.waits or demand.pods <= most)


def _plan_splits(submission: Submission, roles: Sequence[Role]) -> tuple[dict[str, Split], list[Finding]]:
    splits: dict[str, Split] = {}
    findings: list[Finding] = []
    if not roles:
        return splits, findings
    workload = submission.workload
    switch = "never" if workload.elsewhere else submission.policy.parallel_containers
    defaults = defaults_in(submission.cache, workload.namespace)
    for role in roles:
        require(role.pod, POD_IN_DEPTH, role.path, role.origin)
        split, notes = plan_split(role, switch, defaults, why_frozen(workload))
        splits |= {role.name: split} if split else {}
        findings += notes
    return splits, findings


def _queue_edits(submission: Submission, scheduler: Scheduler) -> PodEdits:
    """Return no edits if the pod is in a group already, or if it cannot be put in a queue."""
    pod, ours = submission.workload.obj, submission.policy.scheduler_name
    name = pod["spec"].get("schedulerName")
    if not scheduler.queues or name not in (*NO_PREFERENCE, ours) or pod["spec"].get("nodeName"):
        return {}
    if name == ours and scheduler.groups and scheduler.named_group(pod):
        return {}
    edits = scheduler.queues.pod_edits(pod, submission.queue.name)
    return {} if edits is None else {SCHEDULER_NAME: ours, **edits}
