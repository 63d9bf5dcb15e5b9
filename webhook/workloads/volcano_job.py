"""Volcano's own Job, which makes its own PodGroup."""

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.shape import count, fields, list_of, resource, text
from webhook.model.tree import Json, annotations_of, dig, labels_of
from webhook.model.watch import Crd
from webhook.workloads.integration import Integration
from webhook.workloads.template import POD_TEMPLATE
from webhook.workloads.workload import Additions, Editable, ExplicitGroup, Role, Workload

TASK = "volcano.sh/task-spec"

_TASK = fields(
    "template",
    name=text,
    replicas=count,
    minAvailable=count,
    partitionPolicy=fields(minPartitions=count, partitionSize=count),
    template=POD_TEMPLATE,
)
_GROUP = {"queue": text, "priorityClassName": text}
_SPEC = fields(
    **_GROUP, schedulerName=text, minAvailable=count, tasks=list_of(_TASK), plugins=fields(), volumes=list_of(fields())
)


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj["spec"]
    # These two plugins add a volume that is named after the job. Those of `spec.volumes` get random names.
    plugins = (spec.get("plugins") or {}).keys() & {"ssh", "svc"}
    additions = Additions(frozenset(f"{dig(obj, 'metadata', 'name')}-{plugin}" for plugin in plugins))
    claim_specs = tuple(
        (f"spec.volumes[{index}].volumeClaim", volume["volumeClaim"])
        for index, volume in enumerate(spec.get("volumes") or ())
        if volume.get("volumeClaim") and not volume.get("volumeClaimName")
    )
    roles = tuple(_role(index, task, additions) for index, task in enumerate(spec.get("tasks") or ()))
    group = ExplicitGroup(
        scheduler="volcano",
        queue=spec.get("queue") or "default",
        priority_class=spec.get("priorityClassName") or "",
        min_member=spec.get("minAvailable") or sum(role.minimum for role in roles),
        scheduler_name=spec.get("schedulerName") or "",
    )
    suspended = _phase(obj) in ("Aborting", "Aborted")
    return Workload(
        kinds.VOLCANO_JOB,
        obj,
        labels_of(obj),
        roles,
        Editable.NOTHING,
        suspended=suspended,
        explicit_group=group,
        claim_specs=claim_specs,
    )


def _role(index: int, task: Json, additions: Additions) -> Role:
    replicas, minimum = task.get("replicas") or 0, task.get("minAvailable")
    if minimum is None and (partitions := dig(task, "partitionPolicy", "minPartitions")):
        minimum = partitions * (task["partitionPolicy"].get("partitionSize") or 1)
    return Role(
        task.get("name") or f"default{index}",
        pod=task["template"],
        path=("spec", "tasks", index, "template"),
        size_field="spec.tasks",
        parallelism=replicas,
        minimum=replicas if minimum is None else min(minimum, replicas),
        additions=additions,
    )


def _phase(obj: Json) -> object:
    return dig(obj, "status", "state", "phase")


INTEGRATION = Integration(
    kind=kinds.VOLCANO_JOB,
    names=("vcjob", "vj"),
    operator="Volcano's controller",
    example=lambda pod: {"tasks": [{"name": "a", "replicas": 2, "template": pod}]},
    shape=resource("spec", spec=_SPEC, status=fields(state=fields(phase=text))),
    read=read,
    cached=resource("spec", spec=fields(**_GROUP)),  # Only its PodGroup's review looks at a stored one.
    crd=Crd(short_names=("vcjob",)),
    has_explicit_group=True,
    has_finished=lambda job: _phase(job) in ("Completed", "Failed", "Terminated"),
    role_of_pod=lambda pod, workload: annotations_of(pod).get(TASK, ""),
    how_to_resume="Resume it: vcctl job resume --name {name}",
)
