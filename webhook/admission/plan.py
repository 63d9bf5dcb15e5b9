"""What a set of choices means for one workload. The same for a TrainJob as for the JobSet that follows it."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from webhook.gangs.demand import demands_of
from webhook.gangs.gang import Gang, gangs_of
from webhook.gangs.names import is_ours, name_groups
from webhook.gangs.requests import defaults_in
from webhook.gangs.submission import Queue, Submission
from webhook.model import kinds
from webhook.model.cache import Cache, found
from webhook.model.finding import Finding
from webhook.model.kinds import Ref
from webhook.model.record import Policy, Split
from webhook.model.settings import Settings
from webhook.model.shape import require
from webhook.model.tree import Json, dig, put
from webhook.quotas import kueue
from webhook.schedulers import SCHEDULERS, Scheduler
from webhook.tpu.hardware import asks_for_tpus
from webhook.tpu.split import plan_split
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload

PRIORITY_CLASS = ("spec", "priorityClassName")


class Plan(Struct, frozen=True):
    identity: str
    policy: Policy
    given: Workload  # As it came. The submission's has the default priority class.
    submission: Submission
    groups: Mapping[str, str]  # By role. Empty where the gangs are not ours to make.
    own_groups: tuple[Ref, ...]  # The PodGroups that it names instead.
    tpu_roles: tuple[Role, ...]
    splits: Mapping[str, Split]
    findings: tuple[Finding, ...]

    @property
    def scheduler(self) -> Scheduler | None:
        return SCHEDULERS.get(self.policy.scheduler)

    @property
    def gangs(self) -> tuple[Gang, ...]:
        return self.submission.gangs if self.groups else ()


def plan_for(given: Workload, identity: str, policy: Policy, queue: Queue, cache: Cache, settings: Settings) -> Plan:
    workload = _with_class(given, policy.priority_class, cache) if policy.priority_class else given
    groups = name_groups(workload.namespace, identity, workload.roles, policy.gang)
    gangs = gangs_of(workload, groups, policy.gang, cache)
    smallest = kueue.at_its_smallest(workload, cache)
    demands = demands_of(
        gangs if smallest is workload else gangs_of(smallest, groups, policy.gang, cache), workload.roles
    )

    scheduler = SCHEDULERS.get(policy.scheduler)
    named = {name for role in workload.roles if scheduler and (name := scheduler.named_group(role.pod))}
    ours = scheduler and not workload.controlled and all(map(is_ours, named))
    kind = scheduler.GROUPS.kind if scheduler and scheduler.GROUPS and not ours else None
    own_groups = tuple(Ref(kind, name, workload.namespace) for name in sorted(named)) if kind else ()
    if own_groups and all(stored := [found(cache, ref) for ref in own_groups]):
        most = max(dig(group, "spec", "minMember") or 1 for group in stored)
        demands = (demand.of_at_most(most) for demand in demands)
    submission = Submission(workload, policy.gang, gangs, tuple(demands), queue, cache, settings)

    tpu_roles = tuple(role for role in workload.roles if asks_for_tpus(role.pod))
    splits: dict[str, Split] = {}
    findings: list[Finding] = []
    for role in tpu_roles:
        require(role.pod, POD_IN_DEPTH, role.path, role.origin)
        switch = "never" if workload.elsewhere else policy.parallel_containers
        split, notes = plan_split(role, switch, defaults_in(cache, workload.namespace), why_frozen(workload))
        splits |= {role.name: split} if split else {}
        findings += notes
    return Plan(
        identity, policy, given, submission, groups if ours else {}, own_groups, tpu_roles, splits, tuple(findings)
    )


def why_frozen(workload: Workload) -> str | None:
    """A reason not to edit the containers of an object whose containers we otherwise would."""
    if workload.editable is Editable.CONTAINERS and kueue.PREBUILT_LABEL in workload.labels:
        return "Kueue ends a job that differs from its prebuilt Workload"
    return None


def names_a_class(role: Role, cache: Cache) -> bool:
    """A Pod arrives with the cluster's default class filled in. Only managedFields tells whether a person wrote it."""
    managers = dig(role.pod, "metadata", "managedFields") if role.job is None else None
    if not role.priority_class or not isinstance(managers, list):
        return bool(role.priority_class)
    written = any(dig(manager, "fieldsV1", "f:spec", "f:priorityClassName") is not None for manager in managers)
    return written or not found(cache, Ref(kinds.PRIORITY_CLASS, role.priority_class)).get("globalDefault")


def _with_class(workload: Workload, name: str, cache: Cache) -> Workload:
    if workload.controlled or workload.elsewhere:
        return workload

    def classed(role: Role) -> Json:
        return role.pod if names_a_class(role, cache) else put(role.pod, PRIORITY_CLASS, name)

    return replace(workload, roles=tuple(replace(role, pod=classed(role)) for role in workload.roles))
