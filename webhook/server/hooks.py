"""The two hooks. `/mutate` only patches and `/validate` only judges, from the same decision."""

import logging
from dataclasses import dataclass

from msgspec.structs import replace

from webhook.admission.create import decide, to_store
from webhook.admission.decision import Decision
from webhook.admission.mutation import missing_mutation
from webhook.admission.namespace import ENFORCE
from webhook.admission.update import restored, review_update
from webhook.cluster.client import Client
from webhook.cluster.recheck import Recheck
from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.finding import error, warning
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, patch_between
from webhook.server import response
from webhook.server.metrics import Metrics
from webhook.server.review import Review

log = logging.getLogger(__name__)

_READ_SECONDS = {"CREATE": 4.0, "UPDATE": 1.5}  # Within the registrations' timeouts.
_ESSENTIAL = (kinds.NAMESPACE, kinds.JOB_SET, kinds.TRAIN_JOB)  # Without these there is no telling what applies.


class CannotDecide(Exception):
    """The registration's failurePolicy then decides."""


@dataclass(frozen=True, slots=True)
class Hooks:
    """`enforced` says that the API server saw the namespace enforce. If our view does not, it is behind."""

    cache: Cache
    client: Client
    settings: Settings
    metrics: Metrics

    async def mutate(self, review: Review, kind: Kind, enforced: bool) -> Json:
        if review.operation == "UPDATE":
            obj = restored(kind, review.obj, review.old, self.cache)
        else:
            obj = to_store(await self._settled(review, kind, enforced), review.obj)
        return response.patched(patch_between(review.obj, obj))

    async def validate(self, review: Review, kind: Kind, enforced: bool) -> Json:
        decision = await self._settled(review, kind, enforced)
        if enforced and decision.plan and (lacking := missing_mutation(decision.plan, review.obj)):
            message = "this is missing. Submit it again, or, if that fails too, see whether another webhook removes it."
            decision = replace(decision, findings=(error("NotStamped", lacking, message), *decision.findings))
        if decision.findings:
            self._report(review, kind, decision)
        return response.verdict(decision)

    async def _settled(self, review: Review, kind: Kind, enforced: bool) -> Decision:
        def attempt(cache: Cache) -> Decision:
            if review.operation == "UPDATE":
                return review_update(kind, review.obj, review.old, cache, self.settings)
            decision = decide(kind, review.obj, cache, self.settings, review.uid)
            if enforced and decision.mode != ENFORCE:
                namespace = Ref(kinds.NAMESPACE, str(dig(review.obj, "metadata", "namespace")))
                return replace(decision, based_on=(*decision.based_on, namespace))
            return decision

        recheck = Recheck(self.cache, self.client)
        decision = await recheck.settle(attempt, _READ_SECONDS[review.operation])
        if not recheck.unanswered:
            return decision
        unanswered = ", ".join(sorted(map(str, recheck.unanswered)))
        if not decision.errors and any(ref.kind in _ESSENTIAL for ref in recheck.unanswered):
            raise CannotDecide(f"Gangkeeper could not read {unanswered}. Try again.")
        unchecked = warning(
            "Unchecked", "", f"the API server did not answer for {unanswered}, so checks may be missing."
        )
        return replace(decision, findings=(*decision.findings, unchecked))

    def _report(self, review: Review, kind: Kind, decision: Decision) -> None:
        """So that audit mode reaches the platform team as well as the person."""
        about = {
            "kind": kind.name,
            "namespace": dig(review.obj, "metadata", "namespace"),
            "name": dig(review.obj, "metadata", "name"),
            "user": review.user,
            "dryRun": review.dry_run,
            "mode": decision.mode,
        }
        for finding in decision.findings:
            self.metrics.findings.labels(finding.code, finding.severity, decision.mode).inc()
            fields = about | {"code": finding.code, "severity": finding.severity, "field": finding.field}
            # That message quotes the bad value, which could be a secret in an environment variable.
            message = "a field has the wrong type" if finding.code == "InvalidField" else finding.message
            log.info("%s", message, extra={"fields": fields})
