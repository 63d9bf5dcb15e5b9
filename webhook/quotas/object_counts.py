"""ResourceQuotas on the objects that a workload's controllers create: Jobs, claims, Services and finished pods.

The workload itself is accepted, and its controller then cannot create them. What exists now is ignored, as it is for
every other size check.
"""

from collections import Counter
from collections.abc import Iterator

from webhook.gangs.demand import measure
from webhook.gangs.submission import Submission
from webhook.model import codes, kinds
from webhook.model.cache import list_objects
from webhook.model.finding import Finding, counted, error, quoted, warning
from webhook.model.kinds import Kind, Ref
from webhook.model.quantity import ONE, Resources, add, parse_all, render
from webhook.model.tree import Json, dig
from webhook.quotas.scopes import is_scoped
from webhook.workloads.claims import Claim, ephemeral_claims, render_size, shared_claims
from webhook.workloads.workload import Role, Workload

_JOBS = "count/jobs.batch"
_STORAGE = "requests.storage"
_CLAIMS = "persistentvolumeclaims"


def check(submission: Submission, group_kind: Kind | None) -> Iterator[Finding]:
    """`group_kind` is that of the PodGroups that Gangkeeper will create, if it creates any."""
    workload = submission.workload
    shared = _count_shared(workload, submission.policy.gang)
    groups = f"count/{group_kind.plural}.{group_kind.group}" if group_kind else None
    per_pod = {role.name: _count_storage(ephemeral_claims(role)) for role in workload.roles}
    claimed = {key for usage in per_pod.values() for key in usage}
    for quota in list_objects(submission.cache, kinds.RESOURCE_QUOTA, workload.namespace):
        for key, limit in () if is_scoped(quota) else parse_all(dig(quota, "spec", "hard")).items():
            needed = shared.get(key, 0)
            if key in claimed:
                needed += max(measure(submission.demands, key, lambda role: per_pod[role.name]), default=0)
            if needed > limit:
                yield _report_excess(quota, key, needed, limit)
            elif key == groups and not limit:
                yield _report_no_pod_group(quota, key)
            elif key == "count/pods":
                yield from _check_finished_pods(workload, quota, limit // ONE)


def _count_shared(workload: Workload, ganged: bool) -> Resources:
    """Return what must exist at one time besides the pods and their own claims, by a ResourceQuota's keys."""
    needed = {_JOBS: _count_jobs(workload, ganged) * ONE}
    for resource in workload.also_creates:  # A quota can name the oldest kinds with or without "count/".
        needed |= {resource: ONE, f"count/{resource}": ONE}
    return add(needed, _count_storage(shared_claims(workload)))


def _count_jobs(workload: Workload, ganged: bool) -> int:
    """A finished Job stays, and counts, unless it has a time to live."""
    kept = 0
    stages: Counter[object] = Counter()
    for role in workload.roles:
        if role.job:
            kept += role.replicas if _keeps_finished_pods(role) else 0
            stages[role.after] += role.replicas if ganged and role.pods else 0
    return max([kept, *stages.values()])


def _keeps_finished_pods(role: Role) -> bool:
    return dig(role.job, "spec", "ttlSecondsAfterFinished") is None


def _count_storage(claims: Iterator[Claim]) -> Resources:
    usage: Resources = {}
    for claim in claims:
        add(usage, {_CLAIMS: ONE, f"count/{_CLAIMS}": ONE, _STORAGE: claim.size})
        if claim.storage_class:
            prefix = f"{claim.storage_class}.storageclass.storage.k8s.io/"
            add(usage, {prefix + _CLAIMS: ONE, prefix + _STORAGE: claim.size})
    return usage


def _report_excess(quota: Json, key: str, amount: int, limit: int) -> Finding:
    needs, allows = (
        render_size(number) if key.endswith(_STORAGE) else render(key, number) for number in (amount, limit)
    )
    name = quoted(quota["metadata"]["name"])
    problem = f"this workload needs {needs} {key}, but ResourceQuota {name} allows {allows}."
    if key == _JOBS and limit:
        fix = "Use fewer replicas with more pods in each, or have the quota raised."
    else:
        fix = "Ask for less, or have the quota raised." if limit else "Have the quota raised."
    return error(codes.ABOVE_RESOURCE_QUOTA, "spec", problem, fix, Ref.to(kinds.RESOURCE_QUOTA, quota))


def _report_no_pod_group(quota: Json, key: str) -> Finding:
    """This is only a warning, because the PodGroup is our own, and the controller keeps trying to create it."""
    name = quoted(quota["metadata"]["name"])
    problem = f"the pods cannot start without a PodGroup, but ResourceQuota {name} allows 0 {key}."
    return warning(codes.QUOTA_ALLOWS_NO_POD_GROUP, "spec", problem, "Have the quota raised.")


def _check_finished_pods(workload: Workload, quota: Json, limit: int) -> Iterator[Finding]:
    """Unlike `pods`, `count/pods` also counts finished pods, and a Job keeps those until it is deleted."""
    for role in workload.roles:
        completions = dig(role.job, "spec", "completions") or 0
        total = completions * (role.replicas if _keeps_finished_pods(role) else min(role.replicas, 1))
        if completions > role.parallelism and total > limit >= role.pods:
            name = quoted(quota["metadata"]["name"])
            problem = f"the job runs {counted(total, 'pod')} in all, but ResourceQuota {name} allows {limit}"
            problem += " (count/pods), finished ones included."
            fix = "Use fewer completions, or delete its pods as they finish."
            yield warning(codes.OUTGROWS_QUOTA, role.size_field, problem, fix)
