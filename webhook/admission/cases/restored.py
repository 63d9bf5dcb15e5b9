"""A Pod or a Job that comes back from a backup without its owner reference. It joins its workload's group again.

Nothing proves where it came from, and its workload may never come. So it is checked in full, and has a record of its
own. `controllers/restored.py` gives it a group for as long as its workload has none.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.cases.submitted import Submitted
from webhook.gangs.names import name_groups
from webhook.gangs.submission import Queue
from webhook.model import keys, kinds
from webhook.model.cache import Cache, Missing, look_up
from webhook.model.finding import Invalid
from webhook.model.kinds import Ref
from webhook.model.record import Policy, Record, record_of
from webhook.model.tree import Json, dig, put
from webhook.plan.pasted import NO_RECORD, pasted_edits
from webhook.plan.plan import Plan
from webhook.podgroups.queue import queue_of
from webhook.podgroups.wanted import with_origin
from webhook.policy.limits import Limits
from webhook.policy.resolve import Choices, own_label
from webhook.policy.time_limit import can_have_time_limit, read_time_limit
from webhook.schedulers import SCHEDULERS
from webhook.schedulers.scheduler import SCHEDULER_NAME, Groups
from webhook.state.tree import has_finished
from webhook.workloads.origins import find_origins, guess_role, is_claimed_by, is_selected_by
from webhook.workloads.workload import MAIN, Named, Workload

_OWNERS = ("metadata", "ownerReferences")


class Restored(Submitted, frozen=True, kw_only=True):
    origin: Ref
    identity: str  # The origin's, as its groups have it.
    group: Ref
    groups: Groups
    stored: tuple[Workload, Record] | None  # The origin, if it is there already.

    def choose(self) -> Choices:
        """It is checked against the queue and the classes of the group that it joins."""
        choices, field = super().choose(), self.workload.roles[0].field(*self.groups.marker)
        policy, queue, classes = choices.policy, choices.queue, list(choices.classes)
        if not self._joins(policy):
            return choices
        spec = look_up(self.cache, self.group).get("spec") or {}
        name, named = spec.get("queue"), {spec.get("priorityClassName")}
        if self.stored:
            origin, record = self.stored
            name = queue_of(record.policy, origin, self.cache, self.settings).name
            named = {record.policy.group_class, *(role.priority_class for role in origin.roles)}
        if name and name != queue.name:
            policy, queue = replace(policy, queue=name, mirror=""), Queue(name, field)
        classes += [Named(name, field) for name in sorted(filter(None, named))]
        return choices._replace(policy=with_origin(policy, self.identity), queue=queue, classes=classes)

    def find_time_limit(self, policy: Policy, limits: Sequence[Limits]) -> int:
        """A Pod's deadline can never be raised or removed, so it is left out where the origin's clock ends the Pod."""
        own = super().find_time_limit(policy, limits)
        if not self.stored or not self._joins(policy) or own_label(self.workload, keys.TIME_LIMIT):
            return own
        origin, record = self.stored
        seconds = read_time_limit(origin, record.policy, self.cache, self.settings)
        if self._is_claimed() and (seconds or not can_have_time_limit(origin, self.cache)):
            return 0
        return min(filter(None, (seconds or own, *(level.max_time for level in limits))), default=0)

    def plan(self, choices: Choices) -> Plan:
        plan = super().plan(choices)
        if not self._joins(choices.policy):
            return plan
        pod = self.workload.roles[0].pod
        kept = {path: dig(pod, *path) for path in pasted_edits(pod) if path not in NO_RECORD}
        edits = kept | {SCHEDULER_NAME: choices.policy.scheduler_name, self.groups.marker: self.group.name}
        given = plan.given
        if not choices.policy.time_limit and self._is_claimed():
            plan = replace(plan, limits=[replace(level, max_time=None) for level in plan.limits])
            given = replace(given, obj=self._with_origin_as_owner(given.obj))
            given = replace(given, roles=(replace(given.roles[0], pod=given.obj),))
        return replace(plan, given=given, groups={MAIN: self.group.name}, queue_edits=edits)

    def _joins(self, policy: Policy) -> bool:
        """It is a workload like any other if its namespace now gives it another scheduler, or none."""
        scheduler = SCHEDULERS.get(policy.scheduler)
        return bool(scheduler and scheduler.groups is self.groups)

    def _is_claimed(self) -> bool:
        origin = self.stored[0] if self.stored else None
        runs = origin and not origin.suspended and not has_finished(origin.kind, origin.obj)
        return bool(runs) and is_claimed_by(self.workload, self.origin)

    def _with_origin_as_owner(self, pod: Json) -> Json:
        """The Pod has no deadline, so it must not outlast its origin. Any controller can still adopt it."""
        assert self.stored
        kind, uid, owners = self.origin.kind, self.stored[0].obj["metadata"]["uid"], dig(pod, *_OWNERS) or []
        reference = {"apiVersion": kind.api_version, "kind": kind.name, "name": self.origin.name, "uid": uid}
        return pod if any(owner.get("uid") == uid for owner in owners) else put(pod, _OWNERS, [*owners, reference])


def classify_restored(case: Submitted) -> Restored | None:
    """Return None unless the object names a group that Gangkeeper made for the workload that it says it came from."""
    workload, cache, settings = case.workload, case.cache, case.settings
    scheduler = SCHEDULERS.get(case.namespace.scheduler)
    if not scheduler or not scheduler.groups or not (origins := list(find_origins(workload))):
        return None
    pod = workload.roles[0].pod
    if not scheduler.pasted_edits(pod) or not (old := scheduler.named_group(pod)):
        return None
    names = {origin: _name_group(workload, old, f"{origin.kind.name}/{origin.name}") for origin in origins}
    # The name is the same as before, unless the backup is restored into another namespace.
    origin = max(origins, key=lambda origin: (names[origin] == old, bool(names[origin])))
    if not names[origin] or not workloads.is_reviewed(workloads.INTEGRATIONS[origin.kind], settings):
        return None
    identity, name = f"{origin.kind.name}/{origin.name}", names[origin]
    if stored := _read_origin(origin, cache):
        identity = stored[1].workload  # A TrainJob's JobSet has groups that are named after the TrainJob.
        name = _name_group(workload, old, identity)
        if name not in stored[1].groups.values() or stored[1].policy.scheduler != scheduler.name:
            return None
        if origin.kind is kinds.JOB and not is_selected_by(workload, stored[0]):
            return None  # The Job runs a pod of its own in this one's place.
    return Restored(
        workload,
        case.namespace,
        cache,
        settings,
        case.earlier,
        case.unseen_owners if stored else (*case.unseen_owners, origin),
        case.unnamed,
        origin=origin,
        identity=identity,
        group=Ref(scheduler.groups.kind, name, workload.namespace),
        groups=scheduler.groups,
        stored=stored,
    )


def _read_origin(origin: Ref, cache: Cache) -> tuple[Workload, Record] | None:
    obj = cache.get(origin)
    if isinstance(obj, Missing) or not (record := record_of(obj)) or not dig(obj, "metadata", "uid"):
        return None
    try:
        return workloads.read(origin.kind, obj, cache), record
    except Invalid:
        return None


def _name_group(workload: Workload, old: str, identity: str) -> str:
    """Name that group of a workload in this namespace which is for the same roles as `old`, or return "".

    A group's name has its workload's name, its first role and a digest. It is always made afresh, so that no object can
    get into the group of a workload that it does not name.
    """

    def name_after(role: str) -> str:
        return name_groups(workload.namespace, identity, [replace(workload.roles[0], name=role)], ganged=True)[role]

    stem, prefix = old.rpartition("-")[0], name_after("").rpartition("-")[0] + "-"
    if not stem.startswith(prefix):
        return ""
    own = name_after(guess_role(workload))  # A long name leaves room for only the start of the role.
    return own if own.rpartition("-")[0] == stem else name_after(stem.removeprefix(prefix))
