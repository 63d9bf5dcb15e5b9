"""Kueue's labels, where they are missing, forbidden, or written in a way that does not do what the user expects."""

from collections.abc import Iterator

from webhook.checks.queue import check_allowed
from webhook.gangs.submission import Queue
from webhook.kueue import CLASS_LABEL, POD_GROUP_LABEL, POD_GROUP_SIZE, QUEUE_FIELD, QUEUE_LABEL
from webhook.kueue.managed import find_admission, is_managed
from webhook.model import codes, keys, kinds
from webhook.model.cache import ABSENT, Missing, names
from webhook.model.finding import Finding, error, listed, quoted, warning
from webhook.model.tree import Json, Path, annotations_of, field_name, labels_of
from webhook.plan.plan import Plan
from webhook.policy.accelerators import CLAIMS, accelerators_of, takes_more_than
from webhook.policy.owners import controller_refs, read_controller
from webhook.policy.resolve import choose_scheduler


def check_local_queue(plan: Plan) -> Iterator[Finding]:
    """With no gang scheduler, Kueue's are the only queues. So `allowed-queues` names LocalQueues."""
    workload, namespace, cache = plan.workload, plan.namespace, plan.cache
    if plan.scheduler or not cache.serves(kinds.LOCAL_QUEUE) or choose_scheduler(namespace, cache, plan.settings, []):
        return
    admission, allowed = find_admission(workload, cache, plan.settings), namespace.allowed_queues
    is_through_owner = admission.obj is not workload.obj
    if is_managed(workload, cache, plan.settings) and (not is_through_owner or _is_counted_with_owner(plan)):
        yield from check_allowed(Queue(admission.local_queue, QUEUE_FIELD), namespace)
        return
    if workload.elsewhere or (workload.controlled and (allowed is None or _is_counted_with_owner(plan))):
        return  # An operator's pod has no label, because Kueue admits its workload.
    queues = sorted(names(cache, kinds.LOCAL_QUEUE, workload.namespace) if allowed is None else allowed)
    asked = (name for role in workload.roles for name in accelerators_of(role.pod, plan.settings))
    if (allowed is None and not queues) or not (resource := next(asked, None)):
        return
    problem = f"the job asks for {'resource claims' if resource == CLAIMS else resource} but is in no LocalQueue"
    fix = f"Set the label {QUEUE_LABEL} to {listed(queues)}." if queues else "Ask your platform team for a queue."
    if admission.local_queue and is_through_owner:
        fix = "Remove metadata.ownerReferences, because Kueue counts only what that owner asks for."
    elif labels_of(workload.obj).get(QUEUE_LABEL):
        fix = "Kueue ignores this job in spite of its label. Run it as a kind that Kueue manages, such as a Job."
    elif allowed is None:
        fix += ' A LocalQueue named "default" would take such jobs with no label.'
    if allowed is None:
        yield warning(codes.OUTSIDE_KUEUE, QUEUE_FIELD, f"{problem}, so it ignores Kueue's quota.", fix)
    else:
        problem += ", which this namespace demands."
        yield error(codes.OUTSIDE_THE_QUEUES, QUEUE_FIELD, problem, fix, *controller_refs(workload))


def _is_counted_with_owner(plan: Plan) -> bool:
    """Other webhooks can add devices to a pod, so for a pod it is enough that its owner asks for some."""
    owner = read_controller(plan.workload, plan.cache, plan.settings)
    if isinstance(owner, Missing):
        return owner is not ABSENT
    if plan.workload.controlled:
        return any(accelerators_of(role.pod, plan.settings) for role in owner.roles)
    return not takes_more_than(plan.workload, owner, plan.settings)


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
