"""What `gangkeeper doctor` asks about KAI: whether it is too old, and whether its queues form complete trees."""

from collections.abc import Iterable, Iterator

from webhook.model import codes, doctor_codes
from webhook.model.cache import Cache, list_objects
from webhook.model.finding import Finding, error, listed, quoted
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.schedulers.crd_schema import dropped_fields
from webhook.schedulers.kai.queue_tree import QUEUE, lineage_of, name_of, parent_of
from webhook.workloads.kinds import kai as kai_podgroup


def check(written: Iterable[str], cache: Cache, settings: Settings) -> Iterator[Finding]:
    """`written` names the fields that Gangkeeper writes in a PodGroup's spec."""
    if not cache.serves(QUEUE):
        return
    if dropped := dropped_fields(kai_podgroup.KIND, list(written), cache):
        problem = f"its PodGroups have no {listed(dropped)}, so the API server drops what Gangkeeper writes there."
        yield error(
            doctor_codes.SCHEDULER_TOO_OLD, 'scheduler "kai"', problem, "Upgrade KAI and its CRDs to 0.17 or later."
        )
    for queue in list_objects(cache, QUEUE):
        lineage, subject = lineage_of(queue, cache, settings), str(Ref.to(QUEUE, queue))
        if lineage.missing and lineage.missing == parent_of(queue):
            problem = f"its parent {quoted(lineage.missing)} does not exist, so KAI ignores it and all queues below it."
            yield error(codes.BROKEN_QUEUE_TREE, subject, problem, "Create the parent, or correct spec.parentQueue.")
        elif lineage.repeated == name_of(queue):
            yield error(codes.BROKEN_QUEUE_TREE, subject, "it is its own ancestor.", "Correct spec.parentQueue.")
