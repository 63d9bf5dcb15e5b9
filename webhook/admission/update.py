"""An UPDATE decides nothing. It runs the table of checks under the record, and reports only what is new."""

import functools
from collections.abc import Iterator

from msgspec.structs import replace

from webhook import workloads
from webhook.admission.cases import classify_stored
from webhook.admission.decision import Decision
from webhook.admission.preview import review_create
from webhook.kueue.managed import is_managed
from webhook.model import codes, keys
from webhook.model.cache import Cache
from webhook.model.codes import Topic, topic_of
from webhook.model.duration import parse_duration
from webhook.model.finding import Finding, Invalid, error, has_errors, limit_findings, new_errors, quoted, warning
from webhook.model.kinds import Kind
from webhook.model.quantity import Resources, total
from webhook.model.record import Record, record_of
from webhook.model.settings import Settings
from webhook.model.tree import Json, Path, dig, field_name, put
from webhook.plan.plan import Plan
from webhook.plan.pod_edits import CONTAINERS
from webhook.plan.size import summarize_size
from webhook.policy.ignored_warnings import drop_ignored
from webhook.policy.namespace import DISABLED, ENFORCE, Namespace, read_namespace_of
from webhook.policy.time_limit import TIME_LIMIT_FIELD, can_have_time_limit, read_time_limit
from webhook.schedulers import GROUPS
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import Workload

_READ_AT_CREATE: tuple[Path, ...] = (
    *(("metadata", "labels", key) for key in (keys.QUEUE, keys.GANG, keys.PARALLEL_CONTAINERS, keys.GROUP)),
    ("metadata", "annotations", keys.QUEUE_NAME),
    *(path for groups in GROUPS.values() for path in groups.option_fields),
)
_REFUSED = Topic.ALLOWED | Topic.EXISTS


def review_update(kind: Kind, new: Json, old: Json, cache: Cache, settings: Settings) -> Decision:
    if INTEGRATIONS[kind].template:
        return review_create(kind, new, cache, settings)
    namespace, record = read_namespace_of(new, cache, settings), record_of(old)
    findings = [*_check_immutable(kind, new, old), *_check_too_late(new, old, record)] if record else []
    after, new_faults = _read_what_is_valid(kind, new, cache)
    before, old_faults = _read_what_is_valid(kind, old, cache)
    findings += new_errors(new_faults, lambda: old_faults)  # A field that cannot be read could hide any change.
    if before and after and before.managed_by and not after.managed_by and namespace.has_rules:
        findings.append(_forbid_taking_back(before))
    if after:
        findings += _check_change(after, before, record, namespace, cache, settings)
    if after and before:
        findings += _check_time_limit_applies(after, before, record, cache, settings)
    if after and before and record and not can_have_time_limit(after, cache):
        findings += _forbid_becoming_a_service(before, record, cache, settings)
    findings = drop_ignored(findings, new, namespace.ignored_warnings)
    based_on = (namespace.ref,) if has_errors(findings) or not namespace.known else ()
    if has_errors(findings) and namespace.mode != DISABLED and not namespace.is_exempt:
        return Decision(namespace.mode, new, limit_findings(findings), based_on)
    # The warnings are still true of a workload whose namespace has opted out since.
    return Decision(
        ENFORCE, new, limit_findings(finding for finding in findings if finding.severity == "warning"), based_on
    )


def _check_change(
    after: Workload,
    before: Workload | None,
    record: Record | None,
    namespace: Namespace,
    cache: Cache,
    settings: Settings,
) -> Iterator[Finding]:
    @functools.cache
    def check(*, is_new: bool) -> tuple[Plan | None, list[Finding]]:
        if not (workload := after if is_new else before):
            return None, []
        try:
            case = classify_stored(workload, record, namespace, cache, settings)
            plan = case.plan(case.resolve())
            return plan, case.check(plan, ~Topic.ADVICE)
        except Invalid as invalid:
            return None, list(invalid.findings)

    plan, findings = check(is_new=True)
    if not (errors := new_errors(findings, lambda: check(is_new=False)[1])):
        return
    old_plan, old_findings = check(is_new=False)
    # A workload that was too large already may shrink, even if it is then still too large.
    excused = {finding.code for finding in old_findings if _is_about_size(finding)}
    has_shrunk = excused and plan and old_plan and _has_shrunk(plan, old_plan)
    yield from (_soften(finding) for finding in errors if not (has_shrunk and finding.code in excused))


def _is_about_size(finding: Finding) -> bool:
    return topic_of(finding.code) is Topic.SIZE or finding.code == codes.ABOVE_SIZE_LIMIT


def _has_shrunk(new: Plan, old: Plan) -> bool:
    size, old_size = _measure(new), _measure(old)
    has_grown = any(amount > old_size.get(name, 0) for name, amount in size.items())
    return size != old_size and not has_grown and new.limits == old.limits


def _measure(plan: Plan) -> Resources:
    """Add up all of a workload's pods and those that must start together, beside what the size limits measure."""
    members = {member.role.name: member for demand in plan.demands for member in demand.members}
    all_pods = [(member.role.pods, {**member.requests, "pods": 1}) for member in members.values()]
    size = total([*all_pods, *((1, {**demand.requests, "pods": demand.pods}) for demand in plan.demands)])
    return size | {f"most {name}": amount for name, amount in summarize_size(plan, plan.limits).items()}


def _soften(finding: Finding) -> Finding:
    """Refuse what is forbidden, missing or unreadable. Refusing anything else could stop an operator, or Kueue."""
    topic = topic_of(finding.code)
    if topic in _REFUSED or finding.code in (codes.INVALID_FIELD, codes.TOO_LARGE):
        return finding
    if topic is Topic.SIZE:
        fix = "The job cannot run whole at this size. Scale it down again, or have the limit raised."
        return warning(codes.SCALED_TOO_FAR, finding.field, finding.problem, fix, *finding.based_on)
    return replace(finding, severity="warning")


def _read_what_is_valid(kind: Kind, obj: Json, cache: Cache) -> tuple[Workload | None, tuple[Finding, ...]]:
    """Read an object without the fields of its spec that are invalid, so that those cannot stop the other checks."""
    try:
        workloads.require_shape(kind, obj)
        return workloads.read(kind, obj, cache), ()
    except Invalid as invalid:
        faults = invalid.findings
    if not (removable := INTEGRATIONS[kind].shape.faults(obj)):
        return None, faults
    for path, *_ in removable:
        obj = put(obj, path[:2], None)
    try:
        workloads.require_shape(kind, obj)
        return workloads.read(kind, obj, cache), faults
    except Invalid:
        return None, faults


def _check_immutable(kind: Kind, new: Json, old: Json) -> Iterator[Finding]:
    for path, default in INTEGRATIONS[kind].immutable.items():
        if (dig(new, *path) or default) != (dig(old, *path) or default):
            problem = "this decides which pods start together, so it cannot be changed."
            yield error(codes.IMMUTABLE_FIELD, field_name(path), problem, "Delete the object, and create it again.")


def _forbid_taking_back(workload: Workload) -> Finding:
    """Some CRDs let `managedBy` be removed. The workload would then run here, although it was never given a queue."""
    problem = f"this was accepted for {quoted(workload.managed_by)} to run, so its managedBy cannot be changed."
    return error(codes.IMMUTABLE_FIELD, "spec", problem, "Delete the object, and create it again.")


def _forbid_becoming_a_service(before: Workload, record: Record, cache: Cache, settings: Settings) -> Iterator[Finding]:
    """A `clusterSelector`, or a RayService as the owner, would take the limit from a cluster that runs on."""
    if read_time_limit(before, record.policy, cache, settings):
        problem = "this change would make the job count as a service, and so remove its time limit."
        yield error(codes.IMMUTABLE_FIELD, "", problem, "Delete the object, and create it again.")


def _check_time_limit_applies(
    after: Workload, before: Workload, record: Record | None, cache: Cache, settings: Settings
) -> Iterator[Finding]:
    text = after.labels.get(keys.TIME_LIMIT)
    if text == before.labels.get(keys.TIME_LIMIT) or not (seconds := parse_duration(text)):
        return
    if not can_have_time_limit(after, cache):
        return
    if not record or read_time_limit(after, record.policy, cache, settings) != seconds:
        if not record:
            reason, fix = "Gangkeeper keeps no clock for this job", "Create it again with this label."
        elif is_managed(after, cache, settings):
            reason = "Kueue keeps this job's time, and allows no change while the job runs"
            fix = "Remove the label, and set it again while the job is suspended."
        else:
            reason, fix = "Kubernetes does not let a Pod's deadline be raised", "Create the Pod again."
        yield warning(codes.DECIDED_AT_CREATION, TIME_LIMIT_FIELD, f"the change has no effect, because {reason}.", fix)


def _check_too_late(new: Json, old: Json, record: Record) -> Iterator[Finding]:
    for path in _READ_AT_CREATE:
        if dig(new, *path) != dig(old, *path):
            problem = "this is read only when the object is created, so the change has no effect."
            yield warning(codes.DECIDED_AT_CREATION, field_name(path), problem, "Create the object again.")
    for split in (role.split for role in record.roles.values() if role.split):
        image, twins = (dig(new, *CONTAINERS, name, "image") for name in split)  # Only a Pod's image can change.
        if twins and image != twins and image != dig(old, *CONTAINERS, split.container, "image"):
            field, problem = (
                f"spec.containers[{split.container}].image",
                f"its twin {quoted(split.twin)} still runs {quoted(twins)}.",
            )
            yield warning(codes.TPU_TWIN_DIFFERS, field, problem, "Set that container's image too.")
