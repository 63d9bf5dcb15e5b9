"""Who makes a PodGroup that restored Pods or Jobs share with their workload, and what it counts.

The workload makes it whenever it wants it. Until then, and afterwards, one of the restored objects stands in, so that
they start even if their workload never comes. The group is made again at each change, since its queue may change.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from webhook.admission.stored import find_exceeded_limits
from webhook.controllers import owners
from webhook.controllers.events import EventRecorder, Subject
from webhook.controllers.leader import Leader
from webhook.controllers.watched import WatchedWorkloads, build_state
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.model.record import record_of
from webhook.model.tree import Json
from webhook.podgroups.wanted import StoredWorkload, WantedGroup, origin_of, wanted_gangs
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import job, pod


class SharedGroups:
    def __init__(self, leader: Leader, watched: WatchedWorkloads, events: EventRecorder) -> None:
        self._leader, self._watched, self._events = leader, watched, events
        self._adopted_none: dict[Ref, str] = {}  # The UIDs of the Jobs whose pods were all seen to be in their group.

    async def assign(self, key: Ref, states: Sequence[WorkloadState], stored: dict[Ref, Json]) -> list[WorkloadState]:
        """Return the states to sync a key's PodGroups with. No two of them want the same group."""
        if not states:
            self._adopted_none.pop(key, None)
        own = [await self._leave_out_adopted(key, state) for state in states if not origin_of(state.tree.head)]
        arrivals = self._watched.restored_for(key)
        if not arrivals:
            return own
        states = [*own, *(replace(state, groups={}) for state in arrivals)]
        for ref in {ref for state in arrivals for ref in state.groups}:
            members, group = [state for state in arrivals if ref in state.groups], stored.get(ref)
            maker = next((state for state in own if ref in state.groups), None) or _choose_stand_in(members, group)
            wanted = self._count_group(ref, maker, members)
            # Otherwise nobody makes the group, or some pods would run in a queue that they were not checked for.
            is_made = (group and owners.owns(maker, group)) or self._fit_its_queue(members, maker, ref)
            for index, state in enumerate(states):
                if state.tree is maker.tree:
                    others = {other: its_group for other, its_group in state.groups.items() if other != ref}
                    states[index] = replace(state, groups=others | ({ref: wanted} if is_made else {}))
        return states

    def _count_group(self, ref: Ref, maker: WorkloadState, members: Sequence[WorkloadState]) -> WantedGroup:
        workload, record = maker.tree.workload, record_of(maker.tree.workload.obj)
        assert record
        stored = StoredWorkload(workload, record, maker.tree.parts, [member.tree.workload for member in members])
        gangs = wanted_gangs(stored, self._leader.cache, self._leader.settings)
        return next(gang.group for gang in gangs if gang.group and gang.group.ref == ref)

    def _fit_its_queue(self, members: Sequence[WorkloadState], maker: WorkloadState, group: Ref) -> bool:
        """An object that came before its workload was held to the limits of another queue."""
        queue = maker.groups[group].manifest["spec"].get("queue")
        for member in members if queue else ():
            workload = member.tree.workload
            for finding in find_exceeded_limits(workload, queue, self._leader.cache, self._leader.settings):
                name = f"{workload.kind.name} {workload.name}"
                message = f"PodGroup {group.name} is not made, because {name} names it and {finding.problem}"
                subject = Subject.of(maker.tree.kind, maker.tree.head)
                self._events.warn(subject, "PodGroupFailed", f"{message} Delete {name}.")
                return False
        return True

    async def _leave_out_adopted(self, key: Ref, state: WorkloadState) -> WorkloadState:
        """A Job with a `manualSelector` can adopt another Job's pods. They stay in that Job's group for good."""
        workload, scheduler = state.tree.workload, state.scheduler
        selector = job.find_manual_selector(workload.obj) if workload.kind is kinds.JOB else ""
        if not (selector and scheduler and state.groups and state.gangs[0].counts.existing):
            return state
        ((ref, wanted),), uid = state.groups.items(), workload.obj["metadata"]["uid"]
        if wanted.gang.min_member == 1 or kinds.POD not in self._watched.kinds or self._adopted_none.get(key) == uid:
            return state
        pods = self._leader.client.stream(Ref(kinds.POD, namespace=workload.namespace), {"labelSelector": selector})
        adopted = sum([pod.is_active(member) and scheduler.named_group(member) != ref.name async for member in pods])
        if not adopted:
            self._adopted_none[key] = uid
            return state
        role = replace(workload.roles[0], minimum=max(wanted.gang.min_member - adopted, 1))
        return build_state([replace(workload, roles=(role,))], (), self._leader.cache, self._leader.settings)


def _choose_stand_in(members: Sequence[WorkloadState], group: Json | None) -> WorkloadState:
    """The group then asks for no more than that object needs. A Job comes first, as the Pods may well be its own."""

    def rank(state: WorkloadState) -> tuple[bool, int, bool]:
        needed = max(wanted.gang.min_member for wanted in state.groups.values())
        return INTEGRATIONS[state.tree.kind].is_pod, needed, not (group and owners.owns(state, group))

    return min(members, key=rank)
