"""KubeRay's RayCluster, and the RayJob and RayService that create RayClusters.

The head and all worker groups of a cluster are one gang. A RayJob or a RayService is only checked and recorded, and the
cluster that it creates is what joins a group.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, Invalid, error, quoted, warning
from webhook.model.kinds import Kind, register
from webhook.model.shape import TEXTS, count, fields, flag, list_of, resource, text
from webhook.model.tree import Json, Path, dig, field_name, labels_of
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import SUSPEND, Integration, Pods, WorkloadChild
from webhook.workloads.member_pods import MEMBER_PODS, while_pods_exist
from webhook.workloads.template import POD_TEMPLATE, RESOURCES
from webhook.workloads.workload import (
    UNBOUNDED,
    Additions,
    Dependency,
    Editable,
    Named,
    Role,
    Workload,
    foreign_manager,
)

CLUSTER = register(Kind("ray.io", ("v1",), "RayCluster", "rayclusters"))
JOB = register(Kind("ray.io", ("v1",), "RayJob", "rayjobs"))
SERVICE = register(Kind("ray.io", ("v1",), "RayService", "rayservices"))

_HEAD = "head"
_CONTROLLER = "ray.io/kuberay-operator"
_QUEUE_LABEL = "volcano.sh/queue-name"
_CLASS_LABEL = "ray.io/priority-class-name"
_ORIGIN_LABEL = "ray.io/originated-from-cr-name"
_FAILED = ("Failed", "ValidationFailed")
_ENDED = ("Complete", *_FAILED)

_AUTOSCALER_RESOURCES = {part: {"cpu": "500m", "memory": "512Mi"} for part in ("requests", "limits")}
_ADDITIONS = Additions(volumes=frozenset({"shared-mem", "ray-logs", "ray-token", "ray-tls", "gcs-storage"}))
_SUBMITTER = {
    "name": "ray-job-submitter",
    "resources": {"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}},
}

_CANNOT_BE_STOPPED = error(
    codes.CANNOT_BE_STOPPED,
    "spec.shutdownAfterJobFinishes",
    "the job has a time limit, but without this KubeRay cannot stop it, and its cluster runs on after it has ended.",
    "Set shutdownAfterJobFinishes to true.",
)

_WORKER_GROUP = fields(
    "groupName",
    "template",
    groupName=text,
    replicas=count,
    minReplicas=count,
    maxReplicas=count,
    numOfHosts=count,
    suspend=flag,
    template=POD_TEMPLATE,
)
_CLUSTER_SPEC = fields(
    "headGroupSpec",
    headGroupSpec=fields("template", template=POD_TEMPLATE),
    workerGroupSpecs=list_of(_WORKER_GROUP),
    enableInTreeAutoscaling=flag,
    autoscalerOptions=fields(resources=RESOURCES),
    suspend=flag,
    managedBy=text,
)
_JOB_SPEC = fields(
    rayClusterSpec=_CLUSTER_SPEC,
    clusterSelector=TEXTS,
    submissionMode=text,
    shutdownAfterJobFinishes=flag,
    submitterPodTemplate=POD_TEMPLATE,
    suspend=flag,
    managedBy=text,
)
_FIELDS = {
    "RayClusterSpec": """authOptions autoscalerOptions enableInTreeAutoscaling gcsFaultToleranceOptions
        headGroupSpec:HeadGroup headServiceAnnotations historyServerOptions managedBy
        networkPolicy rayVersion suspend tlsOptions upgradeStrategy workerGroupSpecs:WorkerGroup""",
    "HeadGroup": """enableIngress headService ingressOptions labels rayStartParams resources serviceType
        template:Pod""",
    "WorkerGroup": """groupName idleTimeoutSeconds labels maxReplicas minReplicas numOfHosts priority
        rayStartParams replicas resources scaleStrategy suspend template:Pod""",
    "RayJobSpec": """activeDeadlineSeconds backoffLimit clusterSelector deletionPolicy deletionStrategy entrypoint
        entrypointNumCpus entrypointNumGpus entrypointResources jobId managedBy metadata
        preRunningDeadlineSeconds rayClusterSpec:RayClusterSpec runtimeEnvYAML
        shutdownAfterJobFinishes submissionMode submitterConfig submitterPodTemplate:Pod suspend
        ttlSecondsAfterFinished""",
    "RayServiceSpec": """deploymentUnhealthySecondThreshold excludeHeadPodFromServeSvc managedBy
        rayClusterConfig:RayClusterSpec rayClusterDeletionDelaySeconds serveConfigV2 serveService
        serviceUnhealthySecondThreshold suspend upgradeStrategy""",
}


def _read_cluster(obj: Json, cache: Cache) -> Workload:
    return _workload(CLUSTER, obj, Editable.TEMPLATES, *_cluster_roles(obj, ("spec",)))


def _read_service(obj: Json, cache: Cache) -> Workload:
    return _workload(SERVICE, obj, Editable.NOTHING, *_cluster_roles(obj, ("spec", "rayClusterConfig")))


def _read_job(obj: Json, cache: Cache) -> Workload:
    spec = obj["spec"]
    creates_cluster = spec.get("rayClusterSpec") and not spec.get("clusterSelector")
    roles, problems = _cluster_roles(obj, ("spec", "rayClusterSpec")) if creates_cluster else ([], [])
    mode = spec.get("submissionMode") or "K8sJobMode"
    if mode == "SidecarMode" and roles:
        roles[0] = replace(roles[0], added_containers=(*roles[0].added_containers, _SUBMITTER))
    elif mode == "K8sJobMode":  # The submitter is a Job, which is created once the whole cluster is ready.
        pod = spec.get("submitterPodTemplate") or {"spec": {"containers": [_SUBMITTER], "restartPolicy": "Never"}}
        after = frozenset(Dependency(role.name, keeps_running=True) for role in roles)
        additions = Additions(image=not spec.get("submitterPodTemplate"))  # The default submitter has the head's image.
        path = ("spec", "submitterPodTemplate")
        roles.append(Role("submitter", pod, path, field_name(path), after=after, additions=additions, runs_apart=True))
    workload = _workload(JOB, obj, Editable.NOTHING, roles, problems)
    return workload if spec.get("shutdownAfterJobFinishes") else replace(workload, stop_obstacle=_CANNOT_BE_STOPPED)


def _workload(
    kind: Kind, obj: Json, editable: Editable, roles: Sequence[Role], problems: Sequence[Finding]
) -> Workload:
    labels = labels_of(obj)
    queues, classes = (
        (Named(labels[key], f"metadata.labels[{key}]"),) if labels.get(key) else ()
        for key in (_QUEUE_LABEL, _CLASS_LABEL)
    )
    return Workload(
        kind,
        obj,
        labels,
        tuple(roles),
        editable,
        suspended=bool(obj["spec"].get("suspend")),
        managed_by=foreign_manager(obj["spec"], _CONTROLLER),
        skipped_by_kueue=kind is JOB and bool(obj["spec"].get("clusterSelector")),
        is_timed=kind is not SERVICE and not obj["spec"].get("clusterSelector"),
        queues=queues,
        classes=classes,
        problems=tuple(problems),
    )


def _cluster_roles(obj: Json, at: Path) -> tuple[list[Role], list[Finding]]:
    spec = dig(obj, *at)
    autoscales = bool(spec.get("enableInTreeAutoscaling"))
    resources = dig(spec, "autoscalerOptions", "resources")
    autoscaler = {"name": "autoscaler", "resources": _AUTOSCALER_RESOURCES if resources is None else resources}
    head = Role(
        _HEAD,
        pod=spec["headGroupSpec"]["template"],
        path=(*at, "headGroupSpec", "template"),
        size_field=field_name((*at, "headGroupSpec")),
        added_containers=(autoscaler,) if autoscales else (),
        additions=_ADDITIONS,
    )
    roles, problems = {_HEAD: head}, list[Finding]()
    for index, group in enumerate(spec.get("workerGroupSpecs") or ()):
        role = _read_worker_role(group, (*at, "workerGroupSpecs", index), autoscales)
        if roles.setdefault(role.name, role) is not role:
            problem = f"{quoted(group['groupName'])} is used twice."
            fix = "Give each group its own name."
            raise Invalid([error(codes.INVALID_FIELD, f"{role.size_field}.groupName", problem, fix)])
        problems += _check_replicas(group, role.size_field, autoscales)
    return list(roles.values()), problems


def _read_worker_role(group: Json, at: Path, autoscales: bool) -> Role:
    """Under the autoscaler, only `minReplicas` are sure to exist, so only those are in the gang."""
    fewest, most = group.get("minReplicas") or 0, group.get("maxReplicas")
    replicas = max(group.get("replicas") or 0, fewest)
    replicas = 0 if group.get("suspend") else replicas if most is None else min(replicas, most)
    hosts = 1 if group.get("numOfHosts") is None else group["numOfHosts"]
    return Role(
        f"{group['groupName']}-worker",
        pod=group["template"],
        path=(*at, "template"),
        size_field=field_name(at),
        parallelism=replicas * hosts,
        minimum=(min(fewest, replicas) if autoscales else replicas) * hosts,
        fewest=min(fewest, replicas) * hosts if fewest else None,
        most=(UNBOUNDED if most is None else most) * hosts if autoscales and not group.get("suspend") else None,
        written_parallelism=(group.get("replicas") or 0) * max(hosts, 1),
        slice_hosts=hosts,
        additions=_ADDITIONS,
    )


def _check_replicas(group: Json, field: str, autoscales: bool) -> Iterator[Finding]:
    fewest, most, hosts = group.get("minReplicas") or 0, group.get("maxReplicas"), group.get("numOfHosts") or 1
    if most is not None and fewest > most:
        problem = f"KubeRay does not run a group whose minReplicas, {fewest}, is above its maxReplicas, {most}."
        yield error(codes.INVALID_REPLICAS, f"{field}.minReplicas", problem, "Lower minReplicas, or raise maxReplicas.")
    elif autoscales and hosts > 1 and not group.get("suspend") and (most is None or most > fewest):
        problem = f"replicas above minReplicas are placed pod by pod, so one may get only some of its {hosts} hosts."
        fix = "Set minReplicas equal to maxReplicas."
        yield warning(codes.SLICE_MAY_START_IN_PART, f"{field}.numOfHosts", problem, fix)


def _role_of_pod(pod: Json, workload: Workload) -> str:
    labels = labels_of(pod)
    return _HEAD if labels.get("ray.io/node-type") == _HEAD else f"{labels.get('ray.io/group')}-worker"


RAY_CLUSTER = Integration(
    kind=CLUSTER,
    names=("raycluster",),
    operator="KubeRay",
    shape=resource("spec", spec=_CLUSTER_SPEC),
    read=_read_cluster,
    # The Job that cleans up Redis is made from the head's template. Alone in the cluster's group it would never start.
    children=(WorkloadChild(kinds.JOB),),
    suspend=SUSPEND,
    has_finished=lambda cluster: False,
    pods=Pods(
        templates=("headGroupSpec.template", "workerGroupSpecs[].template"),
        users=("system:serviceaccount:default:kuberay-operator",),
        left=while_pods_exist(_role_of_pod),
        parts=MEMBER_PODS,
        name_labels={kinds.POD: "ray.io/cluster"},
        role_of=_role_of_pod,
    ),
    api_fields=ApiFields("RayClusterSpec", _FIELDS),
)
RAY_JOB = Integration(
    kind=JOB,
    names=("rayjob",),
    operator="KubeRay",
    shape=resource("spec", spec=_JOB_SPEC, status=fields(jobDeploymentStatus=text)),
    read=_read_job,
    children=(WorkloadChild(CLUSTER), WorkloadChild(kinds.JOB)),
    suspend=SUSPEND,
    has_finished=lambda job: dig(job, "status", "jobDeploymentStatus") in _ENDED,
    failure=lambda job: job["status"] if dig(job, "status", "jobDeploymentStatus") in _FAILED else None,
    pods=Pods(name_labels={CLUSTER: _ORIGIN_LABEL}),
    api_fields=ApiFields("RayJobSpec", _FIELDS),
)
RAY_SERVICE = Integration(
    kind=SERVICE,
    names=("rayservice",),
    operator="KubeRay",
    shape=resource(
        "spec", spec=fields("rayClusterConfig", rayClusterConfig=_CLUSTER_SPEC, suspend=flag, managedBy=text)
    ),
    read=_read_service,
    children=(WorkloadChild(CLUSTER, decided_afresh=True),),  # An upgrade runs a second cluster, from an edited spec.
    has_finished=lambda service: False,
    pods=Pods(name_labels={CLUSTER: _ORIGIN_LABEL}),
    api_fields=ApiFields("RayServiceSpec", _FIELDS),
)
