"""One result for each workload: the verdict, and everything that would follow from it."""

from dataclasses import dataclass

from webhook.admission.create import decide, to_store
from webhook.admission.groups import pod_groups
from webhook.admission.plan import Plan
from webhook.admission.stamp import stamped_pod
from webhook.gangs.gang import Gang
from webhook.model import keys, kinds
from webhook.model.finding import Finding, Invalid
from webhook.model.kinds import Kind, Ref
from webhook.model.quantity import render_all
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of, put
from webhook.model.view import View, found
from webhook.offline.files import Manifest
from webhook.quotas import kueue
from webhook.tpu.ranks import with_ranks
from webhook.workloads import read, require_shape
from webhook.workloads.job import COMPLETION_INDEX
from webhook.workloads.workload import owner_of

NAMESPACE = ("metadata", "namespace")
_KUEUE_LABEL = ("metadata", "labels", kueue.QUEUE_LABEL)


@dataclass(frozen=True, slots=True)
class Result:
    file: str
    kind: Kind
    namespace: str
    name: str
    mode: str
    errors: list[Finding]
    warnings: list[Finding]
    obj: Json
    gangs: tuple[Gang, ...]
    queue: str  # Empty where the scheduler has none.
    pod_groups: list[Json]
    pods: dict[str, Json]

    def as_json(self) -> Json:
        """The public format."""
        return {
            "file": self.file,
            "kind": self.kind.name,
            "namespace": self.namespace,
            "name": self.name,
            "allowed": not self.errors,
            "errors": [_finding(each) for each in self.errors],
            "warnings": [_finding(each) for each in self.warnings],
            "object": self.obj,
            "gangs": [
                {
                    "name": gang.name,
                    "minMember": gang.min_member,
                    "members": gang.counts,
                    "resources": render_all(gang.resources),
                }
                for gang in self.gangs
            ],
            "podGroups": self.pod_groups,
            "pods": self.pods,
        }


def result_for(
    manifest: Manifest, kind: Kind, namespace: str, view: View, settings: Settings, mode: str | None
) -> Result:
    file, line, given = manifest
    obj = in_namespace(given, namespace)
    gets_kueue_label = _gets_default_local_queue(kind, obj, view)
    obj = _with_kueue_label(kind, obj, view) if gets_kueue_label else obj
    decision = decide(kind, obj, view, settings, f"{line}:{dig(given, 'metadata')}", mode)
    stored, plan = to_store(decision, obj), decision.plan
    gangs = plan.gangs if plan else ()
    groups = pod_groups(plan.submission.workload, plan.identity, plan.choices, gangs, view, settings) if plan else []
    pods = _planned_pods(plan, stored) if plan else _pods_as_they_are(kind, stored, view)

    shown = put(stored, _KUEUE_LABEL, None) if gets_kueue_label else stored  # Kueue adds that, not we.
    return Result(
        file,
        kind,
        namespace=str(dig(obj, *NAMESPACE) or namespace),
        name=str(dig(stored, "metadata", "name") or dig(stored, "metadata", "generateName") or ""),
        mode=decision.mode,
        errors=decision.errors,
        warnings=decision.warnings,
        obj=given if stored is obj else put(shown, NAMESPACE, dig(given, *NAMESPACE)),
        gangs=gangs,
        queue=plan.submission.queue.name if plan and gangs and plan.scheduler and plan.scheduler.HAS_QUEUES else "",
        pod_groups=[group for _, group in groups],
        pods=pods,
    )


def in_namespace(obj: Json, namespace: str) -> Json:
    lacks_one = isinstance(obj.get("metadata"), dict) and obj["metadata"].get("namespace") in (None, "")
    return put(obj, NAMESPACE, namespace) if lacks_one else obj


def _gets_default_local_queue(kind: Kind, obj: Json, view: View) -> bool:
    """In a cluster, Kueue's own webhook has added its label by the time that we validate."""
    if not found(view, Ref(kinds.LOCAL_QUEUE, "default", str(dig(obj, *NAMESPACE)))):
        return False
    try:
        require_shape(kind, obj)
        workload = read(kind, obj, view)
    except Invalid:
        return False
    return not (workload.declared or workload.controlled or owner_of(obj) or kueue.QUEUE_LABEL in workload.labels)


def _with_kueue_label(kind: Kind, obj: Json, view: View) -> Json:
    return put(obj, ("metadata", "labels"), {**read(kind, obj, view).labels, kueue.QUEUE_LABEL: "default"})


def _planned_pods(plan: Plan, stored: Json) -> dict[str, Json]:
    pods = {}
    for given, role in zip(plan.given.roles, plan.submission.workload.roles, strict=True):
        pod = stamped_pod(plan, given, role, containers=True)[0] if role.path else stored
        pods[role.name] = _first_pod(pod)
    return pods


def _pods_as_they_are(kind: Kind, stored: Json, view: View) -> dict[str, Json]:
    try:
        require_shape(kind, stored)
        return {role.name: _first_pod(role.pod) for role in read(kind, stored, view).roles}
    except Invalid:
        return {}


def _first_pod(template: Json) -> Json:
    if keys.EDIT in labels_of(template) and not dig(template, "metadata", "annotations", COMPLETION_INDEX):
        template = with_ranks(put(template, ("metadata", "annotations", COMPLETION_INDEX), "0"))
    return {"metadata": template.get("metadata") or {}, "spec": template["spec"]}


def _finding(finding: Finding) -> Json:
    return {"code": finding.code, "field": finding.field, "message": finding.message}
