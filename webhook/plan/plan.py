"""What a policy means for one workload. A TrainJob and the JobSet that follows it get the same plan."""

from collections.abc import Collection, Mapping, Sequence

from webhook import kueue
from webhook.gangs.demand import Demand, demands_of
from webhook.gangs.gang import Gang, gangs_of
from webhook.gangs.names import name_groups
from webhook.gangs.recorded import apply_policy
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Submission
from webhook.model.cache import Cache, found
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import Record, Split
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import dig
from webhook.plan.default_class import with_class
from webhook.plan.pasted import without_pasted_edits
from webhook.policy.namespace import Namespace
from webhook.policy.resolve import Choices
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import PodEdits, Scheduler
from webhook.tpu.hardware import asks_for_tpus
from webhook.tpu.split import plan_split
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Named, Role, Workload


class Plan(Submission, frozen=True, kw_only=True):
    """Everything that a check may look at. Its `workload` has the default priority class, and no other edit."""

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
    warned: bool = False  # This is set once the checks have run.
    passed_classes: Collection[str] = ()  # Its owner was admitted with these.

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
    tpu_roles = tuple(role for role in workload.roles if asks_for_tpus(role.pod))
    splits, findings = _plan_splits(workload, tpu_roles, policy.parallel_containers, cache)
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
    )


def own_groups_of(workload: Workload, scheduler: Scheduler | None) -> tuple[Ref, ...]:
    if not scheduler or not scheduler.groups:
        return ()
    names = {name for role in workload.roles if (name := scheduler.named_group(role.pod))}
    return tuple([Ref(scheduler.groups.kind, name, workload.namespace) for name in sorted(names)])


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


def _plan_splits(
    workload: Workload, roles: Sequence[Role], switch: str, cache: Cache
) -> tuple[dict[str, Split], list[Finding]]:
    splits: dict[str, Split] = {}
    findings: list[Finding] = []
    if not roles:
        return splits, findings
    defaults = defaults_in(cache, workload.namespace)
    for role in roles:
        require(role.pod, POD_IN_DEPTH, role.path, role.origin)
        split, notes = plan_split(role, switch, defaults, why_frozen(workload))
        splits |= {role.name: split} if split else {}
        findings += notes
    return splits, findings
