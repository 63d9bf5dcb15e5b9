"""The LeaderWorkerSet. Its roles describe one replica.

All replicas share their pod templates. Naming a group on each pod would need a webhook call that fails closed, and then
no replica could restart while Gangkeeper is down. So there is one PodGroup, which the scheduler divides into replicas.
"""

from collections.abc import Iterator

from webhook.model import codes
from webhook.model.cache import Cache
from webhook.model.finding import Finding, warning
from webhook.model.kinds import Kind, register
from webhook.model.shape import count, fields, list_of, resource, text
from webhook.model.tree import Json, annotations_of, dig, labels_of
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration, Pods
from webhook.workloads.member_pods import MEMBER_PODS, while_pods_exist
from webhook.workloads.template import POD_TEMPLATE
from webhook.workloads.workload import Additions, Editable, Role, Subgroups, Workload

KIND = register(Kind("leaderworkerset.x-k8s.io", ("v1",), "LeaderWorkerSet", "leaderworkersets"))

_PREFIX = "leaderworkerset.sigs.k8s.io/"
EXCLUSIVE = f"{_PREFIX}exclusive-topology"
_WORKER_INDEX = f"{_PREFIX}worker-index"
_SAME_REPLICA = (f"{_PREFIX}group-index", f"{_PREFIX}template-revision-hash")
_WORKERS_ONLY = {"matchExpressions": [{"key": _WORKER_INDEX, "operator": "NotIn", "values": ["0"]}]}

_GROUP = fields(
    "workerTemplate",
    size=count,
    leaderTemplate=POD_TEMPLATE,
    workerTemplate=POD_TEMPLATE,
    volumeClaimTemplates=list_of(fields(metadata=fields(name=text))),
)
_SPEC = fields("leaderWorkerTemplate", replicas=count, startupPolicy=text, leaderWorkerTemplate=_GROUP)
_FIELDS = {
    "LeaderWorkerSetSpec": """leaderWorkerTemplate:LeaderWorkerTemplate networkConfig replicas rolloutStrategy
        startupPolicy""",
    "LeaderWorkerTemplate": """leaderTemplate:Pod persistentVolumeClaimRetentionPolicy restartPolicy size
        subGroupPolicy volumeClaimTemplates workerTemplate:Pod""",
}


def read(obj: Json, cache: Cache) -> Workload:
    spec, group = obj["spec"], obj["spec"]["leaderWorkerTemplate"]
    size, replicas = group.get("size") or 1, 0 if spec.get("replicas") == 0 else 1
    # Such workers are created only once their leader is ready or placed, so the gang cannot wait for them.
    late_workers = spec.get("startupPolicy") == "LeaderReady" or EXCLUSIVE in annotations_of(obj)
    claims = frozenset(dig(template, "metadata", "name") or "" for template in group.get("volumeClaimTemplates") or ())

    def role(name: str, pods: int, leaders: int) -> Role:
        return Role(
            name,
            pod=group[f"{name}Template"],
            path=("spec", "leaderWorkerTemplate", f"{name}Template"),
            size_field="spec.leaderWorkerTemplate.size",
            replicas=replicas,
            parallelism=pods,
            minimum=pods,
            first_pods=leaders if late_workers else None,
            additions=Additions(volumes=claims),
        )

    has_leader_template = group.get("leaderTemplate") is not None
    roles = (role("leader", 1, 1), role("worker", size - 1, 0)) if has_leader_template else (role("worker", size, 1),)
    subgroups = Subgroups(size - 1, _SAME_REPLICA, _WORKERS_ONLY) if late_workers else Subgroups(size, _SAME_REPLICA)
    return Workload(
        KIND,
        obj,
        labels_of(obj),
        roles,
        Editable.TEMPLATES,
        subgroups=subgroups if size > 1 else None,
        is_timed=False,
        copies=spec.get("replicas") or 1,
        problems=tuple(_check_startup_policy(spec, size)),
    )


def _check_startup_policy(spec: Json, size: int) -> Iterator[Finding]:
    if spec.get("startupPolicy") == "LeaderReady" and size > 1:
        problem = "leaders are placed before their workers exist, and can take the room that those need."
        fix = 'Use "LeaderCreated" if the workers can wait.'
        yield warning(codes.LEADERS_START_ALONE, "spec.startupPolicy", problem, fix)


def _role_of_pod(pod: Json, workload: Workload) -> str:
    return workload.roles[0 if labels_of(pod).get(_WORKER_INDEX) == "0" else -1].name


INTEGRATION = Integration(
    kind=KIND,
    names=("leaderworkerset", "lws"),
    operator="the LeaderWorkerSet controller",
    shape=resource("spec", spec=_SPEC),
    read=read,
    has_finished=lambda lws: False,
    pods=Pods(
        needs_subgroups=True,
        scaled_by=("spec", "replicas"),
        templates=("leaderWorkerTemplate.leaderTemplate", "leaderWorkerTemplate.workerTemplate"),
        left=while_pods_exist(_role_of_pod),
        parts=MEMBER_PODS,
        role_of=_role_of_pod,
        label=f"{_PREFIX}name",
    ),
    api_fields=ApiFields("LeaderWorkerSetSpec", _FIELDS),
)
