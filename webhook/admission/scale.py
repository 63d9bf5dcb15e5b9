"""A change through the `/scale` subresource. Its review holds only a number of replicas, and not the workload."""

from msgspec.structs import replace

from webhook.admission.decision import Decision
from webhook.admission.update import review_update
from webhook.model.cache import Cache, look_up
from webhook.model.kinds import Kind, Ref
from webhook.model.record import is_admitted
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, put
from webhook.policy.namespace import ENFORCE
from webhook.workloads import INTEGRATIONS

_SCALED = {(kind.group, kind.plural): kind for kind, integration in INTEGRATIONS.items() if integration.pods.scaled_by}


def find_scaled_kind(group: str, plural: str) -> Kind | None:
    return _SCALED.get((group, plural))


def review_scale(kind: Kind, scale: Json, cache: Cache, settings: Settings) -> Decision:
    """Review it as an update of the stored workload. That is read live, because it may have just been edited."""
    name, namespace, uid = (str(dig(scale, "metadata", key) or "") for key in ("name", "namespace", "uid"))
    if not (name and namespace and (path := INTEGRATIONS[kind].pods.scaled_by)):
        return Decision(ENFORCE, scale)
    ref = Ref(kind, name, namespace)
    stored = look_up(cache, ref)
    # Anyone can send a review. Without the UID, a refusal would tell a stranger how large the workload is.
    if dig(stored, "metadata", "uid") != uid or not is_admitted(stored):
        return Decision(ENFORCE, scale, based_on=(ref,))
    scaled = put(stored, path, dig(scale, "spec", "replicas") or 0)
    decision = review_update(kind, scaled, stored, cache, settings)
    return replace(decision, based_on=(*decision.based_on, ref))
