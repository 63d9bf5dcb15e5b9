"""One result for each workload: the verdict, and everything that would follow from it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson
from msgspec import Struct
from msgspec.structs import replace

from webhook import kueue
from webhook.admission.decision import Decision
from webhook.admission.preview import review_create
from webhook.edits.apply import EditedRole, edit_roles, may_edit_containers
from webhook.gangs.gang import Gang
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.kueue.default_queue import with_default_local_queue
from webhook.model import keys
from webhook.model.cache import Cache, look_up
from webhook.model.finding import Finding, Invalid
from webhook.model.kinds import Kind, kind_of
from webhook.model.quantity import Resources, render_all, total
from webhook.model.record import Record, is_admitted
from webhook.model.settings import Settings
from webhook.model.shape import METADATA
from webhook.model.tree import Json, dig, labels_of, patch_between, put
from webhook.offline.files import Manifest
from webhook.plan.plan import Plan
from webhook.podgroups.wanted import StoredWorkload, WantedGang, wanted_gangs
from webhook.policy.independence import explain_no_gang
from webhook.policy.namespace import DISABLED
from webhook.tpu.ranks import with_ranks
from webhook.workloads import INTEGRATIONS, read, require_shape
from webhook.workloads.kinds.job import COMPLETION_INDEX, skips_the_webhook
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
    queue: str  # The scheduler's queue or, if it has none, Kueue's LocalQueue.
    pod_groups: list[Json]
    pods: dict[str, Json]
    independent: Mapping[str, str] = {}  # For each role that `gang: auto` does not gang, this says why.
    time_limit: int = 0
    pod_counts: Mapping[str, int] = {}  # These two describe a workload that gets no gang.
    requests: Resources = {}

    def as_json(self) -> Json:
        """Return the public JSON format."""
        return {
            "file": self.file,
            "kind": self.kind.name,
            "namespace": self.namespace,
            "name": self.name,
            "allowed": not self.errors,
            "errors": [_finding(finding) for finding in self.errors],
            "warnings": [_finding(finding) for finding in self.warnings],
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
            "timeLimitSeconds": self.time_limit or None,
            "independentRoles": self.independent,
            "podGroups": self.pod_groups,
            "pods": self.pods,
        }


class _Verdict(NamedTuple):
    manifest: Manifest
    kind: Kind
    submitted: Json  # The object as it would reach the webhook.
    decision: Decision


def results_for(
    manifests: Iterable[Manifest], namespace: str, cache: Cache, settings: Settings, mode: str | None
) -> list[Result]:
    """`namespace` is for the workloads that name none."""
    verdicts = []
    for manifest in manifests:
        if (kind := kind_of(manifest.obj)) and kind in INTEGRATIONS:
            submitted = with_default_local_queue(kind, in_namespace(manifest.obj, namespace), cache, settings)
            seed = f"{manifest.line}:{manifest.obj.get('metadata')}"
            its_mode = DISABLED if _is_a_jobs_pod(kind, submitted, cache) else mode
            decision = review_create(kind, submitted, cache, settings, seed, its_mode)
            verdicts.append(_Verdict(manifest, kind, submitted, decision))
    peers: dict[tuple[str, str], list[Json]] = {}  # The webhook sees a group's Pods one at a time, and `check` all.
    for plan in (verdict.decision.pod_plan for verdict in verdicts):
        if plan and plan.given.group:
            peers.setdefault((plan.given.namespace, plan.identity), []).append(_as_created(plan.given.obj))
    return [_result(verdict, peers, namespace, cache) for verdict in verdicts]


def _is_a_jobs_pod(kind: Kind, obj: Json, cache: Cache) -> bool:
    """The API server never sends those to the webhook."""
    owner = None if METADATA.faults(obj.get("metadata")) else owner_of(obj)
    is_stored = owner and dig(look_up(cache, owner.ref), "metadata", "uid") == owner.uid
    return bool(owner and is_stored and skips_the_webhook(kind, owner))


def _wanted_gangs(plan: Plan, roles: Sequence[EditedRole], peers: Sequence[Json]) -> list[WantedGang]:
    """Ask for the groups as the controller will, once the object or the child that it stands for has been stored."""
    workload = replace(
        plan.given, obj=_as_created(plan.given.obj), roles=tuple(replace(role.role, pod=role.pod) for role in roles)
    )
    record = Record(plan.identity, plan.policy, {role.role.name: role.record for role in roles})
    return wanted_gangs(StoredWorkload(workload, record, peers), plan.cache, plan.settings)


def _as_created(obj: Json) -> Json:
    return put(put(obj, ("status",), None), ("metadata", "deletionTimestamp"), None)


def _result(verdict: _Verdict, peers: Mapping[tuple[str, str], list[Json]], namespace: str, cache: Cache) -> Result:
    manifest, kind, submitted, decision = verdict
    stored, plan = decision.to_store(submitted), decision.pod_plan
    namespace = str(dig(submitted, *NAMESPACE) or namespace)
    roles = list(edit_roles(plan, containers=False)) if plan else []
    wanted = _wanted_gangs(plan, roles, peers.get((namespace, plan.identity), ())) if plan else []
    gangs = tuple(gang.gang for gang in wanted)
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
        queue=_name_queue(plan, has_gangs=bool(gangs)) if plan else "",
        pod_groups=[gang.group.manifest for gang in wanted if gang.group],
        pods=_planned_pods(plan, roles, stored) if plan else _pods_as_they_are(kind, stored, cache),
        independent=explain_no_gang(plan.policy, plan.workload) if plan and gangs else {},
        time_limit=decision.plan.policy.time_limit if decision.plan else 0,
        pod_counts={role.name: role.pods for role in plan.workload.roles} if plan and not gangs else {},
        requests=_add_requests(plan) if plan and not gangs else {},
    )


def _name_queue(plan: Plan, *, has_gangs: bool) -> str:
    return plan.queue.name if has_gangs and plan.scheduler and plan.scheduler.queues else plan.policy.local_queue


def _add_requests(plan: Plan) -> Resources:
    defaults = defaults_in(plan.cache, plan.workload.namespace)
    return total((role.pods, pod_requests(role.full_pod, defaults, plan.cache)) for role in plan.workload.roles)


def _as_stored(given: Json, submitted: Json, stored: Json) -> Json:
    """Take out what kubectl and Kueue had added."""
    if stored == submitted:
        return given
    if is_admitted(submitted):  # Its edits were undone and made again. As a patch they leave each field in its place.
        import jsonpatch

        unshared = orjson.loads(orjson.dumps(submitted))  # YAML aliases share their maps, and a patch edits in place.
        stored = jsonpatch.apply_patch(unshared, patch_between(submitted, stored), in_place=True)
    for path in (NAMESPACE, _KUEUE_LABEL):
        stored = put(stored, path, dig(given, *path))
    return stored


def in_namespace(obj: Json, namespace: str) -> Json:
    lacks_one = isinstance(obj.get("metadata"), dict) and obj["metadata"].get("namespace") in (None, "")
    return put(obj, NAMESPACE, namespace) if lacks_one else obj


def _planned_pods(plan: Plan, roles: Iterable[EditedRole], stored: Json) -> dict[str, Json]:
    roles = edit_roles(plan, containers=True) if may_edit_containers(plan) else roles
    return {role.name: _first_pod(pod if role.path else stored) for role, pod, _ in roles}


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
    return {"code": finding.code, "field": finding.field, "message": finding.message, "fix": finding.fix}
