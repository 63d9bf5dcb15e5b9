"""KubeRay's rules for the spec of a cluster (its `utils/validation.go`), and the pods that it makes from one."""

import re
from collections.abc import Iterator, Mapping, Sequence

from webhook.model.finding import Finding, quoted
from webhook.model.shape import Fault, fields, list_of, one_of, text
from webhook.model.tree import Json, Path, dig
from webhook.validation.names import LABEL_VALUE, LABELS, OBJECT_NAME
from webhook.validation.operators.operator import POD_RESTART_POLICY, as_errors, as_warnings
from webhook.validation.rules import number
from webhook.workloads.workload import Role

NEWER_VERSIONS = "Newer versions of KubeRay reject this, and then create nothing."

_POD_PREFIX = 50  # KubeRay cuts `<cluster>-<group>` to this length for the names of the group's pods.
_AUTOSCALER_V2 = "RAY_enable_autoscaler_v2"
_FAULT_TOLERANCE = "ray.io/ft-enabled"
_STORAGE_NAMESPACE = "ray.io/external-storage-namespace"
_HEAD_ENV: Path = ("headGroupSpec", "template", "spec", "containers", 0, "env")
_VERSION = re.compile(r"\s*v?([0-9]{1,9})\.([0-9]{1,9})")

_GROUP = {"rayStartParams": fields(), "resources": fields()}
_TYPES = fields(
    rayVersion=text,
    autoscalerOptions=fields(version=text),
    authOptions=fields(),
    gcsFaultToleranceOptions=fields(),
    headGroupSpec=fields(**_GROUP, serviceType=one_of("ClusterIP", "NodePort", "LoadBalancer", "ExternalName")),
    workerGroupSpecs=list_of(fields(**_GROUP)),
)
_NEWER_FIELDS = fields(
    autoscalerOptions=fields(idleTimeoutSeconds=number(0)),
    headGroupSpec=fields(labels=LABELS),
    workerGroupSpecs=list_of(fields(labels=LABELS, idleTimeoutSeconds=number(0))),
)


def check_cluster(obj: Json, at: Path, roles: Sequence[Role], names: tuple[str, str]) -> Iterator[Finding]:
    """`roles` are the head and then each group. `names` are the shortest and longest name that the cluster can get."""
    spec = dig(obj, *at)
    for role in roles:
        faults = POD_RESTART_POLICY.faults(role.pod["spec"].get("restartPolicy"))
        yield from as_errors(faults, (*role.path, "spec", "restartPolicy"))
    for role in roles[1:]:
        yield from _check_group_name(role, names)
    if faults := _TYPES.faults(spec):
        yield from as_errors(faults, at)
        return
    env = _read_variables(dig(spec, *_HEAD_ENV))
    newer = (
        *_NEWER_FIELDS.faults(spec),
        *_find_start_faults(spec),
        *_find_autoscaler_faults(spec, env),
        *_find_redis_faults(spec, env, obj["metadata"].get("annotations") or {}),
        *_find_auth_faults(spec),
    )
    yield from as_warnings(newer, NEWER_VERSIONS, at)


def _check_group_name(role: Role, cluster_names: tuple[str, str]) -> Iterator[Finding]:
    """A group's name is a label on its pods and, in lower case, a part of their names."""
    name, path = role.name.removesuffix("-worker"), (*role.path[:-1], "groupName")
    in_pod_names = [
        bool(OBJECT_NAME.faults(f"{cluster}-{name}"[:_POD_PREFIX].lower() + "-worker")) for cluster in cluster_names
    ]
    is_no_label = bool(LABEL_VALUE.faults(name))
    if not is_no_label and not any(in_pod_names):
        return
    problem = f"{quoted(name)} cannot be {'a label of' if is_no_label else 'in the names of'} the group's pods."
    fault = Fault(path, problem, 'Use at most 63 letters, digits and "-", and start and end with a letter or digit.')
    if role.pods and (is_no_label or (all(in_pod_names) and len(name) < _POD_PREFIX)):
        yield from as_errors([fault])
    else:
        yield from as_warnings([fault], "KubeRay may fail to create them.")


def _list_groups(spec: Json) -> Iterator[tuple[Path, Json]]:
    yield ("headGroupSpec",), spec["headGroupSpec"]
    for index, group in enumerate(spec.get("workerGroupSpecs") or ()):
        yield ("workerGroupSpecs", index), group


def _read_variables(env: object) -> dict[str, object]:
    return {str(dig(variable, "name")): dig(variable, "value") for variable in env} if type(env) is list else {}


def _is_older_than(spec: Json, version: tuple[int, int]) -> bool:
    match = _VERSION.match(spec.get("rayVersion") or "")
    return not match or (int(match[1]), int(match[2])) < version


def _find_start_faults(spec: Json) -> Iterator[Fault]:
    for at, group in _list_groups(spec):
        params = group.get("rayStartParams") or {}
        if "labels" in params:
            yield Fault((*at, "rayStartParams", "labels"), "labels are set here.", "Move them to the group's labels.")
        if group.get("resources") and any(map(params.get, ("num-cpus", "num-gpus", "memory", "resources"))):
            problem = "Ray's resources are set both here and in rayStartParams."
            yield Fault((*at, "resources"), problem, "Remove one of them.")


def _find_autoscaler_faults(spec: Json, env: Mapping[str, object]) -> Iterator[Fault]:
    autoscales, version = spec.get("enableInTreeAutoscaling"), dig(spec, "autoscalerOptions", "version")
    is_v2_by_variable = env.get(_AUTOSCALER_V2) in ("1", "true")
    if is_v2_by_variable and not autoscales:
        problem = f"{_AUTOSCALER_V2} is set, but the autoscaler is off."
        yield Fault(_HEAD_ENV, problem, "Remove the variable, or set enableInTreeAutoscaling to true.")
    if autoscales and version and _AUTOSCALER_V2 in env:
        yield Fault(_HEAD_ENV, f"{_AUTOSCALER_V2} is set beside autoscalerOptions.version.", "Remove the variable.")
    for at, group in _list_groups(spec):
        if autoscales and group.get("suspend"):
            problem = "the group is suspended under the autoscaler."
            yield Fault((*at, "suspend"), problem, "Set maxReplicas to 0 instead.")
        if autoscales and version == "v2" and group["template"]["spec"].get("restartPolicy") not in (None, "", "Never"):
            problem = "the autoscaler v2 needs pods that do not restart."
            yield Fault((*at, "template", "spec", "restartPolicy"), problem, 'Use "Never".')
        if version != "v2" and not is_v2_by_variable:
            fix = 'Set autoscalerOptions.version to "v2", or remove it.'
            if group.get("idleTimeoutSeconds") is not None:
                yield Fault((*at, "idleTimeoutSeconds"), "this needs the autoscaler v2.", fix)
            if group.get("priority"):
                yield Fault((*at, "priority"), "this needs the autoscaler v2.", fix)
        if group.get("priority") and _is_older_than(spec, (2, 56)):
            yield Fault((*at, "priority"), "this needs a rayVersion of 2.56 or later.", "Set rayVersion, or remove it.")


def _find_redis_faults(spec: Json, env: Mapping[str, object], annotations: Mapping[str, str]) -> Iterator[Fault]:
    key = "gcsFaultToleranceOptions"
    params = spec["headGroupSpec"].get("rayStartParams") or {}
    if params.get("redis-username") or "REDIS_USERNAME" in env:
        yield Fault(("headGroupSpec",), "the head sets Redis's user name itself.", f"Use {key}.redisUsername.")
    if spec.get(key) is None:
        if "RAY_REDIS_ADDRESS" in env and (annotations.get(_FAULT_TOLERANCE) or "").lower() != "true":
            yield Fault(_HEAD_ENV, "RAY_REDIS_ADDRESS is set without fault tolerance.", f"Use {key}.redisAddress.")
        return
    older_ways = (
        *(f"the annotation {name}" for name in (_FAULT_TOLERANCE, _STORAGE_NAMESPACE) if annotations.get(name)),
        *(f"the head's variable {name}" for name in ("RAY_REDIS_ADDRESS", "REDIS_PASSWORD") if name in env),
        *(("the head's redis-password",) if params.get("redis-password") else ()),
    )
    for way in older_ways:
        yield Fault((key,), f"this is set beside {way}.", f"Remove {way}, and keep the value in {key}.")


def _find_auth_faults(spec: Json) -> Iterator[Fault]:
    options = spec.get("authOptions") or {}
    by_kubernetes = options.get("enableK8sTokenAuth")
    if options.get("mode") == "token" and _is_older_than(spec, version := (2, 55) if by_kubernetes else (2, 52)):
        problem = f"these options need a rayVersion of {version[0]}.{version[1]} or later."
        yield Fault(("authOptions",), problem, "Set rayVersion to the version of Ray in the image.")
    if by_kubernetes and (options.get("mode") != "token" or options.get("secretName")):
        problem = 'enableK8sTokenAuth needs the mode "token" and no secretName.'
        yield Fault(("authOptions",), problem, 'Set mode to "token", and remove secretName.')
