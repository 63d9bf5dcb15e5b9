"""The TrainJob, read as the JobSet that Trainer will make of it, so that a refusal reaches the person."""

from collections.abc import Iterator

from msgspec.structs import replace

from webhook.model import kinds
from webhook.model.cache import ABSENT, Cache, Missing, found, names
from webhook.model.finding import Finding, error, quoted, suggestion, warning
from webhook.model.kinds import Ref
from webhook.model.shape import METADATA, TEMPLATE_METADATA, Shape, fields, integer, list_of, text
from webhook.model.tree import Json, dig, labels_of
from webhook.workloads import jobset, runtime
from webhook.workloads.template import ENV, RESOURCES, WORDS
from webhook.workloads.workload import Editable, Role, Workload, is_managed_elsewhere

_CONTROLLER = "trainer.kubeflow.org/trainjob-controller"
_LONGEST_POD_NAME = 63

_TRAINER = fields(numNodes=integer, resourcesPerNode=RESOURCES, image=text, command=WORDS, args=WORDS, env=ENV)
_PATCH = fields(trainingRuntimeSpec=fields(template=fields(metadata=TEMPLATE_METADATA, spec=fields())))
_SPEC = fields(
    "runtimeRef", runtimeRef=fields("name", name=text, kind=text), trainer=_TRAINER, runtimePatches=list_of(_PATCH)
)
SHAPE: Shape = fields("metadata", "spec", metadata=METADATA, spec=_SPEC)


def read(obj: Json, cache: Cache) -> Workload:
    elsewhere = is_managed_elsewhere(obj["spec"], _CONTROLLER)
    workload = Workload(kinds.TRAIN_JOB, obj, labels_of(obj), (), Editable.NOTHING, elsewhere=elsewhere)
    problems = list(_node_count(obj))
    ref = runtime_of(obj)
    template = cache.get(ref)
    if isinstance(template, Missing):
        return replace(workload, problems=(*problems, _no_runtime(ref, template, workload.namespace, cache)))

    origin = f"{ref.kind.name}[{ref.name}].spec.template."
    rendered = runtime.render(obj, template, origin)
    roles, role_problems = jobset.roles_of(rendered, origin)
    problems += [*role_problems, *_name_length(workload.name, roles), *_pod_group_policy(template, ref, roles)]
    roles = tuple(_pointing_at_trainer(role, obj, template) for role in roles)
    return replace(workload, roles=roles, inherited=rendered, problems=tuple(problems))


def runtime_of(trainjob: Json) -> Ref:
    reference = trainjob["spec"]["runtimeRef"]
    if reference.get("kind") == kinds.RUNTIME.name:
        return Ref(kinds.RUNTIME, reference["name"], trainjob["metadata"].get("namespace") or "")
    return Ref(kinds.CLUSTER_RUNTIME, reference["name"])


def _pointing_at_trainer(role: Role, trainjob: Json, template: Json) -> Role:
    """Findings name the TrainJob's own fields where it has them, as few people may edit a runtime."""
    if not runtime.takes_resources(role.name, role.job or {}, template):
        return role
    own = dig(trainjob, "spec", "trainer", "resourcesPerNode")
    resources_fields = {runtime.NODE: "spec.trainer.resourcesPerNode"} if own else None
    return replace(role, size_field="spec.trainer", resources_fields=resources_fields)


def _no_runtime(ref: Ref, missing: Missing, namespace: str, cache: Cache) -> Finding:
    subject = f"{ref.kind.name} {quoted(ref.name)} {missing.value}"
    if missing is not ABSENT:
        return warning("RuntimeUnknown", "spec.runtimeRef.name", f"{subject}, so this job's pods were not checked.")
    fix = suggestion(ref.name, names(cache, ref.kind, ref.namespace))
    if ref.kind is kinds.CLUSTER_RUNTIME and found(cache, Ref(kinds.RUNTIME, ref.name, namespace)):
        fix = f"This namespace has a runtime of that name: set runtimeRef.kind to {kinds.RUNTIME.name}."
    return error("RuntimeNotFound", "spec.runtimeRef.name", f"{subject}. {fix}", ref)


def _node_count(trainjob: Json) -> Iterator[Finding]:
    nodes = dig(trainjob, "spec", "trainer", "numNodes")
    if nodes is not None and nodes < 1:
        yield error("InvalidNumNodes", "spec.trainer.numNodes", f"{nodes} nodes cannot train anything. Use 1 or more.")


def _name_length(name: str, roles: tuple[Role, ...]) -> Iterator[Finding]:
    """Trainer accepts 63 characters, but JobSet then refuses a name that its pods' names would overflow."""
    suffixes = (f"-{role.name}-{max(role.replicas - 1, 0)}-{role.parallelism - 1}-xxxxx" for role in roles)
    suffix = max(suffixes, key=len, default="")
    if len(name) + len(suffix) > _LONGEST_POD_NAME:
        yield error(
            "NameTooLong",
            "metadata.name",
            f"the name has {len(name)} characters, but its pods' names add {quoted(suffix)} and must fit in "
            f"{_LONGEST_POD_NAME}. Use at most {_LONGEST_POD_NAME - len(suffix)}.",
        )


def _pod_group_policy(template: Json, ref: Ref, roles: tuple[Role, ...]) -> Iterator[Finding]:
    """Trainer's group waits for the pods of every stage at once."""
    held_back = any(role.after or (role.exclusive and role.parallelism > 1) for role in roles)
    if held_back and runtime.group_markers(template):
        yield warning(
            "TrainerGroupNeverStarts",
            f"{ref.kind.name}[{ref.name}].spec.podGroupPolicy",
            "Trainer's own group waits for all of this job's pods, but some are only created once others run, so it "
            "will never start. Remove podGroupPolicy from the runtime, and Gangkeeper will gang each stage.",
        )
