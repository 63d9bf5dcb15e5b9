"""The batch Job, alone or as a JobSet's template."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.model import codes, kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error
from webhook.model.kinds import Kind
from webhook.model.shape import CONDITIONS, anything, count, fields, flag, list_of, resource, text
from webhook.model.tree import Json, Path, dig, field_name, is_true, labels_of
from webhook.workloads.api_fields import ApiFields
from webhook.workloads.integration import SUSPEND, Integration, NameRule, Pods
from webhook.workloads.min_member import min_member
from webhook.workloads.template import POD_TEMPLATE
from webhook.workloads.workload import MAIN, Editable, Owner, PodsLeft, Role, Workload, foreign_manager

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
MOST_FAILURE_RULES = 20
_CONTROLLER = "kubernetes.io/job-controller"
_CONTROLLER_UID = "batch.kubernetes.io/controller-uid"
_JOBS_PER_SELECTOR = 100
_LONGEST_LABEL = 63

SPEC = fields(
    "template",
    template=POD_TEMPLATE,
    parallelism=count,
    completions=count,
    completionMode=text,
    suspend=flag,
    managedBy=text,
    scheduling=anything,
    podFailurePolicy=fields(rules=list_of(fields(onExitCodes=fields(containerName=text)))),
)
STATUS = fields(
    active=count, ready=count, terminating=count, succeeded=count, failedIndexes=text, conditions=CONDITIONS
)


class Counts(NamedTuple):
    parallelism: int
    minimum: int
    problems: list[Finding]


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj["spec"]
    indexed = spec.get("completionMode") == "Indexed"
    parallelism, minimum, problems = counts(obj, (), indexed)
    role = Role(
        MAIN,
        pod=spec["template"],
        path=("spec", "template"),
        size_field="spec.parallelism",
        parallelism=parallelism,
        minimum=minimum,
        slice_hosts=parallelism,
        job=obj,
    )
    return Workload(
        kinds.JOB,
        obj,
        labels=labels_of(obj) or labels_of(spec["template"]),  # The API server does the same for a Job with no labels.
        roles=(role,),
        editable=Editable.CONTAINERS,
        suspended=bool(spec.get("suspend")),
        managed_by=foreign_manager(spec, _CONTROLLER),
        resizable=True,
        problems=tuple(problems),
    )


def counts(job: Json, at: Path, indexed: bool, origin: str = "") -> Counts:
    """Return how many pods a Job runs at once, and how many of those are enough to start."""
    parallelism, completions = job["spec"].get("parallelism"), job["spec"].get("completions")
    at_once = 1 if parallelism is None else parallelism
    at_once = at_once if completions is None else min(at_once, completions)
    minimum, problems = min_member(job, at, at_once, origin)
    if indexed and parallelism is not None and completions is None:
        field = origin + field_name((*at, "spec", "completions"))
        problem = "an Indexed Job cannot be created with parallelism and no completions."
        problems.append(error(codes.COMPLETIONS_MISSING, field, problem, f"Set completions: {parallelism}."))
    return Counts(at_once, min(minimum or at_once, at_once), problems)


def skips_the_webhook(kind: Kind, owner: Owner) -> bool:
    """The chart's webhook configurations leave out the pods that the Job controller makes."""
    return kind is kinds.POD and owner.ref.kind is kinds.JOB


def pods_left(workload: Workload, parts: Sequence[Json]) -> PodsLeft:
    job, (role,) = workload.obj, workload.roles
    if workload.suspended:
        return {}
    return {MAIN: {winding_down(job) if has_ended(job) else left_in(job, role): 1}}


def left_in(job: Json, role: Role) -> int:
    """Count the pods that a Job can still run at once.

    A scheduler forgets finished pods, so a group that went on counting them would strand the last pod's retry.
    """
    status = job.get("status") or {}
    succeeded = status.get("succeeded") or 0
    completions = role.job["spec"].get("completions") if role.job else None
    if has_succeeded(job):
        left = 0
    elif completions is not None:
        left = completions - succeeded - _indexes_in(status.get("failedIndexes") or "")
    else:  # A work queue starts no more pods once one has succeeded.
        left = (status.get("active") or 0) if succeeded else role.parallelism
    return max(min(role.parallelism, left), winding_down(job))


def winding_down(job: Json) -> int:
    """Return 1 while any pod still runs, because a pod with no group would stop counting against its queue."""
    status = job.get("status") or {}
    return 1 if status.get("active") or status.get("terminating") else 0


def has_succeeded(job: Json) -> bool:
    return is_true(job, "Complete", "SuccessCriteriaMet")


def has_ended(job: Json) -> bool:
    return is_true(job, "Failed", "FailureTarget") or has_succeeded(job)


def _indexes_in(intervals: str) -> int:
    """Count the indexes in a list of intervals, such as `1,3-5`."""
    bounds = (interval.split("-") for interval in intervals.split(",") if interval)
    return sum(int(pair[-1]) - int(pair[0]) + 1 for pair in bounds)


def _name_rule(job: Json) -> NameRule:
    completions = dig(job, "spec", "completions")
    if dig(job, "spec", "completionMode") == "Indexed" and type(completions) is int and completions > 0:
        return NameRule(_LONGEST_LABEL - len(f"-{completions - 1}"), dots=False)  # With an index, it is a host name.
    if not dig(job, "spec", "manualSelector"):
        return NameRule(_LONGEST_LABEL)  # It is the value of a label on each pod.
    return NameRule()


def find_manual_selector(job: Json) -> str:
    """Return a selector for the pods of a stored Job that has a `manualSelector`, or "" for any other Job."""
    labels = labels_of(dig(job, "spec", "template"))
    is_generated = labels.get(_CONTROLLER_UID) == job["metadata"]["uid"]
    return "" if is_generated else ",".join(f"{key}={value}" for key, value in labels.items())


def _pod_selectors(jobs: Sequence[Json]) -> dict[str, str]:
    """Return a selector for the pods of each Job, by its UID. Jobs share one where they can, to save calls."""
    selectors, generated = {}, []
    for job in jobs:
        if selector := find_manual_selector(job):
            selectors[job["metadata"]["uid"]] = selector
        else:
            generated.append(job["metadata"]["uid"])
    for start in range(0, len(generated), _JOBS_PER_SELECTOR):
        uids = generated[start : start + _JOBS_PER_SELECTOR]
        selectors |= dict.fromkeys(uids, f"{_CONTROLLER_UID} in ({','.join(uids)})")
    return selectors


INTEGRATION = Integration(
    kind=kinds.JOB,
    names=("job",),
    operator="the Job controller",
    shape=resource("spec", spec=SPEC, status=STATUS),
    read=read,
    name_rule=_name_rule,
    suspend=SUSPEND,
    has_finished=has_ended,
    pods=Pods(
        can_split=True, left=pods_left, selectors=_pod_selectors, can_be_requeued=lambda job: True, can_be_failed=True
    ),
    api_fields=ApiFields("JobSpec"),
)
