"""Requests and limits that Kubernetes rejects, or that cannot be what the user meant."""

from collections.abc import Iterator

from webhook.gangs.requests import asked_by, defaults_in, over_containers, written
from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.quantity import ONE, Resources, is_bytes, is_extended, parse, render
from webhook.model.shape import Fault, Shape
from webhook.model.tree import Json, dig
from webhook.validation.names import is_qualified_name
from webhook.validation.repeats import remembered
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Role, Workload

_HUGE_PAGES = "hugepages-"
_MEGABYTE = 10**6 * ONE


def check_resources(workload: Workload, cache: Cache) -> Iterator[Finding]:
    default_limits = defaults_in(cache, workload.namespace).limits
    for role in workload.roles:
        yield from check_role_resources(role, default_limits)


def check_role_resources(role: Role, default_limits: Resources) -> Iterator[Finding]:
    # A Job's template is validated as it stands. Only a pod has had the LimitRange's defaults by then.
    spec, default_limits = role.pod["spec"], {} if role.job else default_limits
    for section, index, container in containers_of(role.pod):
        if resources := container.get("resources"):
            for fault in _faults(container, default_limits) if default_limits else _AS_WRITTEN.faults(resources):
                yield _finding(fault, role.resources_field(section, index, container["name"]))
    if spec.get("resources"):
        for fault in _pod_level_faults(spec):
            yield _finding(fault, role.field("spec", "resources"))
    volumes = spec.get("volumes")
    for index, volume in enumerate(volumes if type(volumes) is list else ()):
        if type(volume) is dict and "emptyDir" in volume and (size := dig(volume, "emptyDir", "sizeLimit")):
            for fault in _tiny("sizeLimit", str(size)):
                yield _finding(fault, role.field("spec", "volumes", index, "emptyDir", "sizeLimit"))


def _finding(fault: Fault, field: str) -> Finding:
    return (warning if fault.code == codes.TINY_QUANTITY else error)(fault.code, field, fault.problem, fault.fix)


def _faults(container: Json, default_limits: Resources) -> Iterator[Fault]:
    requests, limits = written(container, "requests"), default_limits | written(container, "limits")
    for name, amount in requests.items():
        limit = limits.get(name)
        if limit == amount:
            continue
        exact = is_extended(name) or name.startswith(_HUGE_PAGES)
        if exact and limit is None:
            fix = f"Add limits: {{{name}: {render(name, amount)}}}."
            yield Fault((), f"{name} has a request but no limit.", fix, codes.LIMIT_MISSING)
        elif limit is not None and (exact or amount > limit):
            yield _mismatch(name, amount, "equal" if exact else "not be above", limit)
    amounts = requests | limits
    for name, amount in amounts.items():
        if name == "cpu" or (name == "memory" and min(amount, requests.get(name, amount)) >= _MEGABYTE):
            continue
        if not _is_resource(name):
            fix = 'Did you mean "nvidia.com/gpu"?' if "gpu" in name.lower() else "Use its full name, with a domain."
            yield Fault((), f"{quoted(name)} is not a resource that a container can have.", fix, codes.UNKNOWN_RESOURCE)
        elif name.startswith(_HUGE_PAGES):
            yield from _huge_pages(name, amount, "cpu" in amounts or "memory" in amounts)
        elif is_bytes(name):
            yield from _tiny_amounts(container, name)
        elif amount % ONE and is_extended(name):
            problem = f"{name} comes in whole units, not {render(name, amount)}."
            yield Fault((), problem, "Use a whole number.", codes.FRACTIONAL_DEVICE)


_AS_WRITTEN = remembered(Shape(lambda resources: tuple(_faults({"resources": resources}, {}))))


def _is_resource(name: str) -> bool:
    return is_bytes(name) or ("/" in name and is_qualified_name(name) is not None)


def _mismatch(name: str, request: int, relation: str, limit: int) -> Fault:
    problem = f"the request for {render(name, request)} {name} must {relation} its limit, {render(name, limit)}."
    return Fault((), problem, "Make the request and the limit equal.", codes.LIMIT_MISMATCH)


def _huge_pages(name: str, amount: int, has_cpu_or_memory: bool) -> Iterator[Fault]:
    try:
        page = parse(name.removeprefix(_HUGE_PAGES))
    except ValueError:
        page = 0
    if page <= 0:
        fix = 'Use a name such as "hugepages-2Mi" or "hugepages-1Gi".'
        yield Fault((), f"{quoted(name)} does not name a page size.", fix, codes.UNKNOWN_RESOURCE)
    elif amount % ONE == 0 and amount % page:
        problem = f"{render(name, amount)} {name} is not a whole number of pages."
        yield Fault((), problem, f"Use a multiple of {render(name, page)}.")
    if not has_cpu_or_memory:
        yield Fault(
            (),
            f"a container that asks for {quoted(name)} must also ask for cpu or memory.",
            "Add a request for memory.",
        )


def _pod_level_faults(spec: Json) -> Iterator[Fault]:
    requests, limits = written(spec, "requests"), written(spec, "limits")
    needed = over_containers(spec, asked_by)
    largest: Resources = {}
    for container in spec["containers"]:
        for name, limit in written(container, "limits").items():
            largest[name] = max(limit, largest.get(name, 0))
    for name in requests | limits:
        if name not in ("cpu", "memory") and not name.startswith(_HUGE_PAGES):
            yield Fault((), f"{quoted(name)} cannot be set for a whole pod.", "Move it to a container's resources.")
            continue
        if name == "memory":
            yield from _tiny_amounts(spec, name)
        if name in requests and requests[name] > limits.get(name, requests[name]):
            yield _mismatch(name, requests[name], "not be above", limits[name])
        for part, amounts, minimums in (("request", requests, needed), ("limit", limits, largest)):
            if name in amounts and amounts[name] < (least := minimums.get(name, 0)):
                problem = f"the pod's {part} of {render(name, amounts[name])} {name} is below that of its containers."
                yield Fault((), problem, f"Use at least {render(name, least)}.")


def _tiny_amounts(holder: Json, name: str) -> Iterator[Fault]:
    resources = holder["resources"]
    for part in ("limits", "requests"):
        if (quantity := (resources.get(part) or {}).get(name)) and parse(quantity) < _MEGABYTE:
            yield from _tiny(name, str(quantity))
            return


def _tiny(name: str, quantity: str) -> Iterator[Fault]:
    """`900m` is 0.9 bytes and `64` is 64 bytes. The API server may have rewritten `64000` as `64k`."""
    try:
        amount = parse(quantity)
    except ValueError:  # The rules for volumes report this.
        return
    if not 0 < amount < _MEGABYTE or quantity.endswith(("i", "M", "G")):
        return
    if quantity.endswith("m"):
        problem = f'{name} {quoted(quantity)} is {amount / ONE:g} bytes, because "m" means thousandths.'
        meant = quantity.removesuffix("m") + "Mi"
    else:
        problem = f"{name} {quoted(quantity)} is only {amount / ONE:g} bytes, because it has no unit such as Mi or Gi."
        meant = f"{amount / ONE:g}{'Gi' if amount < 500 * ONE else 'Mi'}"
    yield Fault((), problem, f"Did you mean {quoted(meant)}?", codes.TINY_QUANTITY)
