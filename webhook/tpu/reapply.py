"""Keeps a split pod split when its manifest is applied again, or when its resources are edited."""

from webhook.gangs.requests import Defaults, written
from webhook.model.quantity import render
from webhook.model.record import Split
from webhook.model.tree import Json, Path, dig, put
from webhook.tpu import backoff, twin

_CONTAINERS: Path = ("spec", "containers")


def with_split_again(pod: Json, old: Json, split: Split, defaults: Defaults, *, editable: bool) -> Json:
    """A pod that was applied again is a mix. It has whole limits, perhaps halved requests, and perhaps its twin.

    `editable` says that the API server may accept new resources, as it does for a suspended Job from Kubernetes 1.36.
    """
    if not dig(pod, *_CONTAINERS, split.container) or not all(dig(old, *_CONTAINERS, name) for name in split):
        return pod
    for path in ((*_CONTAINERS, split.twin), ("metadata", "annotations", twin.APP_ARMOR + split.twin)):
        pod = put(pod, path, dig(old, *path)) if dig(pod, *path) is None else pod
    for part, defaulted in (("requests", defaults.requests), ("limits", defaults.limits)):
        given, given_twin = (written(dig(pod, *_CONTAINERS, name), part) for name in split)
        half, other_half = (written(dig(old, *_CONTAINERS, name), part) for name in split)
        for name in given.keys() | half.keys():
            amount, at = given.get(name), ("resources", part, name)
            if amount == half.get(name) or (editable and given_twin.get(name) != other_half.get(name)):
                continue  # Either nothing has changed, or the user has set both containers.
            whole = half.get(name, 0) + other_half.get(name, 0)
            if amount == whole or (amount is None and (name in defaulted or not editable)):
                pod = put(pod, (*_CONTAINERS, split.container, *at), dig(old, *_CONTAINERS, split.container, *at))
            elif editable:
                for container, share in zip(split, _divide(name, amount), strict=True):
                    pod = put(pod, (*_CONTAINERS, container, *at), share)
    order = {container["name"]: index for index, container in enumerate(old["spec"]["containers"])}
    ordered = sorted(pod["spec"]["containers"], key=lambda container: order.get(container["name"], len(order)))
    return pod if ordered == pod["spec"]["containers"] else put(pod, _CONTAINERS, ordered)


def with_split_rules_again(job: Json, old: Json, split: Split) -> Json:
    unsplit = dig(twin.join_rules(old, split), *twin.RULES)
    if unsplit and dig(job, *twin.RULES) == unsplit:
        job = put(job, twin.RULES, dig(old, *twin.RULES))
    return backoff.keep_limit_doubled(job, old)


def _divide(name: str, amount: int | None) -> tuple[str | None, str | None]:
    """Divide an amount so that the pod's total is what the user wrote, even if it has no exact half."""
    if amount is None:
        return None, None
    unit = twin.smallest_unit(name)
    smaller = amount // (2 * unit) * unit
    return render(name, amount - smaller), render(name, smaller)
