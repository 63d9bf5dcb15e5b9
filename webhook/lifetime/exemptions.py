"""Which broken gangs are requeued, and after how long. A gang that may still be doing useful work is left alone."""

from collections import defaultdict
from typing import NamedTuple

from webhook.kueue.managed import is_managed
from webhook.lifetime.broken import index_of, name_siblings
from webhook.lifetime.clock import is_governed
from webhook.lifetime.pods import created_at, has_started, is_unfinished, list_pods, placed_at
from webhook.lifetime.stages import is_stalled
from webhook.lifetime.stored import Lifetime
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.record import FIRST_RULES, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.policy.accelerators import accelerators_of
from webhook.policy.fault_tolerance import find_fault_tolerance
from webhook.policy.independence import shows_cooperation
from webhook.policy.namespace import read_namespace_of
from webhook.policy.recovery import MAY_SUSPEND, resolve_recovery_timeout
from webhook.state.gang import GangState
from webhook.state.tree import WorkloadTree
from webhook.state.workload import WorkloadState
from webhook.workloads import INTEGRATIONS
from webhook.workloads.kinds import job

_OPT_IN = f"To have it requeued, give the job the label {keys.RECOVERY_TIMEOUT}, such as 10m."


class Exemption(NamedTuple):
    reason: str  # A clause that can follow "because".
    advice: str = "If it cannot go on like this, restart it."


def find_timeout(head: Json, cache: Cache, settings: Settings) -> int | None:
    """Return how many seconds a workload's gang may stay broken, or None for ever. The labels count as they are now."""
    if not is_governed(head, cache, settings):
        return None
    namespace, own = read_namespace_of(head, cache, settings), labels_of(head).get(keys.RECOVERY_TIMEOUT)
    return resolve_recovery_timeout(own, namespace.recovery_timeout, namespace.nodes, settings)


def find_exemption(
    state: WorkloadState, gang: GangState, lifetime: Lifetime, cache: Cache, settings: Settings
) -> Exemption | None:
    """Return why a broken gang is not requeued, or None if it is."""
    return _find_obstacle(state, gang, cache, settings) or _find_doubt(state, gang, lifetime, settings)


def _find_obstacle(state: WorkloadState, gang: GangState, cache: Cache, settings: Settings) -> Exemption | None:
    """No label of the workload overrides these."""
    tree, record = state.tree, record_of(state.tree.head)
    if is_managed(tree.workload, cache, settings):
        return Exemption("Kueue manages it", "Kueue requeues it if its waitForPodsReady is switched on.")
    if not INTEGRATIONS[tree.kind].pods.can_be_requeued(tree.head):
        return Exemption(f"it does not requeue this kind of {tree.kind.name}")
    if not record or not gang.ours or gang.group is None or tree.workload.elsewhere:
        return Exemption("it did not make the gang's PodGroup")
    if record.policy.rules == FIRST_RULES:
        return Exemption("an earlier release admitted the job")
    if not record.policy.gang or any(role.is_independent for role in gang.roles):
        return Exemption("its pods are independent tasks")
    if labels_of(tree.head).get(keys.GANG, "").lower() == "never":
        return Exemption(f"it has the label {keys.GANG}=never")
    if not settings[MAY_SUSPEND]:
        return Exemption("it was installed without the right to suspend jobs")
    if _read_own_label(tree, keys.RECOVERY_TIMEOUT) == "never" or not find_timeout(tree.head, cache, settings):
        return Exemption(f"{keys.RECOVERY_TIMEOUT} is never")
    return None


def _find_doubt(state: WorkloadState, gang: GangState, lifetime: Lifetime, settings: Settings) -> Exemption | None:
    tree = state.tree
    if _is_finishing(tree, gang):
        return Exemption("some of its pods have finished their work")
    others = () if is_stalled(state) else (other for other in state.gangs if other is not gang)
    if any(_runs_on_accelerators(other, settings) for other in others):
        return Exemption("another of the job's gangs runs on accelerators")
    if not gang.counts.placed:
        return None
    is_first_start = _has_never_run_whole(tree, gang)
    if not is_first_start and _may_have_grown(tree, gang, lifetime):
        return Exemption("the job may have been scaled up, and its first pods may be running well")
    if keys.RECOVERY_TIMEOUT in labels_of(tree.head):
        return None
    if sign := find_fault_tolerance(tree.workload, gang.roles, gang.counts.running):
        return Exemption(f"{sign} shows that it can go on without some pods", _OPT_IN)
    if is_first_start or _read_own_label(tree, keys.GANG) == "always" or INTEGRATIONS[tree.kind].pods.need_each_other:
        return None
    if any(role.exclusive or shows_cooperation(role) for role in gang.roles):
        return None
    return Exemption("it has been running, and nothing shows that its pods need each other", _OPT_IN)


def _read_own_label(tree: WorkloadTree, key: str) -> str:
    """A TrainJob's JobSet has the labels of its runtime."""
    return (labels_of(tree.head).get(key) or tree.workload.labels.get(key) or "").lower()


def _is_finishing(tree: WorkloadTree, gang: GangState) -> bool:
    """A pod that has succeeded may have been deleted since, so the Jobs are asked too."""
    jobs = {dig(pod, "metadata", "ownerReferences", 0, "uid") for pod in gang.pods}
    owners = (obj for obj in (tree.workload.obj, *tree.jobs) if obj["metadata"].get("uid") in jobs)
    return bool(gang.counts.succeeded) or any(dig(obj, "status", "succeeded") or job.has_ended(obj) for obj in owners)


def _runs_on_accelerators(gang: GangState, settings: Settings) -> bool:
    return gang.live and gang.running and any(accelerators_of(role.full_pod, settings) for role in gang.roles)


def _has_never_run_whole(tree: WorkloadTree, gang: GangState) -> bool:
    """This is certain only if it still has exactly the pods that it was placed with."""
    pods = list(list_pods(tree, (role.name for role in gang.roles)))
    first_placed = min((placed_at(pod) or 0 for pod in gang.bound), default=0)
    are_the_first = all(is_unfinished(pod) and created_at(pod) <= first_placed for pod in pods)
    return are_the_first and len(pods) >= sum(role.pods for role in gang.roles)


def _may_have_grown(tree: WorkloadTree, gang: GangState, lifetime: Lifetime) -> bool:
    """Return whether someone has edited the spec, and only the pods with the highest indexes are missing.

    A job that was scaled up looks exactly like that, although it has lost nothing.
    """
    if (tree.head["metadata"].get("generation") or 1) <= lifetime.generation:
        return False
    started = defaultdict[str, list[int | None]](list)
    for pod in gang.pods:
        started[name_siblings(pod)] += [index_of(pod)] if has_started(pod) else []
    return all(
        indexes and (None in indexes or set(indexes) == set(range(len(indexes)))) for indexes in started.values()
    )
