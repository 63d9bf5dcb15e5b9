"""The table of the kinds of workload. Nothing outside this package asks which kind it has."""

from typing import NamedTuple

from webhook.model import codes, keys
from webhook.model.cache import Cache
from webhook.model.finding import Invalid, error
from webhook.model.kinds import Kind
from webhook.model.limits import MOST_CONTAINERS, MOST_RESOURCE_NAMES, MOST_ROLES, require_within_limits, too_large
from webhook.model.record import record_of
from webhook.model.settings import Setting, Settings
from webhook.model.shape import flag, map_of, require
from webhook.model.tree import Json, labels_of, put
from webhook.workloads.integration import Integration, RoleChild, WorkloadChild
from webhook.workloads.kinds import (
    cronjob,
    job,
    jobset,
    kubeflow,
    leaderworkerset,
    mpijob,
    pod,
    podgroup,
    ray,
    trainjob,
    vcjob,
)
from webhook.workloads.kinds import kai as kai_podgroup
from webhook.workloads.workload import Owner, Workload, owner_of

_TABLE = (
    trainjob.INTEGRATION,
    jobset.INTEGRATION,
    job.INTEGRATION,
    vcjob.INTEGRATION,
    pod.INTEGRATION,
    podgroup.INTEGRATION,
    kai_podgroup.INTEGRATION,
    kubeflow.PYTORCH_JOB,
    kubeflow.TF_JOB,
    kubeflow.XGBOOST_JOB,
    kubeflow.PADDLE_JOB,
    kubeflow.JAX_JOB,
    mpijob.INTEGRATION,
    ray.RAY_CLUSTER,
    ray.RAY_JOB,
    ray.RAY_SERVICE,
    leaderworkerset.INTEGRATION,
    cronjob.INTEGRATION,
)

INTEGRATIONS: dict[Kind, Integration] = {integration.kind: integration for integration in _TABLE}

KINDS = Setting(
    ("kinds",),
    {integration.name: True for integration in _TABLE},
    map_of(flag),
    "Set a kind to false, and Gangkeeper neither reviews it nor may read it. A kind needs the kinds that it creates, "
    "so trainjob needs jobset, and jobset needs job.",
)


class Claim(NamedTuple):
    """An object's claim to be the child of a workload."""

    owner: Owner
    integration: Integration  # This is the owner's.
    child: RoleChild | WorkloadChild


def is_reviewed(integration: Integration, settings: Settings) -> bool:
    return settings[KINDS].get(integration.name) is not False


def reviewed_kinds(settings: Settings) -> dict[Kind, Integration]:
    """Return the integrations that the chart's values have not switched off."""
    return {kind: integration for kind, integration in INTEGRATIONS.items() if is_reviewed(integration, settings)}


def enabled_kinds(settings: Settings) -> dict[Kind, Integration]:
    """Return those of the reviewed integrations whose stored objects Gangkeeper may read."""
    return {kind: integration for kind, integration in reviewed_kinds(settings).items() if not integration.template}


def require_shape(kind: Kind, obj: Json) -> None:
    """Raise Invalid unless a submitted object can be passed to `read`.

    Its status is not looked at, because the API server drops that between the two hooks.
    """
    obj = put(obj, ("status",), None)
    require_within_limits(put(obj, ("metadata", "managedFields"), None))
    require(obj, INTEGRATIONS[kind].shape)


def read(kind: Kind, obj: Json, cache: Cache) -> Workload:
    """Raise Invalid if the workload cannot be checked any further."""
    workload = INTEGRATIONS[kind].read(obj, cache)
    _require_few_enough(workload)
    return workload


def claim_of(kind: Kind, obj: Json) -> Claim | None:
    """Return the object's controller, if that is a kind of workload that has children of this kind."""
    owner = owner_of(obj)
    integration = INTEGRATIONS.get(owner.ref.kind) if owner else None
    if not owner or not integration:
        return None
    if (record := record_of(obj)) and record.policy.time_limit:
        return None  # No child gets a limit of its own, so this one only names that owner. It must keep its clock.
    return next((Claim(owner, integration, child) for child in integration.children if child.kind is kind), None)


def may_split(workload: Workload) -> bool:
    """The pods that an operator makes are not split either, if the operator's own kind cannot be."""
    if not workload.controlled:
        return INTEGRATIONS[workload.kind].pods.can_split
    owner, labels = owner_of(workload.obj), labels_of(workload.obj)
    made_by_one = any(
        integration.pods.label in labels or (owner and owner.ref.kind is integration.kind)
        for integration in _TABLE
        if not integration.pods.can_split and not integration.has_explicit_group
    )
    return not made_by_one and keys.MEMBER not in labels


def _require_few_enough(workload: Workload) -> None:
    roles = workload.roles
    if len(roles) > MOST_ROLES:
        problem = f"there are {len(roles)} roles, but at most {MOST_ROLES} are supported."
        field = roles[0].size_field.partition("[0]")[0]
        raise Invalid([error(codes.TOO_MANY_ROLES, field, problem, "Use more replicas of fewer roles.")])
    containers, resources = 0, set[str]()
    for role in roles:
        spec = role.pod["spec"]
        for holder in (spec, *spec["containers"], *(spec.get("initContainers") or ())):
            containers += holder is not spec
            if given := holder.get("resources"):
                resources.update(given.get("requests") or (), given.get("limits") or ())
        resources.update(spec.get("overhead") or ())
    if containers > MOST_CONTAINERS:
        raise too_large(f"the pod templates have {containers} containers, and the limit is {MOST_CONTAINERS}.")
    if len(resources) > MOST_RESOURCE_NAMES:
        raise too_large(f"the pods name {len(resources)} different resources, and the limit is {MOST_RESOURCE_NAMES}.")
