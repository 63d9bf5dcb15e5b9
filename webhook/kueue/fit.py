"""Whether a ClusterQueue could ever admit a workload. Kueue counts every pod of every stage at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from webhook.gangs.other_queues import OtherQueues
from webhook.gangs.requests import Defaults, asked_by, defaults_in, over_containers, overhead, written
from webhook.kueue.ceilings import Amounts, Slot, ceilings_of, nominal_of
from webhook.kueue.config import IGNORED_PREFIXES, excluded_prefixes, read_config
from webhook.kueue.flavors import can_be_matched, has_topology, mismatch, topology_request
from webhook.model import codes, kinds
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding, counted, error, listed, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.placement import EXTENDED_RESOURCE_TOLERATION, TOLERATIONS, extended_resource_tolerations
from webhook.model.quantity import ONE, Resources, render, total
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, put
from webhook.workloads.workload import Role, Workload

_MOST_REASONS = 4
_QUOTAS = (Ref(kinds.CLUSTER_QUEUE), Ref(kinds.COHORT))


class PodSet(NamedTuple):
    role: Role
    requests: Resources  # These are the requests of all of its pods.


class _Choice(NamedTuple):
    """A role takes one flavor in each resource group that it needs. Roles may take different ones."""

    pod_set: PodSet
    flavors: tuple[str, ...]  # The flavors that it matches.


class _Group(NamedTuple):
    resources: Sequence[str]
    flavors: Mapping[str, Json]  # A flavor that cannot be seen is empty, and so matches every role.
    choices: Sequence[_Choice]


def pod_sets_of(workload: Workload, cache: Cache, settings: Settings) -> list[PodSet]:
    defaults = defaults_in(cache, workload.namespace)
    roles = (role if role.path else _as_stored(role, settings) for role in workload.roles if role.pods)
    ignored = (*settings[IGNORED_PREFIXES], *excluded_prefixes(read_config(cache, settings)))
    return [PodSet(role, _count_requests(role, defaults, cache, ignored)) for role in roles]


def check_fit(pod_sets: Sequence[PodSet], queue: Json, cache: Cache, others: OtherQueues) -> Iterator[Finding]:
    holder, nominal = f"ClusterQueue {quoted(queue['metadata']['name'])}", nominal_of(queue)
    yield from _check_covered(pod_sets, holder, {slot.resource for slot in nominal}, others)
    groups = list(_list_groups(pod_sets, queue, cache))
    # If all of a queue's flavors have a topology, Kueue applies it to roles that do not ask for one.
    implied = all(has_topology(flavor) or not flavor for group in groups for flavor in group.flavors.values())
    ceilings: Amounts | None = None
    for group in groups:
        yield from _check_matched(group, holder, Ref.to(kinds.CLUSTER_QUEUE, queue), others)
        yield from _check_topology(group, holder, others, implied=implied)
        # A queue's own quota is always within reach, and most jobs fit in it. Only the rest need the cohort tree.
        if (
            any(_find_excess(group, holder, nominal))
            and (ceilings := ceilings or ceilings_of(queue, cache)) is not None
        ):
            for field, problem in _find_excess(group, holder, ceilings):
                fix = others.or_else("Ask for less", "have the quota raised")
                yield error(codes.ABOVE_KUEUE_QUOTA, field, problem, fix, *_QUOTAS, *_list_passed_over(group))


def _as_stored(role: Role, settings: Settings) -> Role:
    """Kueue sees a bare Pod with the tolerations that the API server adds, which a Pod in a file does not have yet."""
    spec = role.pod["spec"]
    if not settings[EXTENDED_RESOURCE_TOLERATION] or TOLERATIONS.faults(own := spec.get("tolerations") or []):
        return role
    added = extended_resource_tolerations(over_containers(spec, asked_by))
    return replace(role, pod=put(role.pod, ("spec", "tolerations"), [*own, *added]))


def _count_requests(role: Role, defaults: Defaults, cache: Cache, ignored: tuple[str, ...]) -> Resources:
    """Unlike on a real pod, a LimitRange's default request beats a container's limit."""
    spec = role.full_pod["spec"]
    pod = over_containers(spec, lambda item: written(item, "limits") | defaults.requests | written(item, "requests"))
    pod |= written(spec, "limits") | written(spec, "requests")
    requests = total([(role.pods, pod), (role.pods, overhead(spec, cache)), (role.pods, {"pods": ONE})])
    return {name: amount for name, amount in requests.items() if not name.startswith(ignored)}


def _list_groups(pod_sets: Sequence[PodSet], queue: Json, cache: Cache) -> Iterator[_Group]:
    matchable: bool | None = None
    for group in dig(queue, "spec", "resourceGroups") or ():
        resources = group.get("coveredResources") or ()
        names = [flavor["name"] for flavor in group.get("flavors") or ()]
        flavors = {name: look_up(cache, Ref(kinds.FLAVOR, name)) for name in names}
        needing = [pod_set for pod_set in pod_sets if not pod_set.requests.keys().isdisjoint(resources)]
        if matchable is None and any(flavor.get("spec") for flavor in flavors.values()):
            matchable = can_be_matched([pod_set.role for pod_set in pod_sets])
        choices = []
        for pod_set in needing:
            matching = (name for name in flavors if not (matchable and mismatch(pod_set.role, flavors[name])))
            choices.append(_Choice(pod_set, tuple(matching)))
        yield _Group(resources, flavors, choices)


def _check_covered(
    pod_sets: Sequence[PodSet], holder: str, covered: set[str], others: OtherQueues
) -> Iterator[Finding]:
    """Only a warning, because Kueue's own configuration can exclude or rename a resource."""
    if missing := sorted({name for _, requests in pod_sets for name in requests} - covered - {"pods"}):
        yield warning(
            codes.KUEUE_RESOURCE_NOT_COVERED,
            next(role.size_field for role, requests in pod_sets if missing[0] in requests),
            f"{holder} has no quota for {listed(missing)}. Unless Kueue is set to ignore that, the job stays "
            "suspended.",
            others.or_else("Remove the request", "have a quota added"),
        )


def _check_matched(group: _Group, holder: str, queue: Ref, others: OtherQueues) -> Iterator[Finding]:
    for (role, _), matching in group.choices:
        if group.flavors and not matching:
            named = list(group.flavors)[:_MOST_REASONS]
            reasons = "; ".join(f"{quoted(name)} {mismatch(role, group.flavors[name])}" for name in named)
            problem = f"no flavor of {holder} matches these pods: {reasons}."
            fix = others.or_else("Change the pods' nodeSelector, affinity or tolerations to match a flavor")
            yield error(codes.NO_KUEUE_FLAVOR, role.field("spec"), problem, fix, queue, *_list_passed_over(group))


def _check_topology(group: _Group, holder: str, others: OtherQueues, *, implied: bool) -> Iterator[Finding]:
    """Only a warning, because Kueue ignores topology if its feature gate is off."""
    for (role, requests), matching in group.choices:
        flavors = [group.flavors[name] for name in matching]
        if not flavors or not all(flavors):
            continue
        if not (key := topology_request(role)):
            if not implied and all(map(has_topology, flavors)):
                field = role.field("metadata", "annotations")
                problem = f"the flavors of {holder} that match these pods admit only pods that ask for a topology."
                fix = others.or_else('Add kueue.x-k8s.io/podset-unconstrained-topology: "true"')
                yield warning(codes.KUEUE_TOPOLOGY_MISMATCH, field, problem, fix, *_refs(matching))
        elif not any(map(has_topology, flavors)) and (requests.keys() - {"pods"}).intersection(group.resources):
            field = role.field("metadata", "annotations", key)
            problem = f"this asks for a topology, but no matching flavor of {holder} has one,"
            problem += " so the job stays suspended."
            fix = others.or_else("Remove this annotation", "have a topologyName set on a flavor")
            yield warning(codes.KUEUE_TOPOLOGY_MISMATCH, field, problem, fix, *_refs(matching))


def _find_excess(group: _Group, holder: str, limits: Amounts) -> Iterator[tuple[str, str]]:
    """Yield a field and a problem wherever roles need more than the flavors that they match can give."""
    choices = [choice for choice in group.choices if choice.flavors]
    alike: dict[tuple[str, ...], list[_Choice]] = {}
    for choice in choices:
        alike.setdefault(choice.flavors, []).append(choice)
    for together in (choices, *(alike.values() if len(alike) > 1 else ())):
        if problems := list(_find_excess_in_sum(together, group, holder, limits)):
            yield from problems
            return
    for (role, requests), flavors in choices:
        shortfalls = [_describe_shortfall(flavor, group.resources, requests, limits) for flavor in flavors]
        if all(shortfalls):
            reasons = "; ".join(shortfalls[:_MOST_REASONS])
            yield role.size_field, f"its {counted(role.pods, 'pod')} must fit in one flavor of {holder}, but {reasons}."


def _find_excess_in_sum(
    choices: list[_Choice], group: _Group, holder: str, limits: Amounts
) -> Iterator[tuple[str, str]]:
    for name in group.resources:
        needing = [choice for choice in choices if name in choice.pod_set.requests]
        needed = sum(choice.pod_set.requests[name] for choice in needing)
        flavors = dict.fromkeys(flavor for choice in needing for flavor in choice.flavors)
        if needed > (most := sum(limits.get(Slot(flavor, name), 0) for flavor in flavors)):
            largest = max((choice.pod_set for choice in needing), key=lambda pod_set: pod_set.requests[name])
            amount = f"{render(name, needed)} {name}"
            admits = f"{holder} can never admit more than {render(name, most)}"
            if len(flavors) == len(group.flavors):
                problem = f"the job needs {amount} in all, but {admits}"
            else:
                problem = f"pods that match only flavor {listed(flavors)} need {amount}, but there {admits}"
            yield largest.role.size_field, f"{problem}, even by borrowing."


def _describe_shortfall(flavor: str, resources: Sequence[str], requests: Resources, limits: Amounts) -> str:
    for name in resources:
        if (amount := requests.get(name, 0)) > (most := limits.get(Slot(flavor, name), 0)):
            return f"{quoted(flavor)} can give {render(name, most)} of the {render(name, amount)} {name} needed"
    return ""


def _list_passed_over(group: _Group) -> tuple[Ref, ...]:
    """Return the flavors to read again before a refusal, if any of them did not match."""
    return (Ref(kinds.FLAVOR),) if any(len(choice.flavors) < len(group.flavors) for choice in group.choices) else ()


def _refs(flavors: Sequence[str]) -> list[Ref]:
    return [Ref(kinds.FLAVOR, name) for name in flavors[:_MOST_REASONS]]
