"""A LimitRange judges pods, never templates. So a Job that it will not let make any pod is accepted."""

from collections.abc import Iterator

from webhook.admission.checks.request import Request
from webhook.gangs.requests import Defaults, asked_by, defaults_in, written
from webhook.model.finding import Finding, warning
from webhook.model.quantity import render
from webhook.model.tree import Json
from webhook.workloads.template import containers_of


def check_limit_range(request: Request) -> Iterator[Finding]:
    plan = request.plan
    defaults = defaults_in(request.cache, plan.given.namespace)
    for role in plan.given.roles if defaults.limits or defaults.minimum else ():
        split = plan.splits.get(role.name)
        for section, index, container in containers_of(role.pod) if role.path else ():
            copies = 2 if split and split.container == container["name"] else 1
            for fault, fix in _faults(container, copies, defaults):
                field = role.resources_field(section, index, container["name"])
                yield warning("OutsideLimitRange", field, f"no pod can be made while {fault}.", fix)


def _faults(container: Json, copies: int, defaults: Defaults) -> Iterator[tuple[str, str]]:
    limits = written(container, "limits")
    for name, amount in asked_by(container).items():
        asks, most = f"{render(name, amount)} {name}", defaults.maximum.get(name)
        if most is not None and max(amount, limits.get(name, 0)) > most * copies:
            yield f"its {name} is above the LimitRange's maximum, {render(name, most)}", "Ask for less."
        elif name not in limits and amount > (default := defaults.limits.get(name, amount)):
            yield f"{asks} is above the LimitRange's default limit, {render(name, default)}", f"Set limits.{name}."
        elif amount < (least := defaults.minimum.get(name, 0)):
            yield f"{asks} is below the LimitRange's minimum, {render(name, least)}", "Ask for more."
