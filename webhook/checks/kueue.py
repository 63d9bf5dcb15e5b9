"""Kueue's labels, where they are missing, forbidden, or written in a way that does not do what the user expects."""

from collections.abc import Iterator

from webhook.checks.queue import check_allowed
from webhook.gangs.submission import Queue
from webhook.kueue import CLASS_LABEL, POD_GROUP_LABEL, POD_GROUP_SIZE, QUEUE_FIELD, QUEUE_LABEL
from webhook.kueue.managed import find_admission, is_managed
from webhook.model import codes, keys, kinds
from webhook.model.cache import names
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.tree import Json, Path, annotations_of, field_name
from webhook.plan.plan import Plan
from webhook.policy.accelerators import CLAIMS, accelerators_of
from webhook.policy.resolve import choose_scheduler
from webhook.workloads import INTEGRATIONS
from webhook.workloads.workload import owner_of


def check_local_queue(plan: Plan) -> Iterator[Finding]:
    """With no gang scheduler, Kueue's are the only queues. So `allowed-queues` names LocalQueues."""
    workload, namespace, cache = plan.workload, plan.namespace, plan.cache
    if plan.scheduler or not cache.serves(kinds.LOCAL_QUEUE) or choose_scheduler(namespace, cache, plan.settings, []):
        return
    if is_managed(workload, cache, plan.settings):
        name = find_admission(workload, cache, plan.settings).local_queue
        yield from check_allowed(Queue(name, QUEUE_FIELD), namespace)
        return
    allowed, owner = namespace.allowed_queues, owner_of(workload.obj) if workload.controlled else None
    if workload.elsewhere or (owner and owner.ref.kind in INTEGRATIONS) or (workload.controlled and allowed is None):
        return  # An operator's pod has no label, because Kueue admits its workload.
    queues = sorted(names(cache, kinds.LOCAL_QUEUE, workload.namespace) if allowed is None else allowed)
    asked = (name for role in workload.roles for name in accelerators_of(role.pod, plan.settings))
    if (allowed is None and not queues) or not (resource := next(asked, None)):
        return
    problem = f"the job asks for {'resource claims' if resource == CLAIMS else resource} but is in no LocalQueue"
    fix = f"Set the label {QUEUE_LABEL} to {listed(queues)}." if queues else "Ask your platform team for a queue."
    if allowed is None:
        fix += ' A LocalQueue named "default" would take such jobs with no label.'
        yield warning(codes.OUTSIDE_KUEUE, QUEUE_FIELD, f"{problem}, so it ignores Kueue's quota.", fix)
    else:
        yield error(codes.OUTSIDE_THE_QUEUES, QUEUE_FIELD, f"{problem}, which this namespace demands.", fix)


def check_annotations(plan: Plan) -> Iterator[Finding]:
    workload = plan.workload
    holders: list[tuple[Json, str, Path]] = [(workload.obj, "", ())]
    for role in workload.roles:
        holders += [(role.pod, role.origin, role.path)] if role.path else []
        holders += [(role.job, role.origin, role.job_path)] if role.job and role.job_path else []
    for holder, origin, path in holders:
        annotations = annotations_of(holder)
        for key in (QUEUE_LABEL, CLASS_LABEL) if annotations else ():
            if annotations.get(key) and annotations[key] != workload.labels.get(key):
                field = origin + field_name((*path, "metadata", "annotations", key))
                fix = "Move it to the workload's metadata.labels."
                yield warning(
                    codes.MISPLACED_KEY, field, "Kueue reads this as a label, and ignores the annotation.", fix
                )


def check_pod_group(plan: Plan) -> Iterator[Finding]:
    """Kueue reserves quota for a group of Pods at once, but the scheduler still places them one by one."""
    workload = plan.workload
    name = workload.labels.get(POD_GROUP_LABEL) or workload.annotations.get(POD_GROUP_LABEL)
    if not name or workload.group or not plan.groups or not plan.policy.gang:
        return
    size = workload.annotations.get(POD_GROUP_SIZE)
    if size and size != "1" and not any(role.path for role in workload.roles):
        yield warning(
            codes.KUEUE_GROUP_IS_NO_GANG,
            f"metadata.labels[{POD_GROUP_LABEL}]",
            f"Kueue admits the Pods of group {quoted(name)} together, but they are not a gang, so some may start "
            "without the rest.",
            f"Add the label {keys.GROUP}: {quoted(name)} and the annotation {keys.MIN_MEMBER}: {quoted(size)}.",
        )


def check_shared_claims(plan: Plan) -> Iterator[Finding]:
    """Only a warning, because Kueue looks at claims only while its feature gate for them is on."""
    for role in plan.workload.roles if plan.policy.local_queue else ():
        for index, claim in enumerate(role.pod["spec"].get("resourceClaims") or ()):
            if name := claim.get("resourceClaimName"):
                yield warning(
                    codes.KUEUE_SHARED_CLAIM,
                    role.field("spec", "resourceClaims", index, "resourceClaimName"),
                    f"Kueue cannot count the devices of the shared claim {quoted(name)}. If it is set up to count "
                    "devices, it will leave the job suspended.",
                    "Use resourceClaimTemplateName, which gives each pod a claim of its own.",
                )
