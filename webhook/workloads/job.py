"""The batch Job, alone or as a JobSet's template."""

from collections.abc import Sequence
from typing import NamedTuple

from webhook.model import kinds
from webhook.model.cache import Cache
from webhook.model.finding import Finding, error
from webhook.model.shape import METADATA, Shape, count, fields, list_of, text
from webhook.model.tree import Json, Path, condition, field_name, labels_of
from webhook.workloads.min_member import min_member
from webhook.workloads.template import POD_TEMPLATE
from webhook.workloads.workload import MAIN, Editable, PodsLeft, Role, Workload, is_managed_elsewhere

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
MOST_FAILURE_RULES = 20
_CONTROLLER = "kubernetes.io/job-controller"

SPEC = fields(
    "template",
    template=POD_TEMPLATE,
    parallelism=count,
    completions=count,
    podFailurePolicy=fields(rules=list_of(fields(onExitCodes=fields(containerName=text)))),
)
SHAPE: Shape = fields("metadata", "spec", metadata=METADATA, spec=SPEC)


class Counts(NamedTuple):
    parallelism: int
    minimum: int
    problems: list[Finding]


def read(obj: Json, cache: Cache) -> Workload:
    spec = obj["spec"]
    indexed = spec.get("completionMode") == "Indexed"
    parallelism, minimum, problems = counts(obj, (), indexed)
    role = Role(MAIN, spec["template"], ("spec", "template"), "spec.parallelism", 1, parallelism, minimum, job=obj)
    return Workload(
        kinds.JOB,
        obj,
        labels=labels_of(obj) or labels_of(spec["template"]),  # The API server's default for a Job with none.
        roles=(role,),
        editable=Editable.CONTAINERS,
        gangs_by_default=indexed,  # Any other Job is a work queue, whose pods do not need each other.
        elsewhere=is_managed_elsewhere(spec, _CONTROLLER),
        problems=tuple(problems),
    )


def counts(job: Json, at: Path, indexed: bool, origin: str = "") -> Counts:
    """How many pods a Job runs at once, and how many of those suffice."""
    parallelism, completions = job["spec"].get("parallelism"), job["spec"].get("completions")
    at_once = 1 if parallelism is None else parallelism
    at_once = at_once if completions is None else min(at_once, completions)
    minimum, problems = min_member(job, at, at_once, origin)
    if indexed and parallelism is not None and completions is None:
        message = f"an Indexed Job cannot be made with parallelism and no completions. Set completions: {parallelism}."
        problems.append(error("CompletionsMissing", origin + field_name((*at, "spec", "completions")), message))
    return Counts(at_once, min(minimum or at_once, at_once), problems)


def pods_left(workload: Workload, parts: Sequence[Json]) -> PodsLeft:
    job, (role,) = workload.obj, workload.roles
    if job["spec"].get("suspend"):
        return {}
    return {MAIN: {winding_down(job) if has_ended(job) else left_in(job, role): 1}}


def left_in(job: Json, role: Role) -> int:
    """The pods that a Job can still have at once.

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
    """One while any pod still runs: without a group, its resources would stop counting against the queue."""
    status = job.get("status") or {}
    return 1 if status.get("active") or status.get("terminating") else 0


def has_succeeded(job: Json) -> bool:
    return any(condition(job, name).get("status") == "True" for name in ("Complete", "SuccessCriteriaMet"))


def has_ended(job: Json) -> bool:
    failed = any(condition(job, name).get("status") == "True" for name in ("Failed", "FailureTarget"))
    return failed or has_succeeded(job)


def _indexes_in(intervals: str) -> int:
    """How many indexes `1,3-5` names."""
    bounds = (interval.split("-") for interval in intervals.split(",") if interval)
    return sum(int(pair[-1]) - int(pair[0]) + 1 for pair in bounds)
