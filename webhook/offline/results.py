"""One result for each workload: the verdict, and everything that would follow from it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import jsonpatch
import orjson
from msgspec import Struct

from webhook.admission.children import stored_owner
from webhook.admission.create import decide, to_store
from webhook.admission.decision import Decision
from webhook.admission.groups import each_as_it_starts, measured, pod_groups
from webhook.admission.mutation import mutated_pod
from webhook.admission.namespace import DISABLED
from webhook.admission.plan import Plan
from webhook.gangs.gang import Gang
from webhook.model import keys, kinds
from webhook.model.cache import Cache, found
from webhook.model.finding import Finding, Invalid
from webhook.model.kinds import Kind, Ref, kind_of
from webhook.model.quantity import render_all
from webhook.model.record import without_record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of, patch_between, put
from webhook.offline.files import Manifest
from webhook.quotas import kueue
from webhook.tpu.ranks import with_ranks
from webhook.workloads import READERS, read, require_shape
from webhook.workloads.job import COMPLETION_INDEX
from webhook.workloads.workload import owner_of

NAMESPACE = ("metadata", "namespace")
_KUEUE_LABEL = ("metadata", "labels", kueue.QUEUE_LABEL)


class Result(Struct, frozen=True):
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


class _Verdict(NamedTuple):
    manifest: Manifest
    kind: Kind
    submitted: Json  # As it would reach the webhook.
    decision: Decision


def results_for(
    manifests: Iterable[Manifest], namespace: str, cache: Cache, settings: Settings, mode: str | None
) -> list[Result]:
    """`namespace` is for the workloads that name none."""
    verdicts = []
    for manifest in manifests:
        if (kind := kind_of(manifest.obj)) and kind in READERS:
            submitted = _with_kueue_label(kind, in_namespace(manifest.obj, namespace), cache)
            seed = f"{manifest.line}:{manifest.obj.get('metadata')}"
            its_mode = DISABLED if _is_a_jobs_pod(kind, submitted, cache) else mode
            decision = decide(kind, submitted, cache, settings, seed, its_mode)
            verdicts.append(_Verdict(manifest, kind, submitted, decision))
    shared = _gangs_of_pod_groups([each.decision.plan for each in verdicts if each.decision.plan], cache)
    return [_result(verdict, shared, namespace, cache, settings) for verdict in verdicts]


def _is_a_jobs_pod(kind: Kind, obj: Json, cache: Cache) -> bool:
    """The API server never sends those."""
    owner = owner_of(obj) if kind is kinds.POD and not READERS[kind].SHAPE(obj) else None
    return bool(owner and owner.ref.kind is kinds.JOB and stored_owner(owner, cache))


def _gangs_of_pod_groups(plans: list[Plan], cache: Cache) -> dict[tuple[str, str], Gang]:
    """The webhook sees a group's Pods one at a time, but their PodGroup is made from all of them."""
    groups: dict[tuple[str, str], list[Plan]] = {}
    for plan in plans:
        if plan.given.group and plan.gangs:
            groups.setdefault((plan.given.namespace, plan.gangs[0].name), []).append(plan)
    return {
        key: measured(members[0].gangs[0], [each.given.obj for each in members], key[0], cache)
        for key, members in groups.items()
    }


def _result(
    verdict: _Verdict, shared: Mapping[tuple[str, str], Gang], namespace: str, cache: Cache, settings: Settings
) -> Result:
    manifest, kind, submitted, decision = verdict
    stored, plan = to_store(decision, submitted), decision.plan
    namespace = str(dig(submitted, *NAMESPACE) or namespace)
    gangs = tuple(shared.get((namespace, gang.name), gang) for gang in plan.gangs) if plan else ()
    groups = []
    if plan:
        workload = plan.submission.workload
        starting = list(each_as_it_starts(gangs, workload, settings))
        groups = pod_groups(workload, plan.identity, plan.policy, starting, cache, settings)
    return Result(
        manifest.file,
        kind,
        namespace=namespace,
        name=str(dig(stored, "metadata", "name") or dig(stored, "metadata", "generateName") or ""),
        mode=decision.mode,
        errors=decision.errors,
        warnings=decision.warnings,
        obj=_as_stored(manifest.obj, submitted, stored),
        gangs=gangs,
        queue=plan.submission.queue.name if plan and gangs and plan.scheduler and plan.scheduler.HAS_QUEUES else "",
        pod_groups=[group for _, group in groups],
        pods=_planned_pods(plan, stored) if plan else _pods_as_they_are(kind, stored, cache),
    )


def _as_stored(given: Json, submitted: Json, stored: Json) -> Json:
    """The webhook's own patch, applied as the API server would, less what kubectl and Kueue had added."""
    if not (patch := patch_between(submitted, stored)):
        return given
    unshared = orjson.loads(orjson.dumps(submitted))  # YAML aliases share their maps, and a patch edits in place.
    obj: Json = jsonpatch.apply_patch(unshared, patch, in_place=True)
    for path in (NAMESPACE, _KUEUE_LABEL):
        obj = put(obj, path, dig(given, *path))
    return obj


def in_namespace(obj: Json, namespace: str) -> Json:
    lacks_one = isinstance(obj.get("metadata"), dict) and obj["metadata"].get("namespace") in (None, "")
    return put(obj, NAMESPACE, namespace) if lacks_one else obj


def _with_kueue_label(kind: Kind, obj: Json, cache: Cache) -> Json:
    """Where there is a LocalQueue named `default`, Kueue's own webhook has added its label before we validate."""
    if not found(cache, Ref(kinds.LOCAL_QUEUE, "default", str(dig(obj, *NAMESPACE)))):
        return obj
    try:
        require_shape(kind, obj)
        workload = read(kind, without_record(obj), cache)
    except Invalid:
        return obj
    if workload.explicit_group or workload.controlled or owner_of(obj) or kueue.QUEUE_LABEL in workload.labels:
        return obj
    return put(obj, ("metadata", "labels"), {**workload.labels, **labels_of(obj), kueue.QUEUE_LABEL: "default"})


def _planned_pods(plan: Plan, stored: Json) -> dict[str, Json]:
    pods = {}
    for given, role in zip(plan.given.roles, plan.submission.workload.roles, strict=True):
        pod = mutated_pod(plan, given, role, containers=True)[0] if role.path else stored
        pods[role.name] = _first_pod(pod)
    return pods


def _pods_as_they_are(kind: Kind, stored: Json, cache: Cache) -> dict[str, Json]:
    try:
        require_shape(kind, stored)
        return {role.name: _first_pod(role.pod) for role in read(kind, stored, cache).roles}
    except Invalid:
        return {}


def _first_pod(template: Json) -> Json:
    if keys.EDIT in labels_of(template) and not dig(template, "metadata", "annotations", COMPLETION_INDEX):
        template = with_ranks(put(template, ("metadata", "annotations", COMPLETION_INDEX), "0"))
    return {"metadata": template.get("metadata") or {}, "spec": template["spec"]}


def _finding(finding: Finding) -> Json:
    return {"code": finding.code, "field": finding.field, "message": finding.message}
