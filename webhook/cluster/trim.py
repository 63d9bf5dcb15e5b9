"""The fields of each watched kind that Gangkeeper reads. The rest, most of an object, is dropped as it arrives.

A change to a dropped field also wakes no controller.
"""

from typing import Any

from webhook.model import keys, kinds
from webhook.model.kinds import Kind
from webhook.model.tree import Json
from webhook.workloads import jobset

# What to keep of a map, or of each map in a list: by key, None for all of the value or else what to keep of it.
Keep = dict[str, Any]


def _keep(*whole: str, **parts: Keep) -> Keep:
    return dict.fromkeys(whole) | parts


_ANNOTATIONS = _keep(keys.DECISION, keys.WORKLOAD, keys.MIN_MEMBER, jobset.EXCLUSIVE, jobset.NODE_SELECTOR_STRATEGY)
_METADATA = _keep(
    "name",
    "namespace",
    "uid",
    "labels",
    "deletionTimestamp",
    annotations=_ANNOTATIONS,
    ownerReferences=_keep("apiVersion", "kind", "name", "uid", "controller"),
)
_CONDITIONS = _keep("type", "status")
_CONTAINER = _keep("name", "resources", "restartPolicy")
_POD_SPEC = _keep(
    *("resources", "overhead", "priorityClassName", "runtimeClassName", "nodeName", "schedulingGates"),
    containers=_CONTAINER,
    initContainers=_CONTAINER,
)
_TEMPLATE_METADATA = _keep(annotations=_ANNOTATIONS)
_JOB_SPEC = _keep(
    *("parallelism", "completions", "completionMode", "suspend", "managedBy"),
    template=_keep(metadata=_TEMPLATE_METADATA, spec=_POD_SPEC),
)
_JOB_STATUS = _keep("active", "terminating", "succeeded", "failedIndexes", conditions=_CONDITIONS)
_REPLICATED_JOB = _keep("name", "replicas", "dependsOn", template=_keep(metadata=_TEMPLATE_METADATA, spec=_JOB_SPEC))
_KUEUE_QUEUE = _keep("spec", status=_keep(conditions=_keep("type", "status", "reason", "message")))

_KEPT: dict[Kind, Keep] = {
    kinds.POD: _keep(spec=_POD_SPEC, status=_keep("phase")),
    kinds.JOB: _keep(spec=_JOB_SPEC, status=_JOB_STATUS),
    kinds.JOB_SET: _keep(
        spec=_keep("suspend", "managedBy", "startupPolicy", replicatedJobs=_REPLICATED_JOB),
        status=_keep(
            "restarts", conditions=_CONDITIONS, replicatedJobsStatus=_keep("name", "ready", "succeeded", "failed")
        ),
    ),
    kinds.TRAIN_JOB: {},
    kinds.VOLCANO_JOB: _keep(spec=_keep("queue", "priorityClassName")),
    kinds.NAMESPACE: _keep(metadata=_keep("name", "labels", "annotations")),
    kinds.PRIORITY_CLASS: _keep("value", "globalDefault"),
    kinds.RUNTIME_CLASS: _keep("overhead"),
    kinds.CONFIG_MAP: _keep("data"),
    kinds.QUEUE: _keep(spec=_keep("parent", "capability", "deserved", "guarantee"), status=_keep("state")),
    kinds.COSCHEDULING_GROUP: _keep("spec", status=_keep("phase", "running")),
    kinds.LOCAL_QUEUE: _KUEUE_QUEUE,
    kinds.CLUSTER_QUEUE: _KUEUE_QUEUE,
    kinds.CRD: _keep(metadata=_keep("name", "resourceVersion")),
}
_SPEC_ONLY = _keep("spec")


def trimmed(kind: Kind, obj: Json) -> Json:
    kept: Json = _kept(obj, {"metadata": _METADATA} | _KEPT.get(kind, _SPEC_ONLY))
    return kept


def _kept(value: Any, keep: Keep) -> Any:
    if type(value) is list:
        return [_kept(item, keep) for item in value]
    if type(value) is not dict:
        return value
    return {key: value[key] if part is None else _kept(value[key], part) for key, part in keep.items() if key in value}
