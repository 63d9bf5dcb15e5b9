"""The devices that pods ask for through ResourceClaimTemplates. Kubernetes makes each pod a claim of its own from one.

A claim that pods name directly is shared, and may be in use already, so it is not counted.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from webhook.gangs.demand import Demand, measure
from webhook.gangs.submission import Submission
from webhook.model.cache import look_up
from webhook.model.kinds import Kind, Ref, register
from webhook.model.quantity import Resources
from webhook.model.shape import fields, integer, list_of, text
from webhook.model.tree import Json, dig
from webhook.model.watch import NAME_ONLY, Watch
from webhook.workloads.workload import Role

_GROUP = ("resource.k8s.io", ("v1", "v1beta2", "v1beta1"))
CLAIM = register(Kind(*_GROUP, "ResourceClaim", "resourceclaims"))
CLAIM_TEMPLATE = register(Kind(*_GROUP, "ResourceClaimTemplate", "resourceclaimtemplates"))

_DEVICES = {"deviceClassName": text, "allocationMode": text, "count": integer}
_REQUEST = fields(**_DEVICES, exactly=fields(**_DEVICES), firstAvailable=list_of(fields(**_DEVICES)))
_SPEC = fields(spec=fields(devices=fields(requests=list_of(_REQUEST))))
WATCH = Watch(CLAIM_TEMPLATE, fields("metadata", metadata=NAME_ONLY, spec=_SPEC), optional=True)

# Given the device requests of one claim, this returns what the claim counts as.
Usage = Callable[[Sequence[Json]], Resources]


class ClaimedDevices:
    """What the claims of a workload's pods count as. Each kind of quota has its own `usage`."""

    def __init__(self, submission: Submission, usage: Usage) -> None:
        namespace = submission.workload.namespace
        named = {role.name: _templates_of(role.pod) for role in submission.workload.roles}
        refs = {name: Ref(CLAIM_TEMPLATE, name, namespace) for names in named.values() for name in names}
        templates = {name: look_up(submission.cache, ref) for name, ref in refs.items()}
        usages = {name: usage(_requests_of(template)) if template else {} for name, template in templates.items()}
        self._demands = submission.demands
        self._named, self._usages = named, usages
        self._templates = {key: refs[name] for name in usages for key in usages[name]}

    def above(self, limits: Resources) -> Iterator[tuple[Demand, str, int]]:
        """Yield each demand that is above a limit, with the limit's key and the demand's amount."""
        for key in filter(self._templates.__contains__, limits):
            amounts = measure(self._demands, key, partial(self.per_pod, key))
            for demand, amount in zip(self._demands, amounts, strict=True):
                if amount > limits[key]:
                    yield demand, key, amount

    def template_of(self, key: str) -> Ref:
        """Return one of the templates that count towards a key."""
        return self._templates[key]

    def per_pod(self, key: str, role: Role) -> Resources:
        """A template can name hundreds of classes, so only a key that has a limit is added up."""
        names = self._named[role.name]
        return {key: sum(count * self._usages[name].get(key, 0) for name, count in names.items())}


def has_claims(submission: Submission) -> bool:
    return any(role.pod["spec"].get("resourceClaims") for role in submission.workload.roles)


def exact_part(request: Json) -> Json:
    """Return the part of a request that names one class. Before v1beta2, that is the request itself."""
    return request.get("exactly") or request


def count_of(devices: Json) -> int | None:
    """Return None if a request is for all the devices of a node, and not for a number of them."""
    return max(devices.get("count") or 1, 1) if devices.get("allocationMode") in (None, "", "ExactCount") else None


def _requests_of(template: Json) -> Sequence[Json]:
    return dig(template, "spec", "spec", "devices", "requests") or ()


def _templates_of(pod: Json) -> Counter[str]:
    spec = pod["spec"]
    claims = None if spec.get("schedulingGroup") else spec.get("resourceClaims")  # Such a group can share its claims.
    return Counter(name for claim in claims or () if (name := claim.get("resourceClaimTemplateName")))
