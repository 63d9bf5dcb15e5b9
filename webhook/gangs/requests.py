"""What the API server will have filled in, and the scheduler will count, once a template has become a pod."""

from collections.abc import Callable

from msgspec import Struct

from webhook.model import kinds
from webhook.model.cache import Cache, list_objects, look_up
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, add, parse, parse_all
from webhook.model.tree import Json, dig


class Defaults(Struct, frozen=True):
    """The defaults and bounds that a namespace's LimitRanges set for each container."""

    requests: Resources
    limits: Resources
    minimum: Resources
    maximum: Resources


_NO_DEFAULTS = Defaults({}, {}, {}, {})


def defaults_in(cache: Cache, namespace: str) -> Defaults:
    """Kubernetes promises no order for two LimitRanges that disagree. Here the first by name wins."""
    if not (limit_ranges := list_objects(cache, kinds.LIMIT_RANGE, namespace)):
        return _NO_DEFAULTS
    requests: Resources = {}
    limits: Resources = {}
    minimum: Resources = {}
    maximum: Resources = {}
    for limit_range in sorted(limit_ranges, key=_name, reverse=True):
        for item in dig(limit_range, "spec", "limits") or ():
            if item.get("type") == "Container":
                # A stored LimitRange has had these fallbacks written out, but one from a file has not.
                least, most = parse_all(item.get("min")), parse_all(item.get("max"))
                default = most | parse_all(item.get("default"))
                limits |= default
                requests |= least | default | parse_all(item.get("defaultRequest"))
                minimum |= {name: max(amount, minimum.get(name, 0)) for name, amount in least.items()}
                maximum |= {name: min(amount, maximum.get(name, amount)) for name, amount in most.items()}
    return Defaults(requests, limits, minimum, maximum)


def written(holder: Json, part: str) -> Resources:
    """Return the `requests` or `limits` of a container or a pod, with no defaults."""
    resources = holder.get("resources")
    return parse_all(resources.get(part)) if resources else {}


def asked_by(container: Json) -> Resources:
    """Return a container's own requests. A limit stands in for a missing request."""
    return parse_all(_own_requests(container))


def asked_for(container: Json, resource: str) -> int:
    """Return one amount of those that `asked_by` returns."""
    return parse(_own_requests(container).get(resource) or 0)


def pod_requests(pod: Json, defaults: Defaults, cache: Cache) -> Resources:
    spec = pod["spec"]
    return add(add({}, requests_without_overhead(spec, defaults)), overhead(spec, cache))


def requests_without_overhead(spec: Json, defaults: Defaults) -> Resources:
    requests = over_containers(spec, lambda container: defaults.requests | asked_by(container))
    if spec.get("resources"):
        asked = over_containers(spec, asked_by)
        for name, limit in written(spec, "limits").items():
            if name not in asked or name.startswith("hugepages-"):
                requests[name] = limit
        requests |= written(spec, "requests")
    return requests


def pod_limits(pod: Json, defaults: Defaults, cache: Cache) -> Resources:
    spec = pod["spec"]
    limits = over_containers(spec, lambda container: defaults.limits | written(container, "limits"))
    limits |= written(spec, "limits")
    extra = overhead(spec, cache)
    return {name: amount + extra.get(name, 0) for name, amount in limits.items() if amount}


def over_containers(spec: Json, amounts: Callable[[Json], Resources]) -> Resources:
    """Return the most that a pod's containers hold at one time, either together or while one init container runs."""
    running: Resources = {}
    turns = []
    for container in spec.get("initContainers") or ():
        turns.append(add(running.copy(), amounts(container)))
        if container.get("restartPolicy") == "Always":
            running = turns.pop()
    for container in spec["containers"]:
        add(running, amounts(container))
    for turn in turns:
        for name, amount in turn.items():
            running[name] = max(amount, running.get(name, 0))
    return running


def overhead(spec: Json, cache: Cache) -> Resources:
    name = spec.get("runtimeClassName")
    if spec.get("overhead") or not name:
        return parse_all(spec.get("overhead"))
    return parse_all(dig(look_up(cache, Ref(kinds.RUNTIME_CLASS, name)), "overhead", "podFixed"))


def _own_requests(container: Json) -> Json:
    resources = container.get("resources") or {}
    return (resources.get("limits") or {}) | (resources.get("requests") or {})


def _name(obj: Json) -> str:
    return str(obj["metadata"]["name"])
