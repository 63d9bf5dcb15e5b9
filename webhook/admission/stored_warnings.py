"""Works out, from a workload that has just been stored, the warnings that admission gave for it."""

from webhook.admission.create import decide
from webhook.admission.namespace import AUDIT
from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding
from webhook.model.kinds import Kind
from webhook.model.record import is_admitted
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, put
from webhook.tpu.split import ANNOUNCEMENTS


def warnings_for(kind: Kind, stored: Json, cache: Cache, settings: Settings) -> list[Finding]:
    """Return the warnings, with those about a TPU split first."""
    decision = decide(kind, _as_submitted(kind, stored), cache, settings)
    warnings = decision.warnings
    if not is_admitted(stored) and decision.mode != AUDIT:  # It was stored unchanged, so nothing was split.
        warnings = [each for each in warnings if each.code not in ANNOUNCEMENTS]
    return sorted(warnings, key=lambda each: each.code not in ANNOUNCEMENTS)


def _as_submitted(kind: Kind, stored: Json) -> Json:
    """A scheduler may have given a Pod its node by now. Only a `nodeName` that a user wrote has a field manager."""
    managers = stored["metadata"].get("managedFields") or ()
    if kind is kinds.POD and all(dig(each, "fieldsV1", "f:spec", "f:nodeName") is None for each in managers):
        stored = put(stored, ("spec", "nodeName"), None)
    return put(stored, ("status",), None)
