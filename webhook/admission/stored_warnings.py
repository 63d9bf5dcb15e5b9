"""Works out, from a workload that has just been stored, the warnings that admission gave for it."""

from webhook.admission.decide import decide
from webhook.model.cache import Cache
from webhook.model.finding import Finding
from webhook.model.kinds import Kind
from webhook.model.record import is_admitted
from webhook.model.settings import Settings
from webhook.model.tree import Json, put
from webhook.policy.namespace import AUDIT
from webhook.tpu.split import ANNOUNCEMENTS
from webhook.workloads import INTEGRATIONS


def warnings_for(kind: Kind, stored: Json, cache: Cache, settings: Settings) -> list[Finding]:
    """Return the warnings, with those about a TPU split first."""
    submitted = put(INTEGRATIONS[kind].as_submitted(stored), ("status",), None)
    decision = decide(kind, submitted, cache, settings)
    warnings = decision.warnings
    if not is_admitted(stored) and decision.mode != AUDIT:  # It was stored unchanged, so nothing was split.
        warnings = [each for each in warnings if each.code not in ANNOUNCEMENTS]
    return sorted(warnings, key=lambda each: each.code not in ANNOUNCEMENTS)
