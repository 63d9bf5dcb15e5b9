"""Pod templates that a JobSet or a TrainJob accepts, but from which no Job or pod could ever be made."""

from collections.abc import Iterator

from webhook.admission.checks.request import Request
from webhook.gangs.requests import defaults_in, written
from webhook.model import kinds
from webhook.model.cache import ABSENT, Cache, names
from webhook.model.finding import Finding, Suggestion, error, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE, Resources, is_bytes, is_extended, render
from webhook.model.tree import Json
from webhook.workloads.template import containers_of
from webhook.workloads.workload import Workload


def check_containers(request: Request) -> Iterator[Finding]:
    return check_resources(request.workload, request.cache)


def check_runtime_classes(request: Request) -> Iterator[Finding]:
    for role in request.workload.roles:
        name = role.pod["spec"].get("runtimeClassName")
        if name and request.cache.get(Ref(kinds.RUNTIME_CLASS, name)) is ABSENT:
            fix = Suggestion(name, names(request.cache, kinds.RUNTIME_CLASS))
            problem = f"runtime class {quoted(name)} does not exist, and no pod can be created until it does."
            yield warning("RuntimeClassNotFound", role.field("spec", "runtimeClassName"), problem, fix)


def check_resources(workload: Workload, cache: Cache) -> Iterator[Finding]:
    for role in workload.roles:
        # A Job's template is validated as it stands. Only a pod has had the LimitRange's defaults by then.
        default_limits = {} if role.job else defaults_in(cache, workload.namespace).limits
        for section, index, container in containers_of(role.pod):
            for code, problem, fix in _faults(container, default_limits):
                yield error(code, role.resources_field(section, index, container["name"]), problem, fix)


def _faults(container: Json, default_limits: Resources) -> Iterator[tuple[str, str, str]]:
    limits = default_limits | written(container, "limits")
    for name, amount in written(container, "requests").items():
        limit = limits.get(name)
        if limit == amount:
            continue
        exact = is_extended(name) or name.startswith("hugepages-")
        if exact and limit is None:
            yield (
                "LimitMissing",
                f"{name} has a request but no limit.",
                f"Add limits: {{{name}: {render(name, amount)}}}.",
            )
        elif limit is not None and (exact or amount > limit):
            relation = "equal" if exact else "not be above"
            values = f"the request for {render(name, amount)} {name} must {relation} its limit, {render(name, limit)}."
            yield "LimitMismatch", values, "Change one of them."
    for name, amount in limits.items():
        if not ("/" in name or name == "cpu" or is_bytes(name)):
            fix = 'Did you mean "nvidia.com/gpu"?' if "gpu" in name.lower() else "Use its full name, with a domain."
            yield "UnknownResource", f"{quoted(name)} is not a resource that a container can have.", fix
        if amount % ONE and is_extended(name):
            yield "FractionalDevice", f"{name} comes in whole units, not {render(name, amount)}.", "Use a whole number."
