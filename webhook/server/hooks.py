"""The two hooks. They come to the same decision, from which `/mutate` patches and `/validate` judges."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from webhook.admission.decide import reject
from webhook.admission.decision import Decision
from webhook.admission.hold import explain_hold, yield_hold
from webhook.admission.preview import review_create
from webhook.admission.restore import restore_edits
from webhook.admission.rollout import under_recorded_defaults
from webhook.admission.scale import review_scale
from webhook.admission.update import review_update
from webhook.cluster.client import Client
from webhook.cluster.recheck import Recheck
from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import error, warning
from webhook.model.kinds import Ref
from webhook.model.limits import too_large
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, patch_between
from webhook.policy.namespace import ENFORCE, read_namespace_of
from webhook.server import response
from webhook.server.metrics import Metrics
from webhook.server.review import Review
from webhook.server.seal import add_seal, can_seal, read_seal
from webhook.workloads import INTEGRATIONS

log = logging.getLogger(__name__)

_READ_SECONDS = {"CREATE": 4.0, "UPDATE": 1.5}  # These are within the timeouts of the webhook configurations.
# Without a namespace or an owner, there is no telling which policy applies.
_ESSENTIAL = {kinds.NAMESPACE, *(kind for kind, integration in INTEGRATIONS.items() if integration.children)}


class CannotDecide(Exception):
    """Raised when a review cannot be answered. The failurePolicy of the webhook configuration then decides."""


@dataclass(frozen=True, slots=True)
class Hooks:
    """`enforced` says that the API server saw the namespace enforce. If the cache disagrees, the cache is behind."""

    cache: Cache
    client: Client
    settings: Settings
    metrics: Metrics
    state: Callable[[], bytes]  # This returns a digest of the settings and of the cluster's state in the cache.

    async def mutate(self, review: Review, enforced: bool) -> Json:
        if review.operation == "UPDATE" and review.kind:
            old = yield_hold(review.kind, review.obj, review.old, review.manager)
            obj = restore_edits(review.kind, review.obj, old, self.cache, self.settings)
            return response.answer_with_patch(
                patch_between(review.obj, obj), [*explain_hold(review.kind, review.obj, review.old, review.manager)]
            )
        recheck = Recheck(self.cache, self.client)
        decision = await self._settle(review, enforced, recheck)
        if decision.findings and any(finding.code == codes.TOO_LARGE for finding in decision.errors):
            # The API server drops some fields after this hook, so `/validate` might see a smaller object and pass it.
            self._report(review, decision)
            return response.verdict(decision)
        obj = decision.to_store(review.obj)
        if can_seal(decision) and not recheck.was_needed:
            obj = add_seal(obj, decision, self.state())
        return response.answer_with_patch(patch_between(review.obj, obj))

    def read_seal(self, head: Json, spec: bytes) -> Decision | None:
        return read_seal(head, spec, self.state())

    async def validate(self, review: Review, enforced: bool) -> Json:
        decision = review.sealed or await self._settle(review, enforced, Recheck(self.cache, self.client))
        if enforced and decision.plan and (lacking := decision.find_missing_edit(review.obj)):
            fix = "Submit it again. If that fails too, see whether another webhook changes this field."
            finding = error(codes.NOT_STAMPED, lacking, "this is missing or out of date.", fix)
            refusal = replace(decision, findings=(finding, *decision.findings))
            decision = under_recorded_defaults(decision.plan, review.obj, self.settings) or refusal
        if not decision.findings:
            return {"allowed": True}
        self._report(review, decision)
        return response.verdict(decision)

    async def _settle(self, review: Review, enforced: bool, recheck: Recheck) -> Decision:
        def attempt(cache: Cache) -> Decision:
            decision = self._decide(review, cache)
            if enforced and decision.mode != ENFORCE:
                namespace = Ref(kinds.NAMESPACE, str(dig(review.obj, "metadata", "namespace")))
                return replace(decision, based_on=(*decision.based_on, namespace))
            return decision

        decision = await recheck.settle(attempt, _READ_SECONDS[review.operation])
        if not recheck.unanswered:
            return decision
        unanswered = ", ".join(sorted(map(str, recheck.unanswered)))
        if not decision.errors and any(ref.kind in _ESSENTIAL for ref in recheck.unanswered):
            raise CannotDecide(f"Gangkeeper could not read {unanswered}. Try again.")
        problem = f"the API server did not answer for {unanswered}, so some checks may be missing."
        unchecked = warning(codes.UNCHECKED, "", problem, "If the job does not start, run `gangkeeper status`.")
        return replace(decision, findings=(*decision.findings, unchecked))

    def _decide(self, review: Review, cache: Cache) -> Decision:
        if not review.kind:
            namespace = read_namespace_of(review.obj, cache, self.settings)
            return reject(review.obj, namespace, too_large(review.beyond_limits))
        if review.operation == "UPDATE" and review.obj.get("kind") == "Scale":
            return review_scale(review.kind, review.obj, cache, self.settings)
        if review.operation == "UPDATE":
            return review_update(review.kind, review.obj, review.old, cache, self.settings)
        return review_create(review.kind, review.obj, cache, self.settings, review.uid, user=review.user)

    def _report(self, review: Review, decision: Decision) -> None:
        """Log and count each finding, so that audit mode reaches the platform team as well as the user."""
        about = {
            "kind": review.kind and review.kind.name,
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
            message = "a field has the wrong type" if finding.code == codes.INVALID_FIELD else finding.message
            log.info("%s", message, extra={"fields": fields})
