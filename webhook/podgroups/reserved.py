"""What each group reserves: the resources of its own gang, and those of the later stages that will run beside it."""

from collections.abc import Sequence

from webhook import workloads
from webhook.gangs.gang import Gang, gangs_of
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.gangs.stages import Stages, has_stages
from webhook.model import kinds
from webhook.model.cache import Cache, EmptyCache, look_up
from webhook.model.finding import Invalid
from webhook.model.quantity import Resources, total
from webhook.model.record import Record
from webhook.model.settings import AUTOSCALED, FIXED, Setting, Settings
from webhook.model.shape import count, flag
from webhook.nodes.assumptions import WATCH
from webhook.policy.namespace import read_namespace
from webhook.workloads.workload import Editable, PodsLeft, Workload

MIN_RESOURCES = Setting(
    ("podGroups", "minResources"),
    True,
    flag,
    "Set to false where nodes scale up from nothing. A scheduler that waits for minResources to be free leaves the "
    "autoscaler no unschedulable pod to act on.",
)
RESERVE_LATER_STAGES = Setting(
    ("podGroups", "reserveLaterStages"),
    True,
    flag,
    "Have a stage's minResources also cover the stages that will run beside it, such as an MPI launcher. Without this, "
    "two such jobs can deadlock between their stages. See docs/gangs.md.",
)
HOLD_SECONDS = Setting(
    ("podGroups", "holdSeconds"),
    30,
    count,
    "How long a gang that has not started may hold room in its queue. After that the jobs behind it can run, and it "
    "can preempt. 0 means for ever. See docs/gangs.md.",
)


def reserve(
    workload: Workload, record: Record, gangs: Sequence[Gang], left: PodsLeft, cache: Cache, settings: Settings
) -> dict[str, Resources]:
    """Return each gang's `minResources`, by its name.

    An autoscaler adds nodes only for pods that exist. So a gang that waited for room for later pods would wait for ever
    wherever the nodes do not have that room yet.
    """
    if not settings[MIN_RESOURCES]:
        return {}
    own = {gang.name: gang.resources for gang in gangs}
    later = _later_stages(workload, record, gangs, left, cache) if settings[RESERVE_LATER_STAGES] else {}
    if not later and not any(role.exclusive for role in workload.roles):
        return own
    nodes = read_namespace(workload.namespace, cache, settings).nodes
    if nodes == AUTOSCALED:
        return {gang.name: gang.first_resources for gang in gangs}
    ahead = {name: total([(1, own[name]), (1, resources)]) for name, resources in later.items()}
    for gang in gangs if nodes != FIXED else ():
        if not _nodes_may_have(gang.resources, cache, settings):
            own[gang.name] = gang.first_resources
    return own | {name: resources for name, resources in ahead.items() if _nodes_may_have(resources, cache, settings)}


def _later_stages(
    workload: Workload, record: Record, gangs: Sequence[Gang], left: PodsLeft, cache: Cache
) -> dict[str, Resources]:
    if gangs and (resources := _owners_later_stage(workload, cache)):
        return {gangs[0].name: resources}
    if not has_stages(workload.roles):
        return {}
    stages = Stages(gangs_of(workload, record.groups, record.policy.gang, cache), workload.roles)
    waiting = [gang for gang in gangs if not any(member.role.name in left for member in gang.members)]
    waiting_names = {gang.name for gang in waiting}
    started = stages.set_of(left)
    reserved = stages.reservations([gang for gang in gangs if gang.name not in waiting_names], started)
    for gang in waiting:
        started |= stages.set_of(member.role.name for member in gang.members)
        reserved |= stages.reservations([gang], started)
    return reserved


def _owners_later_stage(workload: Workload, cache: Cache) -> Resources:
    """A RayJob's cluster reserves room for the submitter, until that Job exists and has a group of its own."""
    claim = workloads.claim_of(workload.kind, workload.obj)
    if not claim or workload.editable is not Editable.TEMPLATES or not (obj := look_up(cache, claim.owner.ref)):
        return {}
    has_finished = claim.integration.has_finished
    if look_up(cache, claim.owner.ref._replace(kind=kinds.JOB)) or (has_finished and has_finished(obj)):
        return {}
    try:
        roles = workloads.read(claim.owner.ref.kind, obj, EmptyCache()).roles
    except Invalid:
        return {}
    defaults = defaults_in(cache, workload.namespace)
    return total((role.pods, pod_requests(role.pod, defaults, cache)) for role in roles if role.runs_apart)


def _nodes_may_have(resources: Resources, cache: Cache, settings: Settings) -> bool:
    """Return False only if the nodes are known, and have less than this even when they are empty."""
    index = cache.nodes().index if settings[WATCH] else None
    if not index or not index.everyone:
        return True
    return all(
        amount <= sum(size * nodes.bit_count() for size, nodes in index.resources.values(name).items())
        for name, amount in resources.items()
    )
