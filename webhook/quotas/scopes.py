"""Which pods a ResourceQuota covers. All of its scopes must match a pod."""

from collections.abc import Sequence
from typing import Any

from webhook.gangs.priority import global_default
from webhook.gangs.requests import Defaults, over_containers, requests_without_overhead, written
from webhook.model.cache import Cache
from webhook.model.placement import holds
from webhook.model.quantity import add
from webhook.model.shape import fields, list_of, text
from webhook.model.tree import Json, dig
from webhook.workloads.workload import Role

_PRIORITY_CLASS = "PriorityClass"
_SCOPES = fields(
    scopes=list_of(text),
    scopeSelector=fields(
        matchExpressions=list_of(fields("scopeName", "operator", scopeName=text, values=list_of(text)))
    ),
)


def is_scoped(quota: Json) -> bool:
    return bool(dig(quota, "spec", "scopes") or dig(quota, "spec", "scopeSelector", "matchExpressions"))


def is_certain(quota: Json) -> bool:
    """A webhook for pods can still change what the other scopes look at, but hardly ever a pod's class."""
    return all(term["scopeName"] == _PRIORITY_CLASS for term in terms_of(quota))


def terms_of(quota: Json) -> list[Json]:
    if not is_scoped(quota):
        return []
    if _SCOPES.faults(quota["spec"]):
        return [{"scopeName": "", "operator": ""}]
    plain = [{"scopeName": name, "operator": "Exists"} for name in quota["spec"].get("scopes") or ()]
    return [*plain, *(dig(quota, "spec", "scopeSelector", "matchExpressions") or ())]


def covers(terms: Sequence[Json], role: Role, defaults: Defaults, cache: Cache) -> bool:
    return all(_matches(term, role, defaults, cache) for term in terms)


def _matches(term: Json, role: Role, defaults: Defaults, cache: Cache) -> bool:
    spec, scope = role.full_pod["spec"], str(term["scopeName"])
    match scope:
        case "PriorityClass":
            name = role.priority_class or role.additions.priority_class or global_default(cache)
            return holds(term, name or None)
        case "Terminating" | "NotTerminating":
            return (spec.get("activeDeadlineSeconds") is not None) == (scope == "Terminating")
        case "BestEffort" | "NotBestEffort":
            limits = over_containers(spec, lambda container: defaults.limits | written(container, "limits"))
            asked = add(add(limits, written(spec, "limits")), requests_without_overhead(spec, defaults))
            return (not asked.get("cpu") and not asked.get("memory")) == (scope == "BestEffort")
        case "CrossNamespacePodAffinity":
            return _names_namespaces(spec.get("affinity"))
    return False  # The other scopes are for claims.


def _names_namespaces(affinity: Any) -> bool:
    if type(affinity) is list:
        return any(map(_names_namespaces, affinity))
    if type(affinity) is not dict:
        return False
    is_term = affinity.get("namespaces") or affinity.get("namespaceSelector") is not None
    return bool(is_term) or any(map(_names_namespaces, affinity.values()))
