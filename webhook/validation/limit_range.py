"""The bounds of LimitRanges (Kubernetes' `plugin/pkg/admission/limitranger`).

A LimitRange judges pods and claims, never templates, so a Job is accepted even if none of its pods can be. The findings
are warnings, because a webhook for pods may still change their resources before the bounds are applied.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from webhook.gangs.requests import Defaults, asked_by, over_containers, requests_without_overhead, written
from webhook.model import codes
from webhook.model.finding import Finding, quoted, warning
from webhook.model.quantity import ONE, Resources, parse_all, render
from webhook.model.tree import Json, dig
from webhook.workloads.claims import Claim, claims_of, render_size
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role, Workload

_TIGHTER = {"minimum": -1, "maximum": 1, "ratio": 1}  # With this sign, a lower number is a tighter bound.


class Bounds(NamedTuple):
    """One item of a LimitRange."""

    limit_range: str
    applies_to: str  # Container, Pod or PersistentVolumeClaim.
    minimum: Resources
    maximum: Resources
    ratio: Resources

    def describe(self, bound: str, value: str) -> str:
        return f"the {bound}, {value}, that LimitRange {quoted(self.limit_range)} sets for each {self.applies_to}"


def check_limit_ranges(
    workload: Workload, limit_ranges: Collection[Json], defaults: Defaults, split: Mapping[str, str]
) -> Iterator[Finding]:
    """`split` names, by role, the container that will be split into two halves."""
    bounds = _tightest(_bounds_of(limit_ranges))
    for role in workload.roles:
        yield from _containers(role, bounds, defaults, split.get(role.name))
        for bound in bounds:
            if bound.applies_to == "Pod":
                for problem, fix in _breaches(bound, *_pod_totals(role.full_pod, defaults)):
                    yield _outside(role.field("spec"), f"no pod can be made, because {problem}", fix)
    for bound in bounds:
        if bound.applies_to == "PersistentVolumeClaim":
            for claim in claims_of(workload):
                yield from _claim(claim, bound)


def _bounds_of(limit_ranges: Collection[Json]) -> list[Bounds]:
    return [
        Bounds(
            limit_range["metadata"]["name"],
            item.get("type") or "",
            *(parse_all(item.get(key)) for key in ("min", "max", "maxLimitRequestRatio")),
        )
        for limit_range in limit_ranges
        for item in dig(limit_range, "spec", "limits") or ()
    ]


def _tightest(bounds: list[Bounds]) -> list[Bounds]:
    """Keep only the tightest of each bound, so that the work does not grow with the number of LimitRanges."""
    best: dict[tuple[str, str, str], tuple[int, int]] = {}
    for index, bound in enumerate(bounds):
        for part, sign in _TIGHTER.items():
            for name, amount in getattr(bound, part).items():
                key, candidate = (bound.applies_to, part, name), (sign * amount, index)
                best[key] = min(best.get(key, candidate), candidate)
    kept: dict[int, Bounds] = {}
    for (_, part, name), (amount, index) in best.items():
        holder = kept.setdefault(index, bounds[index]._replace(minimum={}, maximum={}, ratio={}))
        getattr(holder, part)[name] = abs(amount)
    return list(kept.values())


def _containers(role: Role, bounds: list[Bounds], defaults: Defaults, split: str | None) -> Iterator[Finding]:
    for section, index, container in containers_of(role.pod):
        requests, limits = defaults.requests | asked_by(container), defaults.limits | written(container, "limits")
        breaches = list(_above_default_limit(container, defaults))
        for bound in bounds if not breaches else ():
            if bound.applies_to == "Container":
                breaches += _breaches(bound, requests, limits, copies=2 if container["name"] == split else 1)
        for problem, fix in breaches:
            field = role.resources_field(section, index, container["name"])
            yield _outside(field, f"no pod can be made, because {problem}", fix)


def _above_default_limit(container: Json, defaults: Defaults) -> Iterator[tuple[str, str]]:
    limits = written(container, "limits")
    for name, request in written(container, "requests").items():
        default = defaults.limits.get(name, request)
        if name not in limits and default < request <= defaults.maximum.get(name, request):
            limit = f"the LimitRange's default limit, {render(name, default)}"
            yield f"its request of {render(name, request)} {name} is above {limit}", f"Set limits.{name}."


def _pod_totals(pod: Json, defaults: Defaults) -> tuple[Resources, Resources]:
    """A pod's requests and limits. A RuntimeClass's overhead does not count against a LimitRange."""
    spec = pod["spec"]
    limits = over_containers(spec, lambda container: defaults.limits | written(container, "limits"))
    return requests_without_overhead(spec, defaults), limits | written(spec, "limits")


def _breaches(bounds: Bounds, requests: Resources, limits: Resources, copies: int = 1) -> Iterator[tuple[str, str]]:
    """Yield a problem and a fix for each bound that is not met."""
    for name, least in bounds.minimum.items():
        if (amount := requests.get(name, 0)) < least:
            minimum = bounds.describe("minimum", render(name, least))
            yield (
                f"its request of {render(name, amount)} {name} is below {minimum}",
                f"Request at least {render(name, least)}.",
            )
    for name, most in bounds.maximum.items():
        if (amount := max(requests.get(name, 0), limits.get(name, 0))) > most * copies:
            maximum = bounds.describe("maximum", render(name, most))
            yield f"{render(name, amount)} {name} is above {maximum}", f"Use at most {render(name, most * copies)}."
        elif name not in limits and most:
            maximum = bounds.describe("maximum", render(name, most))
            yield f"it has no limit for {name} to compare with {maximum}", f"Set limits.{name}."
    for name, ratio in bounds.ratio.items():
        request, limit = requests.get(name), limits.get(name)
        if request and limit and limit * ONE <= request * ratio:
            continue
        bound = bounds.describe("maxLimitRequestRatio", f"{ratio / ONE:g}")
        if request and limit:
            amounts = f"its limit of {render(name, limit)} {name} and request of {render(name, request)}"
            yield f"{amounts} are further apart than {bound}", "Raise the request, or lower the limit."
        else:
            yield (
                f"it needs both a request and a limit for {name} to meet {bound}",
                f"Set requests.{name} and limits.{name}.",
            )


def _claim(claim: Claim, bounds: Bounds) -> Iterator[Finding]:
    least, most = bounds.minimum.get("storage", 0), bounds.maximum.get("storage", claim.size)
    if claim.size and not least <= claim.size <= most:
        side, bound, size = ("below", "minimum", least) if claim.size < least else ("above", "maximum", most)
        problem = f"{render_size(claim.size)} is {side} {bounds.describe(bound, render_size(size))}"
        fix = f"Ask for at {'least' if claim.size < least else 'most'} {render_size(size)}."
        yield _outside(claim.field, f"this claim cannot be made, because {problem}", fix)


def _outside(field: str, problem: str, fix: str) -> Finding:
    return warning(codes.OUTSIDE_LIMIT_RANGE, field, f"{problem}.", fix)
