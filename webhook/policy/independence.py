"""Recognises independent tasks, such as a sweep. Under `gang: auto` they are no gang.

A false gang refuses or delays a job that would have run in waves. So an Indexed Job that picks its work by its index is
a gang only if something shows that its pods talk to each other.
"""

import re

from webhook.gangs.requests import asked_by, over_containers
from webhook.model import keys
from webhook.model.quantity import ONE
from webhook.model.record import Policy
from webhook.model.tree import Json, annotations_of
from webhook.policy.accelerators import FABRIC
from webhook.tpu.hardware import CHIPS, topology_of
from webhook.workloads import commands
from webhook.workloads.template import POD_IN_DEPTH, containers_of
from webhook.workloads.workload import Role, Workload

# The record holds a key, and `check` and `status` show its text.
_REASONS = {
    "NotIndexed": "it is not Indexed, so its pods are a work queue",
    "Waves": "it has more completions than parallelism, so its pods run in waves",
    "OwnIndex": "each pod works on its own index, and nothing shows that they talk to each other",
}
_PLACED_TOGETHER = re.compile(r"topology|k8s\.v1\.cni\.cncf\.io/networks|networking\.gke\.io/interfaces")


def find_independent_roles(workload: Workload) -> dict[str, str]:
    """Return the reason for each role whose pods do not need each other."""
    return {role.name: reason for role in workload.roles if role.job and (reason := _find_reason(role, role.job))}


def explain_no_gang(policy: Policy, workload: Workload) -> dict[str, str]:
    """Say why the pods of a role start one by one, for each role of several pods where `gang: auto` chose that."""
    chosen = {role.name: policy.independent.get(role.name, "") for role in workload.roles if role.pods > 1}
    return {role: _REASONS[key] for role, key in chosen.items() if key in _REASONS}


def _find_reason(role: Role, job: Json) -> str | None:
    spec, is_plain_job = job["spec"], not role.job_path
    if is_plain_job and spec.get("completionMode") != "Indexed":
        return "NotIndexed"
    if keys.MIN_MEMBER in annotations_of(job):  # The user has said how many of its pods need each other.
        return None
    if (spec.get("completions") or 0) > role.parallelism > 0:
        return "Waves"
    if not is_plain_job:
        return None
    containers = [container for _, _, container in containers_of(role.pod)]
    has_own_work = spec.get("backoffLimitPerIndex") is not None or any(map(commands.reads_index, containers))
    return "OwnIndex" if has_own_work and not shows_cooperation(role) else None


def shows_cooperation(role: Role) -> bool:
    """Return whether anything in a role's template shows that its pods talk to each other."""
    spec = role.pod["spec"]
    if spec.get("subdomain") or spec.get("hostNetwork"):
        return True
    annotations = (*annotations_of(role.job or {}), *annotations_of(role.pod))
    if any(_PLACED_TOGETHER.search(key) and "gke-tpu" not in key for key in annotations):  # A slice can be one host.
        return True
    asked = over_containers(spec, asked_by)
    if asked.get(CHIPS) and not POD_IN_DEPTH.faults(role.pod) and (topology_of(role.pod)[1] or 0) * ONE > asked[CHIPS]:
        return True
    claims = (str(name).lower() for claim in spec.get("resourceClaims") or () for name in claim.values())
    if any(map(FABRIC.search, (*asked, *claims))):
        return True
    return any(commands.has_rendezvous(container) for _, _, container in containers_of(role.pod))
