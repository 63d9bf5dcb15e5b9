"""Finds a broken gang of a kind that Gangkeeper cannot requeue, so that its scheduler may evict it instead."""

from collections import Counter
from collections.abc import Sequence

from webhook.gangs.gang import Gang
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.record import FIRST_RULES, Policy
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig
from webhook.policy.namespace import read_namespace
from webhook.policy.recovery import resolve_recovery_timeout
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds.pod import is_active
from webhook.workloads.workload import Workload


def is_unattended(
    gang: Gang, workload: Workload, parts: Sequence[Json], policy: Policy, cache: Cache, settings: Settings
) -> bool:
    """Return whether such a gang has pods on nodes now, but fewer than it needs, and is not exempt by a label.

    Under the first rules, a gang's minimum can be higher than the one that its scheduler would have chosen.
    """
    pods = INTEGRATIONS[workload.kind].pods
    if not pods.are_watched or pods.can_be_requeued(workload.obj) or not policy.gang or policy.rules == FIRST_RULES:
        return False
    placed = Counter(pods.role_of(pod, workload) for pod in parts if is_active(pod) and dig(pod, "spec", "nodeName"))
    if not placed or all(placed[role] >= count for role, count in gang.counts.items()):
        return False
    namespace, own = read_namespace(workload.namespace, cache, settings), workload.labels.get(keys.RECOVERY_TIMEOUT)
    return resolve_recovery_timeout(own, namespace.recovery_timeout, namespace.nodes, settings) is not None
