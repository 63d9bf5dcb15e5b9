"""Decides which roles are split. That is done once, when the user submits, and every child follows it."""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import and_

from msgspec.structs import replace

from webhook import kueue
from webhook.gangs.requests import defaults_in
from webhook.model.cache import Cache
from webhook.model.finding import Finding
from webhook.model.record import Split
from webhook.model.shape import require
from webhook.model.tree import Json, put
from webhook.tpu.hardware import ACCELERATOR, CHIPS, asks_for_tpus, is_tpu7x
from webhook.tpu.split import plan_split
from webhook.workloads.template import POD_IN_DEPTH
from webhook.workloads.workload import Editable, Role, Workload

_TPU7X = {ACCELERATOR: "tpu7x"}


def find_tpu_roles(workload: Workload, cache: Cache) -> tuple[Role, ...]:
    """Return the roles that ask for TPUs, each with the node selector that it has whichever flavor Kueue gives it."""
    roles = [role for role in workload.roles if asks_for_tpus(role.pod)]
    for role in roles:
        require(role.pod, POD_IN_DEPTH, role.path, role.origin)
    flavors = kueue.find_node_labels(workload, roles, CHIPS, cache) if roles else ()
    return tuple(_with_selector(role, _find_common(labels)) for role, labels in zip(roles, flavors, strict=True))


def plan_splits(
    workload: Workload, roles: Sequence[Role], switch: str, decided: Collection[str] | None, cache: Cache
) -> tuple[dict[str, Split], list[Finding]]:
    """`decided` are the roles that the owner's record says to split, whatever Kueue has added to them since."""
    if decided is not None:
        roles, switch = [_with_selector(role, _TPU7X) for role in roles if role.name in decided], "always"
    splits: dict[str, Split] = {}
    findings: list[Finding] = []
    if not roles:
        return splits, findings
    defaults = defaults_in(cache, workload.namespace)
    for role in roles:
        split, notes = plan_split(role, switch, defaults, why_frozen(workload))
        splits |= {role.name: split} if split else {}
        findings += notes
    return splits, findings


def why_frozen(workload: Workload) -> str | None:
    """Return a reason not to edit the containers of an object whose containers could otherwise be edited."""
    if workload.editable is Editable.CONTAINERS and kueue.PREBUILT_LABEL in workload.labels:
        return "Kueue ends a job that differs from its prebuilt Workload"
    return None


def _find_common(flavors: Sequence[Json]) -> Json:
    """Flavors can show that they are TPU7x by different labels."""
    if not flavors:
        return {}
    common = dict(reduce(and_, (set(labels.items()) for labels in flavors)))
    return common | _TPU7X if all(is_tpu7x({"spec": {"nodeSelector": labels}}) for labels in flavors) else common


def _with_selector(role: Role, labels: Json) -> Role:
    selector = {**labels, **(role.pod["spec"].get("nodeSelector") or {})}
    return replace(role, pod=put(role.pod, ("spec", "nodeSelector"), selector)) if labels else role
