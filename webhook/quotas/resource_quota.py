"""ResourceQuota refuses pods one at a time, so a gang above it is left incomplete for ever."""

from collections.abc import Iterator, Sequence

from webhook.gangs.demand import Demand, measure
from webhook.gangs.requests import Defaults, asked_by, defaults_in, pod_limits, written
from webhook.gangs.submission import Submission
from webhook.model import kinds
from webhook.model.cache import Cache, known
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE, is_bytes, parse_all, render
from webhook.model.tree import Json, dig
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role

_POD_COUNTS = ("pods", "count/pods")
_LIMITED = ("limits.cpu", "limits.memory", "limits.ephemeral-storage")
_COMPULSORY = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


def check(submission: Submission, uncounted: tuple[str, ...] = ()) -> Iterator[Finding]:
    """What is in use now is ignored, because it will be freed."""
    cache, workload = submission.cache, submission.workload
    for quota in known(cache, kinds.RESOURCE_QUOTA, workload.namespace):
        defaults = defaults_in(cache, workload.namespace)
        for key, limit in parse_all(dig(quota, "spec", "hard")).items():
            demands = submission.demands if key.removeprefix("requests.") not in uncounted else ()
            for demand, amount in zip(demands, _usages(key, demands, defaults, cache), strict=False):
                if amount > limit:
                    yield _above(quota, key, demand, amount, limit)
            if key in _COMPULSORY:
                for role in workload.roles:
                    yield from _unset(quota, key, role, defaults)


def _usages(key: str, demands: Sequence[Demand], defaults: Defaults, cache: Cache) -> Iterator[int]:
    if key in _POD_COUNTS:
        yield from (demand.pods * ONE for demand in demands)
    elif key in _LIMITED:
        yield from measure(
            demands, key.removeprefix("limits."), lambda role: pod_limits(role.full_pod, defaults, cache)
        )
    elif key.startswith("requests.") or key == "cpu" or is_bytes(key):  # A device counts only after "requests.".
        yield from (demand.requests.get(key.removeprefix("requests."), 0) for demand in demands)


def _above(quota: Json, key: str, demand: Demand, amount: int, limit: int) -> Finding:
    resource = key.removeprefix("requests.").removeprefix("limits.")
    needs = (
        f"{demand.subject} must exist{' together' * (demand.pods > 1)}"
        if key in _POD_COUNTS
        else demand.needs(resource, amount)
    )
    allows = f"ResourceQuota {quoted(quota['metadata']['name'])} allows {render(resource, limit)} ({key})"
    problem, fix = f"{needs}, but {allows}.", "Ask for less, or have the quota raised."
    if dig(quota, "spec", "scopes") or dig(quota, "spec", "scopeSelector"):
        problem += " If its scope covers these pods, the job will never start."
        return warning("AboveScopedQuota", demand.field, problem, fix)
    return error("AboveResourceQuota", demand.field, problem, fix, Ref.to(kinds.RESOURCE_QUOTA, quota))


def _unset(quota: Json, key: str, role: Role, defaults: Defaults) -> Iterator[Finding]:
    part, resource = "limits" if key in _LIMITED else "requests", key.rpartition(".")[2]
    if role.pod["spec"].get("resources"):  # Pod-level resources lift the rule.
        return
    for section, index, container in containers_of(role.pod):
        if part == "limits":
            has = defaults.limits | written(container, part)
        else:
            has = defaults.requests | asked_by(container)
        if resource not in has:
            yield warning(
                "QuotaNeedsResource",
                role.field("spec", section, index, "resources", part),
                f"ResourceQuota {quoted(quota['metadata']['name'])} tracks {key}, so it can refuse pods whose "
                f"container {quoted(container['name'])} sets none.",
                f"Set {part}.{resource}.",
            )
