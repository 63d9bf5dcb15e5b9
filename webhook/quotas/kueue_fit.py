"""Whether a ClusterQueue could ever admit a workload. Kueue counts every pod of every stage at once."""

from collections.abc import Iterator

from webhook.gangs.requests import Defaults, defaults_in, over_containers, overhead, written
from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, counted, error, listed, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE, Resources, render, total
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.quotas.ceilings import Amounts, Slot, ceilings_of, nominal_of
from webhook.workloads.workload import Role, Workload

PodSets = list[tuple[Role, Resources]]

_FIX = "Ask for less, or use another queue."


def check_fit(workload: Workload, queue: Json, cache: Cache, settings: Settings) -> Iterator[Finding]:
    defaults = defaults_in(cache, workload.namespace)
    pod_sets = [(role, _requests(role, defaults, cache, settings)) for role in workload.roles if role.pods]
    nominal = nominal_of(queue)
    yield from _uncovered(pod_sets, queue, {slot.resource for slot in nominal})
    # A queue's own quota is always within reach, and most jobs fit in it. Only the rest need the cohort tree.
    if any(_misfits(pod_sets, queue, nominal)) and (ceilings := ceilings_of(queue, cache)) is not None:
        yield from _misfits(pod_sets, queue, ceilings)


def _requests(role: Role, defaults: Defaults, cache: Cache, settings: Settings) -> Resources:
    """Unlike on a real pod, a LimitRange's default request beats a container's limit."""
    spec = role.full_pod["spec"]
    each = over_containers(spec, lambda item: written(item, "limits") | defaults.requests | written(item, "requests"))
    each |= written(spec, "limits") | written(spec, "requests")
    requests = total([(role.pods, each), (role.pods, overhead(spec, cache)), (role.pods, {"pods": ONE})])
    return {name: amount for name, amount in requests.items() if not name.startswith(settings.kueue_ignored_prefixes)}


def _uncovered(pod_sets: PodSets, queue: Json, covered: set[str]) -> Iterator[Finding]:
    """Only a warning, because Kueue's own configuration can exclude or rename a resource."""
    if missing := sorted({name for _, requests in pod_sets for name in requests} - covered - {"pods"}):
        yield warning(
            "KueueResourceNotCovered",
            next(role.size_field for role, requests in pod_sets if missing[0] in requests),
            f"ClusterQueue {quoted(queue['metadata']['name'])} has no quota for {listed(missing)}.",
            "Unless Kueue is set to ignore that, the job stays suspended. Remove the request, or use another queue.",
        )


def _misfits(pod_sets: PodSets, queue: Json, limits: Amounts) -> Iterator[Finding]:
    """A role takes one flavor in each resource group. Roles may take different ones."""
    holder = f"ClusterQueue {quoted(queue['metadata']['name'])}"
    based_on = (Ref(kinds.CLUSTER_QUEUE), Ref(kinds.COHORT))
    everything = total((1, requests) for _, requests in pod_sets)
    for group in dig(queue, "spec", "resourceGroups") or ():
        flavors = [flavor["name"] for flavor in group.get("flavors") or ()]
        resources = [name for name in group.get("coveredResources") or () if name in everything]
        too_many = False
        for name in resources:
            if everything[name] > (most := sum(limits.get(Slot(flavor, name), 0) for flavor in flavors)):
                too_many = True
                largest = max(pod_sets, key=lambda pod_set: pod_set[1].get(name, 0))[0]
                needs = f"the job needs {render(name, everything[name])} {name} in all"
                message = f"{needs}, but {holder} can never admit more than {render(name, most)}, even by borrowing."
                yield error("AboveKueueQuota", largest.size_field, message, _FIX, *based_on)
        for role, requests in pod_sets if flavors and not too_many else ():
            shortfalls = [_shortfall(flavor, resources, requests, limits) for flavor in flavors]
            if all(shortfalls):
                message = f"its {counted(role.pods, 'pod')} must fit in one flavor of {holder}, but"
                reasons = "; ".join(shortfalls[:4])
                yield error("AboveKueueQuota", role.size_field, f"{message} {reasons}.", _FIX, *based_on)


def _shortfall(flavor: str, resources: list[str], requests: Resources, limits: Amounts) -> str:
    for name in resources:
        if (amount := requests.get(name, 0)) > (most := limits.get(Slot(flavor, name), 0)):
            return f"{quoted(flavor)} can give {render(name, most)} of the {render(name, amount)} {name} needed"
    return ""
