"""PodGroups that hold a queue's capacity and have no pods, whoever made them."""

from collections.abc import Iterator
from typing import NamedTuple

from webhook.cluster.inventory import Inventory
from webhook.doctor.namespaces import schedulers_in_use
from webhook.model import doctor_codes, kinds
from webhook.model.cache import Cache, list_objects
from webhook.model.finding import Finding, error, quoted
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers.scheduler import Scheduler
from webhook.workloads.workload import controller_of

_NOT_ENDED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}


class _Holder(NamedTuple):
    scheduler: Scheduler
    ref: Ref
    owner: Json | None
    held: str


async def check(inventory: Inventory, settings: Settings) -> list[Finding]:
    holders = await inventory.settle(lambda: list(_find_holders(inventory, settings)))
    pods = await inventory.select(kinds.POD, _NOT_ENDED, metadata_only=True) if holders else None
    if pods is None:
        return []
    joined = {
        Ref(scheduler.groups.kind, name, pod["metadata"]["namespace"])
        for scheduler in {holder.scheduler for holder in holders}
        for pod in pods
        if scheduler.groups and (name := scheduler.named_group(pod))
    }
    return [_report(holder) for holder in holders if holder.ref not in joined]


def _find_holders(cache: Cache, settings: Settings) -> Iterator[_Holder]:
    for scheduler in schedulers_in_use(cache, settings):
        if scheduler.groups and (held_by := scheduler.diagnosis.held_by):
            for group in list_objects(cache, scheduler.groups.kind):
                if held := held_by(group):
                    yield _Holder(scheduler, Ref.to(scheduler.groups.kind, group), controller_of(group), held)


def _report(holder: _Holder) -> Finding:
    """An owner's controller may create a deleted group again, so the fix is to deal with the owner."""
    ref, owner = holder.ref, holder.owner
    fix = f"If no job needs it, run `kubectl -n {ref.namespace} delete {ref.kind.resource} {ref.name}`."
    if owner:
        fix = (
            f"It belongs to {owner.get('kind')} {quoted(owner.get('name'))}. If that has finished or is suspended, "
            f"delete it. Otherwise `gangkeeper status -n {ref.namespace}` says why it has no pods."
        )
    problem = f"it holds {holder.held}, but none of its pods is waiting or running."
    return error(doctor_codes.IDLE_POD_GROUP, str(ref), problem, fix)
