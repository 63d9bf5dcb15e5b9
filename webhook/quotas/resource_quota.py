"""ResourceQuota refuses pods one at a time, so a gang above it is left incomplete for ever."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from webhook.gangs.demand import Demand, measure
from webhook.gangs.requests import Defaults, asked_by, defaults_in, pod_limits, written
from webhook.gangs.submission import Submission
from webhook.model import codes, kinds
from webhook.model.cache import Cache, list_objects
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE, is_bytes, parse_all, render
from webhook.model.tree import Json, dig
from webhook.quotas.scopes import covers, is_certain, terms_of
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role

_MOST_SCOPES = 32  # Each different set of scopes is held against every role.
_POD_COUNTS = ("pods", "count/pods")
_LIMITED = ("limits.cpu", "limits.memory", "limits.ephemeral-storage")
_COMPULSORY = ("cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


def check(submission: Submission) -> Iterator[Finding]:
    """What is in use now is ignored, because it will be freed."""
    cache, workload = submission.cache, submission.workload
    defaults = defaults_in(cache, workload.namespace)
    for terms, limits in _find_tightest(list_objects(cache, kinds.RESOURCE_QUOTA, workload.namespace)):
        roles = [role for role in workload.roles if covers(terms, role, defaults, cache)]
        demands, elastic = submission.demands, _list_elastic(submission)
        if terms and len(roles) < max(len(workload.roles), 1):
            names = {role.name for role in roles}
            demands, elastic = tuple(filter(None, (demand.of_roles(names) for demand in demands))), []
        for quota, key, limit in limits:
            if above := _find_excess(demands, key, limit, defaults, cache):
                yield from (_report_excess(quota, key, demand, amount, limit) for demand, amount in above)
            elif elastic:
                outgrown = _find_excess(elastic, key, limit, defaults, cache)
                yield from (_check_growth(quota, key, demand, amount, limit) for demand, amount in outgrown)
            if key in _COMPULSORY:
                for role in roles:
                    yield from _check_is_set(quota, key, role, defaults)


def _find_tightest(quotas: Iterable[Json]) -> Iterator[tuple[list[Json], Iterable[tuple[Json, str, int]]]]:
    """Yield each set of scopes, with the lowest limit for each key among the quotas that have those scopes."""
    by_scopes: dict[str, tuple[list[Json], dict[str, tuple[Json, str, int]]]] = {}
    for quota in quotas:
        terms = terms_of(quota)
        _, tightest = by_scopes.setdefault(repr(terms), (terms, {}))
        for key, limit in parse_all(dig(quota, "spec", "hard")).items():
            if key not in tightest or limit < tightest[key][2]:
                tightest[key] = quota, key, limit
    return ((terms, tightest.values()) for terms, tightest in islice(by_scopes.values(), _MOST_SCOPES))


def _list_elastic(submission: Submission) -> list[Demand]:
    """Return, at full size, the gangs that have more pods than they need to start."""
    if not (submission.policy.gang or submission.workload.explicit_group):
        return []
    return [
        demand.at_full_size()
        for demand in submission.demands
        if not demand.waits and sum(member.role.pods for member in demand.members) > demand.pods
    ]


def _find_excess(
    demands: Sequence[Demand], key: str, limit: int, defaults: Defaults, cache: Cache
) -> list[tuple[Demand, int]]:
    if key in _POD_COUNTS:
        usages: Iterable[int] = (demand.pods * ONE for demand in demands)
    elif key in _LIMITED:
        usages = measure(demands, key.removeprefix("limits."), lambda role: pod_limits(role.full_pod, defaults, cache))
    elif key.startswith("requests.") or key == "cpu" or is_bytes(key):  # A device counts only after "requests.".
        usages = (demand.requests.get(key.removeprefix("requests."), 0) for demand in demands)
    else:
        return []
    return [(demand, amount) for demand, amount in zip(demands, usages, strict=False) if amount > limit]


def _report_excess(quota: Json, key: str, demand: Demand, amount: int, limit: int) -> Finding:
    resource = key.removeprefix("requests.").removeprefix("limits.")
    must_exist = f"{demand.subject} must exist{' together' * (demand.pods > 1)}"
    needs = must_exist if key in _POD_COUNTS else demand.needs(resource, amount)
    allows = f"ResourceQuota {quoted(quota['metadata']['name'])} allows {render(resource, limit)} ({key})"
    problem, fix = f"{needs}, but {allows}.", "Ask for less, or have the quota raised."
    if not is_certain(quota):
        problem += " Its scope covers these pods as they are written, so the job will probably never start."
        return warning(codes.ABOVE_SCOPED_QUOTA, demand.field, problem, fix)
    return error(codes.ABOVE_RESOURCE_QUOTA, demand.field, problem, fix, Ref.to(kinds.RESOURCE_QUOTA, quota))


def _check_growth(quota: Json, key: str, full: Demand, amount: int, limit: int) -> Finding:
    resource = key.removeprefix("requests.").removeprefix("limits.")
    needs = f"it has {full.subject}" if key in _POD_COUNTS else full.needs(resource, amount)
    allows = f"ResourceQuota {quoted(quota['metadata']['name'])} allows {render(resource, limit)} ({key})"
    problem = f"the job's minimum fits, but at full size {needs}, and {allows}. The pods above that will be rejected."
    return warning(codes.OUTGROWS_QUOTA, full.field, problem, "Use fewer pods, or have the quota raised.")


def _check_is_set(quota: Json, key: str, role: Role, defaults: Defaults) -> Iterator[Finding]:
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
                codes.QUOTA_NEEDS_RESOURCE,
                role.field("spec", section, index, "resources", part),
                f"ResourceQuota {quoted(quota['metadata']['name'])} tracks {key}, so it can refuse pods whose "
                f"container {quoted(container['name'])} sets none.",
                f"Set {part}.{resource}.",
            )
