"""What a policy means for one workload. A TrainJob and the JobSet that follows it get the same plan."""

from collections.abc import Collection, Mapping, Sequence

from webhook import kueue
from webhook.gangs.demand import Demand, demands_of
from webhook.gangs.gang import Gang, gangs_of
from webhook.gangs.names import name_groups
from webhook.gangs.recorded import apply_policy
from webhook.gangs.submission import Submission
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import Record, Split
from webhook.model.settings import Settings
from webhook.model.tree import dig, put
from webhook.plan.default_class import with_class
from webhook.plan.pasted import without_pasted_edits
from webhook.plan.pod_edits import with_pods
from webhook.plan.splits import find_tpu_roles, plan_splits
from webhook.policy.limits import Limits
from webhook.policy.namespace import Namespace
from webhook.policy.resolve import Choices
from webhook.policy.time_limit import time_limit_edits
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import PodEdits, Scheduler
from webhook.workloads.integration import DEADLINE
from webhook.workloads.workload import Named, Role, Workload


class Plan(Submission, frozen=True, kw_only=True):
    """Everything that a check may look at. Its `workload` has the default priority class and a Pod's deadline."""

    identity: str
    given: Workload  # The workload as it was submitted.
    namespace: Namespace
    label_findings: Sequence[Finding] = ()
    label_classes: Sequence[Named] = ()  # The classes that it names in its scheduler's own way.
    groups: Mapping[str, str] = {}  # Each role's group. This is empty where Gangkeeper makes no groups.
    own_groups: tuple[Ref, ...] = ()  # The PodGroups that the workload names instead.
    tpu_roles: tuple[Role, ...] = ()
    splits: Mapping[str, Split] = {}
    findings: tuple[Finding, ...] = ()  # What the user must know about the splits.
    queue_edits: PodEdits | None = None  # For a pod that gets no group, these are the only edits to its scheduling.
    earlier: Record | None = None  # The record that the object came with, if it is a copy or a second pass.
    limits: Sequence[Limits] = ()  # Those of its queues, and then its namespace's.
    warned: bool = False  # This is set once the checks have run.
    user: str = ""  # Who submitted it.
    passed_classes: Collection[str] = ()  # Its owner was admitted with these.
    passed_size: Mapping[str, int] | None = None  # For a child, this is the size that its owner was admitted with.

    @property
    def scheduler(self) -> Scheduler | None:
        return SCHEDULERS.get(self.policy.scheduler)

    @property
    def our_gangs(self) -> tuple[Gang, ...]:
        """The gangs that Gangkeeper makes. The size checks also measure those that it does not."""
        return self.gangs if self.groups else ()


def make_plan(
    given: Workload,
    identity: str,
    choices: Choices,
    namespace: Namespace,
    cache: Cache,
    settings: Settings,
    earlier: Record | None = None,
) -> Plan:
    policy, scheduler = choices.policy, SCHEDULERS.get(choices.policy.scheduler)
    workload = with_class(without_pasted_edits(given), policy.priority_class, cache)
    workload = _with_deadline(workload, policy.time_limit, cache, settings)
    unnamed = [role.name for role in given.roles if not role.priority_class] if policy.priority_class else ()
    workload = apply_policy(workload, policy, cache, unnamed)
    groups = name_groups(workload.namespace, identity, workload.roles, policy.gang)
    gangs = gangs_of(workload, groups, policy.gang, cache)
    smallest = kueue.at_its_smallest(workload, cache)
    sized = gangs if smallest is workload else gangs_of(smallest, groups, policy.gang, cache)
    own_groups = own_groups_of(workload, scheduler)
    has_other_groups = scheduler and (
        scheduler.gangs_by_itself(workload) or any(scheduler.named_group(role.pod) for role in workload.roles)
    )
    tpu_roles = find_tpu_roles(workload, cache)
    splits, findings = plan_splits(workload, tpu_roles, policy.parallel_containers, choices.split_roles, cache)
    return Plan(
        workload,
        policy,
        gangs,
        _within_own_groups(tuple(demands_of(sized, workload.roles)), own_groups, cache),
        choices.queue,
        cache,
        settings,
        namespace.allowed_queues,
        identity=identity,
        given=given,
        namespace=namespace,
        label_findings=choices.findings,
        label_classes=choices.classes,
        groups=groups if scheduler and not has_other_groups else {},
        own_groups=own_groups,
        tpu_roles=tpu_roles,
        splits=splits,
        findings=tuple(findings),
        earlier=earlier,
        limits=choices.limits,
    )


def own_groups_of(workload: Workload, scheduler: Scheduler | None) -> tuple[Ref, ...]:
    if not scheduler or not scheduler.groups:
        return ()
    names = {name for role in workload.roles if (name := scheduler.named_group(role.pod))}
    return tuple([Ref(scheduler.groups.kind, name, workload.namespace) for name in sorted(names)])


def _with_deadline(workload: Workload, seconds: int, cache: Cache, settings: Settings) -> Workload:
    """A Pod's deadline moves it to a ResourceQuota's scope Terminating, so the checks must see it."""
    deadline = time_limit_edits(workload, seconds, cache, settings).get(DEADLINE)
    return with_pods(workload, [put(workload.roles[0].pod, DEADLINE, deadline)]) if deadline else workload


def _within_own_groups(demands: tuple[Demand, ...], own_groups: Sequence[Ref], cache: Cache) -> tuple[Demand, ...]:
    """A group of the user's own may need fewer pods. Which pods of earlier stages it counts cannot be told."""
    if not own_groups or not all(stored := [look_up(cache, ref) for ref in own_groups]):
        return demands
    if not all("spec" in group for group in stored):
        return demands  # The cache has only the group's name. Before a refusal, the whole group is read.
    most = max(dig(group, "spec", "minMember") or 1 for group in stored)
    return tuple(demand.of_at_most(most) for demand in demands if not demand.waits or demand.pods <= most)
