"""KubeRay's rules for its three kinds (its `utils/validation.go`). It has no webhook by default.

KubeRay has added most of these rules since 1.0, which is the oldest supported version. Those are warnings.
"""

from collections.abc import Iterator
from typing import Any

import yaml
from msgspec.structs import replace

from webhook.model import codes
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.shape import Fault, Faults, Shape, fault, fields, list_of, one_of, text
from webhook.model.tree import Json, dig
from webhook.validation.operators.operator import (
    Leftovers,
    Operator,
    as_errors,
    as_warnings,
    find_name_faults,
    find_set_field,
    is_positive,
    name_of,
)
from webhook.validation.operators.ray_cluster import NEWER_VERSIONS, check_cluster
from webhook.validation.rules import number
from webhook.workloads.kinds import ray
from webhook.workloads.workload import Role, Workload

_LONGEST_NAME = {ray.CLUSTER: 53, ray.JOB: 47, ray.SERVICE: 47}
_LONGEST_OLD_SERVICE = 50  # Before 1.4, KubeRay kept only this many characters from the end of a Service's name.
# A RayJob's or RayService's cluster gets these, since 1.4 and before.
_CLUSTER_SUFFIXES = ("-xxxxx", "-raycluster-xxxxx")
_SHUTDOWN = "shutdownAfterJobFinishes"
_CLUSTER_KEY = "ray.io/cluster"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MOST_YAML_EVENTS = 2000
_MOST_YAML_DEPTH = 50  # The parser's work for each token grows with the depth.


@Shape
def _yaml_map(value: Any) -> Faults:
    """KubeRay reads the first document. Only its syntax is checked, and only as far as that is cheap."""
    if type(value) is not str:
        return text.faults(value)
    depth = 0
    try:
        for _, event in zip(range(_MOST_YAML_EVENTS), yaml.parse(value, _LOADER), strict=False):
            is_text = isinstance(event, yaml.ScalarEvent) and event.value not in ("", "~", "null", "Null", "NULL")
            if not depth and (is_text or isinstance(event, yaml.SequenceStartEvent)):
                return fault("this YAML is not a map.", 'Write it as lines of "key: value".')
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MOST_YAML_DEPTH or (not depth and isinstance(event, yaml.NodeEvent | yaml.MappingEndEvent)):
                break
    except yaml.MarkedYAMLError as failure:
        line = failure.problem_mark.line + 1 if failure.problem_mark else 1
        problem = f"KubeRay cannot read this as YAML. At its line {line}, the parser says {quoted(failure.problem)}."
        return fault(problem, "Check the brackets, quotes and indentation up to that line.")
    except (yaml.YAMLError, UnicodeError):
        return fault("KubeRay cannot read this as YAML.", "Remove the characters that cannot be printed.")
    return ()


_RULE = fields(policy=text, condition=fields(jobStatus=text, jobDeploymentStatus=text, ttlSeconds=number(0)))
_JOB_SPEC = fields(
    runtimeEnvYAML=_yaml_map,
    activeDeadlineSeconds=number(1),
    preRunningDeadlineSeconds=number(1),
    backoffLimit=number(0),
    deletionStrategy=fields(onSuccess=fields(), onFailure=fields(), deletionRules=list_of(_RULE)),
)
_SUBMITTER_CONFIG = fields(submitterConfig=fields(backoffLimit=number(0)))
_NEWER_JOB_SPEC = fields(
    ttlSecondsAfterFinished=number(0),
    submissionMode=one_of("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"),
)
_SERVICE_SPEC = fields(serveConfigV2=_yaml_map)
_NEWER_SERVICE_SPEC = fields(
    rayClusterDeletionDelaySeconds=number(0),
    upgradeStrategy=fields(type=one_of("NewCluster", "NewClusterWithIncrementalUpgrade", "None")),
)


def _check_name(workload: Workload) -> Iterator[Finding]:
    """Older versions repaired a name that was too long or started with a digit. They never repaired a dot."""
    name, kind = name_of(workload), workload.kind
    faults = find_name_faults(name, "KubeRay")
    has_service = not workload.obj["spec"].get("clusterSelector")
    suffix = "-head-svc" if kind is ray.CLUSTER else f"{_CLUSTER_SUFFIXES[1]}-head-svc"
    if has_service and "." in (name + suffix)[-_LONGEST_OLD_SERVICE:]:
        yield from as_errors(faults)
    else:
        yield from as_warnings(faults, "KubeRay 1.4 and later reject such a name, and then create nothing.")
    if len(name) > (longest := _LONGEST_NAME[kind]):
        problem = f"the name has {len(name)} characters, but KubeRay 1.4 and later allow a {kind.name} only {longest}."
        yield warning(codes.NAME_TOO_LONG, "metadata.name", problem, f"Use at most {longest} characters.")


def _check_cluster_in(workload: Workload, *at: str) -> Iterator[Finding]:
    yield from _check_name(workload)
    if roles := _list_cluster_roles(workload):
        name = name_of(workload) or "x"
        shortest, longest = ("", "") if workload.kind is ray.CLUSTER else _CLUSTER_SUFFIXES
        yield from check_cluster(workload.obj, at, roles, (name + shortest, name + longest))


def _list_cluster_roles(workload: Workload) -> list[Role]:
    return [role for role in workload.roles if not role.runs_apart]


def _check_service(workload: Workload) -> Iterator[Finding]:
    spec, head_service = workload.obj["spec"], ("rayClusterConfig", "headGroupSpec", "headService", "metadata", "name")
    yield from _check_cluster_in(workload, "spec", "rayClusterConfig")
    yield from as_errors(_SERVICE_SPEC.faults(spec), ("spec",))
    faults = _NEWER_SERVICE_SPEC.faults(spec)
    if dig(spec, *head_service):
        faults += (Fault(head_service, "a RayService names its head's Service itself.", "Remove the name."),)
    yield from as_warnings(faults, NEWER_VERSIONS, ("spec",))


def _check_job(workload: Workload) -> Iterator[Finding]:
    spec = workload.obj["spec"]
    yield from _check_cluster_in(workload, "spec", "rayClusterSpec")
    for role in workload.roles:
        yield from _check_submitter(role, spec) if role.runs_apart else ()
    faults = _JOB_SPEC.faults(spec)
    yield from as_errors((*faults, *_find_job_faults(spec)), ("spec",))
    newer = (*_NEWER_JOB_SPEC.faults(spec), *_find_newer_job_faults(spec), *(() if faults else _find_rule_faults(spec)))
    yield from as_warnings(newer, NEWER_VERSIONS, ("spec",))


def _check_submitter(role: Role, spec: Json) -> Iterator[Finding]:
    yield from as_errors(_SUBMITTER_CONFIG.faults(spec), ("spec",))
    if (policy := role.pod["spec"].get("restartPolicy")) not in ("Never", "OnFailure"):
        given = quoted(policy) if policy else '"Always", which is the default'
        problem = f"the submitter is a Job, and none can be made with {given}. The cluster would start and stay idle."
        yield error(codes.UNUSABLE_RESTART_POLICY, role.field("spec", "restartPolicy"), problem, 'Use "Never".')


def _find_job_faults(spec: Json) -> Iterator[Fault]:
    selects = bool(spec.get("clusterSelector"))
    if not selects and not spec.get("rayClusterSpec"):
        fix = "Add a rayClusterSpec, or name a running cluster in clusterSelector."
        yield Fault(("rayClusterSpec",), "the job has no cluster to run on.", fix)
    if selects and not spec["clusterSelector"].get(_CLUSTER_KEY):
        problem = f"KubeRay reads only the key {_CLUSTER_KEY} here, and that names no cluster."
        yield Fault(("clusterSelector",), problem, f"Set {_CLUSTER_KEY} to the name of a RayCluster.")
    if spec.get("suspend") and selects:
        yield Fault(("suspend",), "KubeRay cannot suspend a job that has a clusterSelector.", "Remove suspend.")
    elif spec.get("suspend") and not spec.get(_SHUTDOWN):
        yield Fault((_SHUTDOWN,), "KubeRay rejects a suspended job without this.", f"Set {_SHUTDOWN} to true.")
    if spec.get(_SHUTDOWN) and dig(spec, "deletionStrategy", "deletionRules"):
        yield Fault((_SHUTDOWN,), "KubeRay rejects this beside deletionRules.", "Remove one of them.")
    if spec.get("submissionMode") == "SidecarMode":
        for key in filter(spec.get, ("clusterSelector", "submitterPodTemplate")):
            yield Fault((key,), 'KubeRay rejects this under "SidecarMode".', 'Remove it, or use "K8sJobMode".')


def _find_newer_job_faults(spec: Json) -> Iterator[Fault]:
    mode = spec.get("submissionMode")
    if is_positive(spec.get("ttlSecondsAfterFinished")) and not spec.get(_SHUTDOWN):
        fix = f"Set {_SHUTDOWN} to true, or remove this."
        yield Fault(("ttlSecondsAfterFinished",), f"this is set without {_SHUTDOWN}.", fix)
    if is_positive(spec.get("backoffLimit")) and (spec.get("clusterSelector") or mode == "InteractiveMode"):
        problem = 'a job with a clusterSelector or under "InteractiveMode" cannot be retried.'
        yield Fault(("backoffLimit",), problem, "Remove it.")
    if mode == "SidecarMode" and spec.get("submitterConfig") is not None:
        yield Fault(("submitterConfig",), 'this is set under "SidecarMode".', "Remove it.")
    head_policy = ("rayClusterSpec", "headGroupSpec", "template", "spec", "restartPolicy")
    if mode == "SidecarMode" and dig(spec, *head_policy) not in (None, "", "Never"):
        yield Fault(head_policy, 'under "SidecarMode" the head must not restart.', 'Use "Never".')
    if dig(spec, "rayClusterSpec", "authOptions", "enableK8sTokenAuth"):
        path = ("rayClusterSpec", "authOptions", "enableK8sTokenAuth")
        yield Fault(path, "a RayJob cannot use Kubernetes' tokens.", "Remove it.")


def _list_deletion_policies(spec: Json) -> list[object]:
    strategy = spec.get("deletionStrategy")
    rules = dig(strategy, "deletionRules")
    holders = (dig(strategy, "onSuccess"), dig(strategy, "onFailure"), *(rules if type(rules) is list else ()))
    return [policy for policy in (spec.get("deletionPolicy"), *(dig(holder, "policy") for holder in holders)) if policy]


def _find_rule_faults(spec: Json) -> Iterator[Fault]:
    if not spec.get("deletionStrategy"):
        return
    at, policies = ("deletionStrategy",), _list_deletion_policies(spec)
    if spec.get("clusterSelector") and ("DeleteCluster" in policies or "DeleteWorkers" in policies):
        yield Fault(at, "a job with a clusterSelector cannot delete that cluster or its workers.", 'Use "DeleteSelf".')
    if "DeleteWorkers" in policies and dig(spec, "rayClusterSpec", "enableInTreeAutoscaling"):
        yield Fault(at, '"DeleteWorkers" cannot be used with the autoscaler.', 'Use "DeleteCluster".')
    if "DeleteNone" in policies and spec.get(_SHUTDOWN):
        yield Fault(at, f'"DeleteNone" contradicts {_SHUTDOWN}.', "Remove one of them.")
    seen = set()
    for index, rule in enumerate(spec["deletionStrategy"].get("deletionRules") or ()):
        key = (rule.get("policy"), dig(rule, "condition", "jobStatus"), dig(rule, "condition", "jobDeploymentStatus"))
        if key in seen:
            yield Fault((*at, "deletionRules", index), "an earlier rule has the same policy and status.", "Remove one.")
        seen.add(key)


def _find_leftovers(workload: Workload) -> Leftovers | None:
    spec = workload.obj["spec"]
    if spec.get(_SHUTDOWN) or any(policy != "DeleteNone" for policy in _list_deletion_policies(spec)):
        return None
    fix = f"Set {_SHUTDOWN} to true."
    return Leftovers(_list_cluster_roles(workload), f"spec.{_SHUTDOWN}", "the job has ended", fix)


_RAY = Operator(uses_cluster_dns=lambda workload: True, min_member_field="each worker group's minReplicas")
OPERATORS = {
    ray.CLUSTER: replace(_RAY, check=lambda workload: _check_cluster_in(workload, "spec")),
    ray.JOB: replace(
        _RAY,
        check=_check_job,
        find_deadlines=lambda workload: find_set_field(workload.obj, "spec", "activeDeadlineSeconds"),
        find_leftovers=_find_leftovers,
        if_replicas_never_fit="KubeRay submits the job only once all of them run, so it will never start.",
    ),
    ray.SERVICE: replace(_RAY, check=_check_service),
}
