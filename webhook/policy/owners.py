"""Anyone can name any owner. So an object is excused only from what its stored owner accounts for."""

from webhook import workloads
from webhook.model.cache import ABSENT, MALFORMED, Cache, Missing
from webhook.model.finding import Invalid
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.workloads.workload import Workload, owner_of


def read_controller(workload: Workload, cache: Cache, settings: Settings) -> Workload | Missing:
    """Return the workload that controls another. It is MALFORMED if there may be one whose pods cannot be known."""
    owner = owner_of(workload.obj)
    if not owner or not (integration := workloads.INTEGRATIONS.get(owner.ref.kind)) or integration.template:
        return ABSENT
    stored = cache.get(owner.ref) if workloads.is_reviewed(integration, settings) else MALFORMED
    if isinstance(stored, Missing):
        return stored
    if stored["metadata"].get("uid") != owner.uid:
        return ABSENT
    try:
        return MALFORMED if integration.cached else workloads.read(owner.ref.kind, stored, cache)
    except Invalid:
        return MALFORMED


def controller_refs(workload: Workload) -> tuple[Ref, ...]:
    """Return what to read again before a refusal, because the controller may have been created a moment ago."""
    owner = owner_of(workload.obj)
    integration = workloads.INTEGRATIONS.get(owner.ref.kind) if owner else None
    return (owner.ref,) if owner and integration and not integration.template else ()
