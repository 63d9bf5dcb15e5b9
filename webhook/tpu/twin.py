"""Splits a container into two equal ones, and joins them again. The copy is the twin. The pod's totals never change."""

from collections.abc import Callable
from contextlib import suppress

from webhook.gangs.requests import Defaults, asked_by, written
from webhook.model.quantity import ONE, Resources, is_extended, parse, render
from webhook.model.record import Split
from webhook.model.tree import Json, Path, dig, put
from webhook.tpu import backoff, failure_rules
from webhook.tpu.obstacles import PROBES
from webhook.workloads.kinds.job import MOST_FAILURE_RULES
from webhook.workloads.template import containers_of

RULES: Path = ("spec", "podFailurePolicy", "rules")
APP_ARMOR = "container.apparmor.security.beta.kubernetes.io/"

_LONGEST_NAME = 63
_SOURCE: Path = ("valueFrom", "resourceFieldRef", "containerName")
_HANDLERS: tuple[Path, ...] = (*((probe,) for probe in PROBES), ("lifecycle", "postStart"), ("lifecycle", "preStop"))


def twin_name(pod: Json, name: str) -> str:
    taken = {container["name"] for _, _, container in containers_of(pod)}
    suffixes = (f"-{number}" for number in range(2, len(taken) + 3))
    candidates = (name[: _LONGEST_NAME - len(suffix)].rstrip("-") + suffix for suffix in suffixes)
    return next(candidate for candidate in candidates if candidate not in taken)


def write_out(container: Json, defaults: Defaults) -> dict[str, Resources]:
    """Return a container's resources with the LimitRange's defaults, which the twin must not get again."""
    asked = asked_by(container)
    requests = {name: amount for name, amount in defaults.requests.items() if name not in asked}
    return {
        "requests": requests | written(container, "requests"),
        "limits": defaults.limits | written(container, "limits"),
    }


def find_indivisible(container: Json, defaults: Defaults) -> str | None:
    """Say why the container's resources cannot be halved, or return None if they can."""
    parts = write_out(container, defaults)
    for name, amount in parts["requests"].items():
        if amount > parts["limits"].get(name, amount):
            return f"its request for {name} is above its limit"
    for resources in parts.values():
        for name, amount in resources.items():
            if amount % (2 * smallest_unit(name)):
                return f"its {render(name, amount)} {name} has no valid half"
            if amount // 2 < defaults.minimum.get(name, 0):
                return f"half of its {render(name, amount)} {name} is below the LimitRange's minimum"
    return None


def split_pod(pod: Json, split: Split, defaults: Defaults) -> Json:
    at = ("spec", "containers", split.container)
    container = _scale_resources(dig(pod, *at), write_out(dig(pod, *at), defaults), lambda amount: amount // 2)
    pod = put(put(pod, at, container), ("spec", "containers", split.twin), _twin_of(container, split.twin))
    profile = dig(pod, "metadata", "annotations", APP_ARMOR + split.container)
    return put(pod, ("metadata", "annotations", APP_ARMOR + split.twin), profile)


def join_pod(pod: Json, split: Split) -> Json | None:
    """Return the pod as it was before a split, or None if its two containers have been edited apart since."""
    container, twin = (dig(pod, "spec", "containers", name) for name in split)
    if not container or twin != _twin_of(container, split.twin):
        return None
    halves = {part: written(container, part) for part in ("requests", "limits")}
    pod = put(pod, ("spec", "containers", split.container), _scale_resources(container, halves, lambda half: half * 2))
    pod = put(pod, ("spec", "containers", split.twin), None)
    return put(pod, ("metadata", "annotations", APP_ARMOR + split.twin), None)


def split_rules(job: Json, split: Split) -> Json:
    """Adapt the Job's podFailurePolicy and backoffLimit to the twin.

    Rules that leave no room for more are only copied, so that a JobSet that was admitted with a split keeps it.
    """
    given = dig(job, *RULES) or []
    rules = failure_rules.adapt_rules(given, split).rules
    if len(rules) > MOST_FAILURE_RULES:
        rules = failure_rules.copy_rules(given, split)
    return backoff.double_limit(job if rules == given else put(job, RULES, rules))


def join_rules(job: Json, split: Split) -> Json:
    given = dig(job, *RULES) or []
    rules = failure_rules.recover_rules(given, split)
    return backoff.halve_limit(job if rules == given else put(job, RULES, rules))


def _twin_of(container: Json, name: str) -> Json:
    twin = put(container | {"name": name}, ("ports",), None)
    if env := container.get("env"):
        twin["env"] = [
            put(variable, _SOURCE, name) if dig(variable, *_SOURCE) == container["name"] else variable
            for variable in env
        ]
    for handler in _HANDLERS:  # With no ports of its own, the twin cannot refer to one by name.
        for action in ("httpGet", "tcpSocket"):
            port = dig(container, *handler, action, "port")
            if isinstance(port, str) and (number := dig(container, "ports", port, "containerPort")):
                twin = put(twin, (*handler, action, "port"), number)
    return twin


def _scale_resources(container: Json, parts: dict[str, Resources], scale: Callable[[int], int]) -> Json:
    for part, resources in parts.items():
        if resources:
            scaled = {name: render(name, scale(amount)) for name, amount in resources.items()}
            container = put(container, ("resources", part), scaled)
    return container


def smallest_unit(resource: str) -> int:
    if resource.startswith("hugepages-"):
        with suppress(ValueError):
            return max(parse(resource.removeprefix("hugepages-")), 1)
    return ONE if is_extended(resource) else 1
