"""Stored workloads and their pods at chosen moments, for rules that are given the time."""

from collections import defaultdict
from datetime import UTC, datetime

from msgspec.structs import replace

from tests.core import SETTINGS, cache_of, stored
from tests.manifests import manifest, owned_by
from webhook import workloads
from webhook.lifetime.broken import find_break
from webhook.lifetime.steps import Action, Situation, next_step
from webhook.lifetime.stored import VERSION, Lifetime, write_lifetime
from webhook.model import keys, kinds
from webhook.model.kinds import kind_of
from webhook.model.tree import annotations_of, labels_of, put
from webhook.state.tree import WorkloadTree
from webhook.state.workload import state_of
from webhook.workloads import INTEGRATIONS

START = 1_800_000_000  # Every workload is created then. The times in the tests count from it.
CACHE = cache_of()
_ROLE, _INDEX = "training.kubeflow.org/replica-type", "training.kubeflow.org/replica-index"


def stamp(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def submit(obj, *state):
    obj = stored(obj, *state)
    return obj | {"metadata": obj["metadata"] | {"creationTimestamp": stamp(0), "generation": 1}}


def with_lifetime(head, hold=None, **fields):
    times = {name: START + value for name, value in fields.items() if name.endswith(("_since", "_at", "_until"))}
    text = write_lifetime(Lifetime(VERSION, head["metadata"]["uid"], **fields | times))
    head = put(
        put(head, ("metadata", "annotations", keys.LIFETIME), text), ("metadata", "labels", keys.SUSPENDED), hold
    )
    return put(head, INTEGRATIONS[kind_of(head)].suspend, True) if hold else head


def make_pod(head, index, condition="running", *, role="main", created=0, placed=None, deleted=None):
    """`condition` is running, succeeded, failed, new, unschedulable, or the reason why its container waits."""
    (template,) = (each.pod for each in workloads.read(kind_of(head), head, CACHE).roles if each.name == role)
    labels = {**labels_of(template), _ROLE: role, _INDEX: str(index)}
    pod = manifest(
        kinds.POD, f"{role}-{index}-{created}", "ml", labels, annotations_of(template), spec=template["spec"]
    )
    pod["metadata"] |= {"creationTimestamp": stamp(created), "uid": pod["metadata"]["name"]}
    pod["metadata"] |= {} if deleted is None else {"deletionTimestamp": stamp(deleted)}
    status = {"phase": condition.title() if condition in ("running", "succeeded", "failed") else "Pending"}
    if condition == "unschedulable":
        status["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
    elif condition != "new":
        pod["spec"] = pod["spec"] | {"nodeName": f"node-{index}"}
        at = stamp(created if placed is None else placed)
        status["conditions"] = [{"type": "PodScheduled", "status": "True", "lastTransitionTime": at}]
        if status["phase"] == "Pending":
            name = pod["spec"]["containers"][0]["name"]
            status["containerStatuses"] = [{"name": name, "state": {"waiting": {"reason": condition}}}]
    return owned_by(pod | {"status": status}, head)


def make_pods(head, *conditions, role="main", **times):
    return [make_pod(head, index, condition, role=role, **times) for index, condition in enumerate(conditions)]


def look_at(head, pods, cache=CACHE, settings=SETTINGS, jobs=()):
    """Return the state that a live read would give."""
    kind, by_role = kind_of(head), defaultdict(list)
    for pod in pods:
        by_role[labels_of(pod)[_ROLE]].append(pod)
    workload, parts = workloads.read(kind, head, cache), pods if INTEGRATIONS[kind].pods.are_watched else jobs
    tree = WorkloadTree(kind, head, workload, by_role, parts, jobs, suspended=workload.suspended)
    return state_of(tree, cache, settings, cache.get)


def events_of(*events):
    return lambda objects, *reasons: next((event for event in reversed(events) if event["reason"] in reasons), None)


def step_at(seconds, head, pods, *, events=(), cache=CACHE, settings=SETTINGS, jobs=(), **situation):
    state, now = look_at(head, pods, cache, settings, jobs), START + seconds
    situation = replace(Situation(state, find_break(state, events_of(*events), now)), **situation)
    return next_step(situation, cache, settings, now)


def apply_step(head, step):
    head = put(head, ("metadata", "annotations", keys.LIFETIME), write_lifetime(step.lifetime))
    head = put(head, ("metadata", "labels", keys.SUSPENDED), step.hold)
    if step.action in (Action.SUSPEND, Action.RESUME):
        head = put(head, ("metadata", "generation"), head["metadata"]["generation"] + 1)
        head = put(head, INTEGRATIONS[kind_of(head)].suspend, step.action is Action.SUSPEND)
    return head
