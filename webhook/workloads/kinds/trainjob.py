"""The TrainJob. It is read as the JobSet that Trainer will make of it, so that a refusal reaches the user."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from webhook.model import codes, kinds
from webhook.model.cache import ABSENT, MALFORMED, Cache, Missing, look_up, names
from webhook.model.finding import Finding, Suggestion, counted, error, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.shape import (
    CONDITIONS,
    TEMPLATE_METADATA,
    TEXTS,
    fields,
    flag,
    integer,
    list_of,
    resource,
    text,
    whole,
)
from webhook.model.tree import Json, dig, is_true, labels_of
from webhook.model.watch import Watch
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import SUSPEND, Integration, Pods, WorkloadChild
from webhook.workloads.kinds import jobset, runtime
from webhook.workloads.template import ENV, NAMED, RESOURCES, WORDS
from webhook.workloads.workload import Editable, Role, Workload, foreign_manager

_CONTROLLER = "trainer.kubeflow.org/trainjob-controller"
_LONGEST_POD_NAME = 63
_MOST_PATCHES = 32
_KUEUE = "kueue.x-k8s.io/"
_KUEUE_QUEUE = f"{_KUEUE}queue-name"
_RUNTIME_FIELD = "spec.runtimeRef.name"
_TRAINER_STEP = f"replicated job whose template has the label {runtime.STEP_LABEL}: trainer"

_TRAINER = fields(numNodes=integer, resourcesPerNode=RESOURCES, image=text, command=WORDS, args=WORDS, env=ENV)
_PATCH = fields(trainingRuntimeSpec=fields(template=fields(metadata=TEMPLATE_METADATA, spec=fields())))
_OVERRIDES = list_of(fields(targetJobs=list_of(NAMED)), _MOST_PATCHES)
_ESSENTIALS = {"runtimeRef": fields("name", name=text, kind=text), "suspend": flag, "managedBy": text}
_SPEC = fields(
    "runtimeRef",
    **_ESSENTIALS,
    trainer=_TRAINER,
    runtimePatches=list_of(_PATCH, _MOST_PATCHES),
    labels=TEXTS,
    annotations=TEXTS,
    podSpecOverrides=_OVERRIDES,
    podTemplateOverrides=_OVERRIDES,
)
_FIELDS = {
    "TrainJobSpec": """activeDeadlineSeconds annotations initializer:Initializers labels managedBy podSpecOverrides
        podTemplateOverrides runtimePatches runtimeRef:RuntimeRef suspend trainer:Trainer""",
    "RuntimeRef": "apiGroup kind name",
    "Trainer": "args command env:EnvVar image numNodes numProcPerNode resourcesPerNode:Resources",
    "Initializers": "dataset:Initializer model:Initializer",
    "Initializer": "env:EnvVar secretRef storageUri",
}


def read(obj: Json, cache: Cache) -> Workload:
    suspended, manager = bool(obj["spec"].get("suspend")), foreign_manager(obj["spec"], _CONTROLLER)
    workload = Workload(
        kinds.TRAIN_JOB, obj, _read_labels(obj), (), Editable.NOTHING, suspended=suspended, managed_by=manager
    )
    problems = list(_check_node_count(obj))
    ref = runtime_of(obj)
    template = cache.get(ref)
    if isinstance(template, Missing):
        return replace(workload, problems=(*problems, _report_no_runtime(ref, template, workload.namespace, cache)))

    origin = f"{ref.kind.name}[{ref.name}].spec.template."
    rendered = runtime.render(obj, template, origin)
    roles, role_problems = jobset.roles_of(rendered, origin)
    problems += [*role_problems, *_check_name(workload.name, roles), *_check_group_policy(template, ref, roles)]
    problems += [*_check_num_nodes(obj, template, ref, roles), *_check_resources(obj, template, ref, roles)]
    roles = tuple(_point_at_trainer(role, obj, template) for role in roles)
    if volumes := runtime.plugin_volumes(workload.name, template):
        roles = tuple(_add_volumes(role, volumes) for role in roles)
    return replace(
        workload,
        roles=roles,
        inherited=rendered,
        claim_specs=jobset.claim_specs(rendered, origin),
        also_creates=(f"{kinds.JOB_SET.plural}.{kinds.JOB_SET.group}", *jobset.also_creates(rendered)),
        problems=tuple(problems),
    )


def runtime_of(trainjob: Json) -> Ref:
    reference = trainjob["spec"]["runtimeRef"]
    if reference.get("kind") == kinds.RUNTIME.name:
        return Ref(kinds.RUNTIME, reference["name"], trainjob["metadata"].get("namespace") or "")
    return Ref(kinds.CLUSTER_RUNTIME, reference["name"])


def _read_labels(trainjob: Json) -> Mapping[str, str]:
    """Trainer 2.0 and 2.1 give `spec.labels` to the JobSet. If only those name a LocalQueue, Kueue admits that."""
    own, given = labels_of(trainjob), trainjob["spec"].get("labels") or {}
    if _KUEUE_QUEUE in own or _KUEUE_QUEUE not in given:
        return own
    return {**own, **{key: value for key, value in given.items() if key.startswith(_KUEUE)}}


def _point_at_trainer(role: Role, trainjob: Json, template: Json) -> Role:
    """Make findings name the TrainJob's own fields where it has them, because few users may edit a runtime."""
    if not runtime.takes_resources(role.name, role.job or {}, template):
        return role
    own = dig(trainjob, "spec", "trainer", "resourcesPerNode")
    resources_fields = {runtime.NODE: "spec.trainer.resourcesPerNode"} if own else None
    variables = enumerate(dig(trainjob, "spec", "trainer", "env") or ())
    env_fields = {variable["name"]: f"spec.trainer.env[{index}]" for index, variable in variables}
    return replace(role, size_field="spec.trainer", resources_fields=resources_fields, env_fields=env_fields)


def _add_volumes(role: Role, volumes: frozenset[str]) -> Role:
    return replace(role, additions=replace(role.additions, volumes=role.additions.volumes | volumes))


def _report_no_runtime(ref: Ref, missing: Missing, namespace: str, cache: Cache) -> Finding:
    subject = f"{ref.kind.name} {quoted(ref.name)} {missing.value}"
    if missing is MALFORMED:
        problem = f"{subject}: {cache.malformed[ref.kind][ref]}."
        return error(codes.RUNTIME_MALFORMED, _RUNTIME_FIELD, problem, "Correct the runtime, or use another one.", ref)
    if missing is not ABSENT:
        problem = f"{subject}, so this job's pods were not checked."
        return warning(codes.RUNTIME_UNKNOWN, _RUNTIME_FIELD, problem, "Make sure that the runtime exists.")
    fix: str | Suggestion = Suggestion(ref.name, names(cache, ref.kind, ref.namespace))
    if ref.kind is kinds.CLUSTER_RUNTIME and look_up(cache, Ref(kinds.RUNTIME, ref.name, namespace)):
        fix = f"This namespace has a runtime of that name: set runtimeRef.kind to {kinds.RUNTIME.name}."
    return error(codes.RUNTIME_NOT_FOUND, _RUNTIME_FIELD, f"{subject}.", fix, ref)


def _check_node_count(trainjob: Json) -> Iterator[Finding]:
    nodes = dig(trainjob, "spec", "trainer", "numNodes")
    if nodes is not None and nodes < 1:
        problem = f"{nodes} nodes cannot train anything."
        yield error(codes.INVALID_NUM_NODES, "spec.trainer.numNodes", problem, "Use 1 or more.")


def _check_num_nodes(trainjob: Json, template: Json, ref: Ref, roles: tuple[Role, ...]) -> Iterator[Finding]:
    """Trainer gives `numNodes` to the replicated job that trains or, under MPI, to the one that is named `node`."""
    nodes, runs = dig(trainjob, "spec", "trainer", "numNodes"), max((role.pods for role in roles), default=0)
    if nodes is None or nodes < 1 or nodes == runs:
        return
    if dig(template, "spec", "mlPolicy", "mpi") is not None:
        lacks = "" if any(role.name == runtime.NODE for role in roles) else "replicated job named node"
    else:
        lacks = "" if any(runtime.is_trainer(role.job or {}) for role in roles) else _TRAINER_STEP
    if lacks:
        yield _warn_ignored("numNodes", ref, lacks, f"runs {counted(runs, 'pod')} and not {nodes}")


def _check_resources(trainjob: Json, template: Json, ref: Ref, roles: tuple[Role, ...]) -> Iterator[Finding]:
    if not any(dig(trainjob, "spec", "trainer", "resourcesPerNode", part) for part in ("requests", "limits")):
        return
    takers = [role for role in roles if runtime.takes_resources(role.name, role.job or {}, template)]
    if template["spec"].get("mlPolicy") is None:
        lacks = "mlPolicy"
    elif not takers:
        lacks = _TRAINER_STEP
    elif not any(dig(role.pod, "spec", "containers", runtime.NODE) for role in takers):
        lacks = "container named node in the replicated job that trains"
    else:
        return
    yield _warn_ignored("resourcesPerNode", ref, lacks, "gets only the runtime's own resources")


def _warn_ignored(key: str, ref: Ref, lacks: str, outcome: str) -> Finding:
    problem = f"Trainer ignores this, because {ref.kind.name} {quoted(ref.name)} has no {lacks}. The job {outcome}."
    fix = "Have that added, or use another runtime."
    return warning(codes.IGNORED_BY_RUNTIME, f"spec.trainer.{key}", problem, fix, ref)


def _list_created(workload: Workload) -> Iterator[Ref]:
    """Trainer names its own PodGroup, and its JobSet, after the TrainJob."""
    for kind in (kinds.VOLCANO_GROUP, kinds.COSCHEDULING_GROUP):
        yield Ref(kind, workload.name, workload.namespace)
    yield from jobset.claims_created(workload.inherited, workload.name, workload.namespace)


def _check_name(name: str, roles: tuple[Role, ...]) -> Iterator[Finding]:
    """Trainer accepts 63 characters, but JobSet then refuses a name that its pods' names would overflow."""
    suffixes = (f"-{role.name}-{max(role.replicas - 1, 0)}-{role.parallelism - 1}-xxxxx" for role in roles)
    suffix = max(suffixes, key=len, default="")
    if len(name) + len(suffix) > _LONGEST_POD_NAME:
        problem = f"the name has {len(name)} characters, but its pods' names add {quoted(suffix)} and must fit in"
        fix = f"Use at most {_LONGEST_POD_NAME - len(suffix)} characters."
        yield error(codes.NAME_TOO_LONG, "metadata.name", f"{problem} {_LONGEST_POD_NAME}.", fix)


def _check_group_policy(template: Json, ref: Ref, roles: tuple[Role, ...]) -> Iterator[Finding]:
    """Trainer's group waits for the pods of every stage at once."""
    held_back = any(role.after or (role.exclusive and role.parallelism > 1) for role in roles)
    if held_back and runtime.group_markers(template):
        yield warning(
            codes.TRAINER_GROUP_NEVER_STARTS,
            f"{ref.kind.name}[{ref.name}].spec.podGroupPolicy",
            "Trainer's own group waits for all of this job's pods, but some are only created once others run, so it "
            "will never start.",
            "Remove podGroupPolicy from the runtime, and Gangkeeper will gang each stage.",
        )


INTEGRATION = Integration(
    kind=kinds.TRAIN_JOB,
    names=("trainjob",),
    operator="Trainer",
    shape=resource("spec", spec=whole(_SPEC)),
    read=read,
    # The rest of the spec can hold a whole training script.
    cached=resource("spec", spec=fields("runtimeRef", **_ESSENTIALS), status=fields(conditions=CONDITIONS)),
    watches=tuple(Watch(kind, runtime.SHAPE) for kind in (kinds.RUNTIME, kinds.CLUSTER_RUNTIME)),
    creates=_list_created,
    children=(WorkloadChild(kinds.JOB_SET, shares_name=True),),
    suspend=SUSPEND,
    pods=Pods(can_split=True, can_be_requeued=lambda trainjob: True, need_each_other=True),
    has_finished=lambda trainjob: is_true(trainjob, "Complete", "Failed"),
    api_fields=ApiFields("TrainJobSpec", _FIELDS),
)
