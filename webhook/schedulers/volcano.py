"""Volcano: pods join a PodGroup by annotation, and the group waits in a Queue."""

from collections.abc import Iterator, Mapping

from webhook.gangs.gang import Gang
from webhook.gangs.submission import Submission
from webhook.model import kinds
from webhook.model.cache import ABSENT, Cache, Missing, names, scope_of
from webhook.model.finding import Finding, error, listed, quoted, suggestion, warning
from webhook.model.kinds import Ref
from webhook.model.record import Policy
from webhook.model.settings import Settings
from webhook.model.tree import Json, annotations_of, dig
from webhook.schedulers.group import Groups, PodEdits
from webhook.schedulers.volcano_capability import check_capability
from webhook.workloads.workload import Role

GROUP_NAME = "scheduling.k8s.io/group-name"
TASK = "volcano.sh/task-spec"
TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
TOPOLOGY_TIER = "volcano.sh/network-topology-highest-tier"
ROOT = "root"


def _spec(gang: Gang, policy: Policy, settings: Settings) -> Json:
    return {
        "minMember": gang.min_member,
        "minTaskMember": gang.counts,
        "queue": policy.queue,
        "priorityClassName": gang.priority_class or None,
        "networkTopology": policy.topology,
    }


def _topology(annotations: Mapping[str, str]) -> tuple[Json | None, list[Finding]]:
    mode, tier = annotations.get(TOPOLOGY_MODE), annotations.get(TOPOLOGY_TIER)
    if mode is None and tier is None:
        return None, []
    mode_field, tier_field = (f"metadata.annotations[{key}]" for key in (TOPOLOGY_MODE, TOPOLOGY_TIER))
    topology: Json = {"mode": "hard" if mode is None else mode.lower()}
    findings = []
    if topology["mode"] not in ("hard", "soft"):
        findings.append(error("InvalidTopology", mode_field, f'{quoted(mode)} is not valid. Use "hard" or "soft".'))
    if tier is None:
        if topology["mode"] == "hard":
            message = '"hard" with no tier enforces nothing. Set this to the highest network tier the job may span.'
            findings.append(warning("TopologyWithoutTier", tier_field, message))
    elif tier.isascii() and tier.isdigit() and len(tier) < 10:
        topology["highestTierAllowed"] = int(tier)
    else:
        findings.append(error("InvalidTopology", tier_field, f"{quoted(tier)} is not valid. Use 0 or a higher tier."))
    return topology, findings


HAS_QUEUES = True
TAKES_OVER: tuple[str, ...] = ()
GROUPS: Groups | None = Groups(kinds.VOLCANO_GROUP, _spec, _topology)


def evidence(settings: Settings) -> Ref:
    return Ref(kinds.QUEUE)


def scheduler_name(settings: Settings, queue: str) -> str:
    return settings.volcano_name


def named_group(pod: Json) -> str | None:
    return annotations_of(pod).get(GROUP_NAME) or None


def named_queue(pod: Json) -> tuple[str, str] | None:
    return None


def pod_edits(submission: Submission, role: Role, group: str) -> PodEdits:
    return {("metadata", "annotations", GROUP_NAME): group, ("metadata", "annotations", TASK): role.name}


def container_edits(pod: Json) -> PodEdits:
    return {}


def check(submission: Submission) -> Iterator[Finding]:
    (name, field, mirror), cache = submission.queue, submission.cache
    ref = Ref(kinds.QUEUE, name)
    queue = cache.get(ref)
    if queue is ABSENT and mirror:
        yield warning("QueueNotReady", field, f"queue {quoted(name)} has not been made yet. The job will wait for it.")
    elif queue is ABSENT:
        fix = suggestion(name, _usable(cache, submission.settings))
        yield error("QueueNotFound", field, f"queue {quoted(name)} does not exist. {fix}", ref)
    if isinstance(queue, Missing):
        return
    yield from _state(queue, field)
    if submission.settings.hierarchical_queues:
        yield from _leaf(name, field, cache)
    yield from check_capability(submission, queue)


def _state(queue: Json, field: str) -> Iterator[Finding]:
    name, state = queue["metadata"]["name"], dig(queue, "status", "state")
    if state in ("Closed", "Closing"):
        message = f"queue {quoted(name)} is {state} and takes no new jobs. Use another queue, or have it opened."
        yield error("QueueClosed", field, message, Ref(kinds.QUEUE, name))
    elif state != "Open":
        condition = f"is in state {quoted(state)}" if state else "has no state yet"
        yield warning("QueueNotReady", field, f"queue {quoted(name)} {condition}. The job will wait until it is Open.")


def _leaf(name: str, field: str, cache: Cache) -> Iterator[Finding]:
    children = names(cache, kinds.QUEUE, name)
    if children or name == ROOT:
        fix = f"Use one below it: {listed(children)}." if children else "Use a queue below it."
        based_on = () if name == ROOT else [Ref(kinds.QUEUE, child) for child in children[:4]]
        yield error("QueueNotALeaf", field, f"queue {quoted(name)} holds other queues, not jobs. {fix}", *based_on)


def _usable(cache: Cache, settings: Settings) -> set[str]:
    queues = cache.list(kinds.QUEUE)
    parents = {ROOT, *(scope_of(kinds.QUEUE, queue) for queue in queues)} if settings.hierarchical_queues else set()
    closed = ("Closed", "Closing")
    return {queue["metadata"]["name"] for queue in queues if dig(queue, "status", "state") not in closed} - parents
