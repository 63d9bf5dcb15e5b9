"""The clock of a time limit. It runs while the workload has unfinished pods on nodes, and adds up over restarts.

A job must never be stopped early. So a timestamp is rounded in the job's favour, and time that nobody saw is not
counted unless the pods prove it.
"""

import math
from typing import NamedTuple

from msgspec.structs import replace

from webhook import workloads
from webhook.kueue.managed import is_managed
from webhook.lifetime.pods import created_at, has_node, is_unfinished, list_pods, parse_time, placed_at
from webhook.lifetime.stored import Lifetime
from webhook.model import keys
from webhook.model.cache import Cache
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind
from webhook.model.record import Policy, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.policy.namespace import ENFORCE, WARN, read_namespace_of
from webhook.policy.recovery import MAY_SUSPEND
from webhook.policy.time_limit import KUEUE_TIME_LIMIT, read_time_limit
from webhook.state.tree import WorkloadTree, has_finished, says_it_runs
from webhook.workloads import INTEGRATIONS

_NO_POLICY = Policy("", "", "", "", False, "", None)


class Limit(NamedTuple):
    seconds: int = 0  # This is 0 if there is no limit.
    is_ours: bool = False  # Whether Gangkeeper stops the job. Otherwise Kueue or the kubelet does.
    written: int = 0  # What the workload says, even where nobody would stop it.


class Witness(NamedTuple):
    """What the present leader has seen for itself."""

    since: float = 0  # When it began to lead.
    saw_running_at: float = 0  # When it last knew of a pod of this workload on a node.


def is_governed(obj: Json, cache: Cache, settings: Settings) -> bool:
    namespace = read_namespace_of(obj, cache, settings)
    return namespace.known and not namespace.is_exempt and namespace.mode in (ENFORCE, WARN)


def find_limit(kind: Kind, head: Json, cache: Cache, settings: Settings) -> Limit:
    """Return the time limit that holds now for the object that a user applied."""
    record, labels, integration = record_of(head), labels_of(head), INTEGRATIONS[kind]
    policy = record.policy if record else _NO_POLICY
    if not (policy.time_limit or keys.TIME_LIMIT in labels or KUEUE_TIME_LIMIT in labels):
        return Limit()
    try:
        workload = workloads.read(kind, head, cache)
    except Invalid:
        return Limit()
    seconds = read_time_limit(workload, policy, cache, settings)
    if integration.is_pod or is_managed(workload, cache, settings):
        return Limit(seconds, False, seconds)
    can_stop = integration.can_be_stopped and not workload.stop_obstacle
    is_in_reach = (record or integration.has_explicit_group) and not workload.elsewhere and settings[MAY_SUSPEND]
    is_ours = bool(seconds and can_stop and is_in_reach and is_governed(head, cache, settings))
    return Limit(seconds if is_ours else 0, is_ours, seconds)


def count_run_seconds(lifetime: Lifetime, now: float) -> int:
    return lifetime.run_seconds + (max(int(now) - lifetime.running_since, 0) if lifetime.running_since else 0)


def advance_clock(lifetime: Lifetime, tree: WorkloadTree, now: float, witness: Witness) -> Lifetime:
    """Start or stop the clock, so that it agrees with the pods. If they cannot be seen, the status counts."""
    is_finished = has_finished(tree.kind, tree.head)
    pods = [] if is_finished else list(filter(is_unfinished, list_pods(tree)))
    placed = [min((placed_at(pod) or math.inf) + 1, math.ceil(now)) for pod in pods if has_node(pod)]
    if tree.pods is None and not is_finished and says_it_runs(tree.head):
        placed = [math.ceil(now)]
    oldest = min(map(created_at, pods), default=0)
    if lifetime.running_since and not placed:
        is_seen = witness.saw_running_at >= lifetime.running_since
        lifetime = stop_clock(lifetime, witness.saw_running_at if is_seen else _infer_end(lifetime, tree, oldest, now))
    elif 0 < lifetime.running_since < oldest < witness.since:
        lifetime = stop_clock(lifetime, oldest)  # All its pods are new, and it may have waited while nobody led.
    if placed and not lifetime.running_since:
        return replace(lifetime, running_since=max(int(min(placed)), lifetime.ran_until, created_at(tree.head)))
    return lifetime


def stop_clock(lifetime: Lifetime, at: float) -> Lifetime:
    if not lifetime.running_since:
        return lifetime
    until = max(int(at), lifetime.running_since)
    return replace(lifetime, run_seconds=count_run_seconds(lifetime, at), running_since=0, ran_until=until)


def _infer_end(lifetime: Lifetime, tree: WorkloadTree, oldest_pod: int, now: float) -> float:
    """A run that no leader saw end had ended when its pods were replaced, or its status last changed."""
    conditions = dig(tree.head, "status", "conditions") or [dig(tree.head, "status", "state") or {}]
    changed = max((parse_time(entry.get("lastTransitionTime")) or 0 for entry in conditions), default=0)
    return min(min((at for at in (oldest_pod, changed) if at > lifetime.running_since), default=0), now)
