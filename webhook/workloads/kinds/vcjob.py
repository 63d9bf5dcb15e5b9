"""Volcano's own Job, which makes its own PodGroup."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, counted, listed, warning
from webhook.model.kinds import Ref
from webhook.model.shape import count, fields, list_of, resource, text
from webhook.model.tree import Json, annotations_of, dig
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import Integration, Pods
from webhook.workloads.kinds.podgroup import build_workload
from webhook.workloads.template import POD_TEMPLATE
from webhook.workloads.workload import Additions, ExplicitGroup, Role, Workload

TASK = "volcano.sh/task-spec"

_TASK = fields(
    "template",
    name=text,
    replicas=count,
    minAvailable=count,
    partitionPolicy=fields(minPartitions=count, partitionSize=count),
    dependsOn=fields(name=list_of(text), iteration=text),
    template=POD_TEMPLATE,
)
_GROUP = {"queue": text, "priorityClassName": text}
_VOLUMES = list_of(fields(volumeClaimName=text))
_SPEC = fields(
    **_GROUP, schedulerName=text, minAvailable=count, tasks=list_of(_TASK), plugins=fields(), volumes=_VOLUMES
)
_FIELDS = {
    "VolcanoJobSpec": """maxRetry minAvailable minSuccess networkTopology:NetworkTopology plugins policies:Policy
        priorityClassName queue runningEstimate schedulerName tasks:Task ttlSecondsAfterFinished
        volumes""",
    "Task": """dependsOn maxRetry minAvailable name partitionPolicy policies:Policy replicas template:Pod
        topologyPolicy""",
    "Policy": "action event events exitCode timeout",
    "NetworkTopology": "highestTierAllowed highestTierName mode",
}


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj["spec"]
    # These two plugins add a volume that is named after the job. Those of `spec.volumes` get random names.
    plugins = (spec.get("plugins") or {}).keys() & {"ssh", "svc"}
    additions = Additions(
        frozenset(f"{dig(obj, 'metadata', 'name')}-{plugin}" for plugin in plugins),
        priority_class=spec.get("priorityClassName") or "",
        scheduler_name=spec.get("schedulerName") or "",
    )
    claim_specs = tuple(
        (f"spec.volumes[{index}].volumeClaim", volume["volumeClaim"])
        for index, volume in enumerate(spec.get("volumes") or ())
        if volume.get("volumeClaim") and not volume.get("volumeClaimName")
    )
    roles = tuple(_read_role(index, task, additions) for index, task in enumerate(spec.get("tasks") or ()))
    group = ExplicitGroup(
        scheduler="volcano",
        queue=spec.get("queue") or "default",
        priority_class=spec.get("priorityClassName") or "",
        min_member=spec.get("minAvailable") or sum(role.minimum for role in roles),
    )
    suspended = _read_phase(obj) in ("Aborting", "Aborted")
    problems = tuple(_check_deadlock(spec.get("tasks") or (), roles, group.min_member))
    workload = build_workload(kinds.VOLCANO_JOB, obj, group, is_timed=True)
    return replace(workload, roles=roles, suspended=suspended, claim_specs=claim_specs, problems=problems)


def _read_role(index: int, task: Json, additions: Additions) -> Role:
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


def _check_deadlock(tasks: Sequence[Json], roles: Sequence[Role], min_available: int) -> Iterator[Finding]:
    """A task with `dependsOn` gets no pods until others run, and those do not run until the gang is complete.

    This is only a warning, because Volcano can be set up without its gang plugin.
    """
    minimums = {role.name: role.minimum for role in roles}
    waiting = {role.name: role for task, role in zip(tasks, roles, strict=True) if role.pods and _waits(task, minimums)}
    if not waiting:
        return
    first = [role for role in roles if role.name not in waiting]
    # Volcano also demands each task's own minimum, unless the job's is below their sum.
    needs_each_task = min_available >= sum(minimums.values()) and any(role.minimum for role in waiting.values())
    if needs_each_task or min_available > sum(role.pods for role in first):
        yield warning(
            codes.GANG_WAITS_FOR_ITSELF,
            "spec.minAvailable",
            f"the job starts only with {counted(min_available, 'pod')}, which counts task {listed(waiting, 'and')}. "
            "But dependsOn holds those pods back until the others run, so the job will never start.",
            f"Set minAvailable to {max(sum(role.minimum for role in first), 1)}, or remove dependsOn.",
        )


def _waits(task: Json, minimums: Mapping[str, int]) -> bool:
    """A task counts as running once its own minimum of pods runs, so nothing waits for one whose minimum is 0."""
    unmet = [bool(minimums.get(name)) for name in dig(task, "dependsOn", "name") or ()]
    return bool(unmet) and (all(unmet) if task["dependsOn"].get("iteration") == "any" else any(unmet))


def _list_volume_claims(workload: Workload) -> Iterator[tuple[Ref, str]]:
    """Volcano creates a claim only for a volume that names none."""
    for index, volume in enumerate(workload.obj["spec"].get("volumes") or ()):
        if name := volume.get("volumeClaimName"):
            yield Ref(kinds.VOLUME_CLAIM, name, workload.namespace), f"spec.volumes[{index}].volumeClaimName"


def _read_phase(obj: Json) -> object:
    return dig(obj, "status", "state", "phase")


INTEGRATION = Integration(
    kind=kinds.VOLCANO_JOB,
    names=("vcjob", "vj"),
    operator="Volcano's controller",
    shape=resource("spec", spec=_SPEC, status=fields(state=fields(phase=text), pending=count, running=count)),
    read=read,
    refers_to=_list_volume_claims,
    has_explicit_group=True,
    has_finished=lambda job: _read_phase(job) in ("Completed", "Failed", "Terminated"),
    failure=lambda job: job["status"]["state"] if _read_phase(job) == "Failed" else None,
    how_to_resume="Resume it: vcctl job resume --name {name}",
    pods=Pods(
        name_labels={kinds.POD: "volcano.sh/job-name"},
        role_of=lambda pod, workload: annotations_of(pod).get(TASK, ""),
        are_aborted=True,
    ),
    api_fields=ApiFields("VolcanoJobSpec", _FIELDS),
)
