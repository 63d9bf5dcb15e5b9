"""A pod's `priority` and `preemptionPolicy` come from its class, and Kubernetes rejects a pod that has other values."""

from collections.abc import Iterator

from webhook.gangs.priority import global_default
from webhook.model import codes, kinds
from webhook.model.cache import Cache, Missing, look_up
from webhook.model.finding import Finding, error, quoted
from webhook.model.kinds import Ref
from webhook.workloads.workload import Role

_PREEMPTS = "PreemptLowerPriority"


def check_priority_fields(role: Role, workload_class: str, cache: Cache) -> Iterator[Finding]:
    """`workload_class` is the class that the controller gives to pods whose template names none."""
    spec = role.pod["spec"]
    priority, policy = spec.get("priority"), spec.get("preemptionPolicy")
    if priority is None and policy is None:
        return
    name = role.priority_class or workload_class
    if not name and isinstance(cache.list(kinds.PRIORITY_CLASS), Missing):
        return
    name = name or global_default(cache)
    ref = Ref(kinds.PRIORITY_CLASS, name)
    priority_class = look_up(cache, ref) if name else {}
    if name and not priority_class:
        return
    source = f"priority class {quoted(name)}" if name else "a pod with no class"
    expected = priority_class.get("value") or 0, priority_class.get("preemptionPolicy") or _PREEMPTS
    if type(priority) is int and priority != expected[0]:
        yield _mismatch(role, "priority", f"{priority}, but {source} has {expected[0]}", ref)
    if policy in ("Never", _PREEMPTS) and policy != expected[1]:
        yield _mismatch(role, "preemptionPolicy", f"{quoted(policy)}, but {source} has {quoted(expected[1])}", ref)


def _mismatch(role: Role, key: str, values: str, ref: Ref) -> Finding:
    problem = f"no pod can be made while {key} is {values}."
    fix = f"Remove {key}, and set priorityClassName to a class that has the value you want."
    return error(codes.PRIORITY_MISMATCH, role.field("spec", key), problem, fix, ref)
