"""Every check that CREATE makes. docs/checks.md lists their codes."""

from collections.abc import Iterator

from webhook.admission.checks.groups import check_groups
from webhook.admission.checks.limit_range import check_limit_range
from webhook.admission.checks.priority import check_kueue_class, check_priority
from webhook.admission.checks.queue import check_outsider, check_queue
from webhook.admission.checks.resources import check_resources
from webhook.admission.namespace import Namespace
from webhook.admission.plan import Plan
from webhook.admission.policy import ResolvedPolicy
from webhook.admission.spelling import check_spelling
from webhook.model.finding import Finding
from webhook.quotas import kueue, resource_quota
from webhook.tpu.hardware import check_slice
from webhook.tpu.split import check_generation


def check(plan: Plan, resolved: ResolvedPolicy, namespace: Namespace) -> Iterator[Finding]:
    submission = plan.submission
    workload, cache = submission.workload, submission.cache
    # Trainer's group for one scheduler holds nothing back under another, where the gangs are ours.
    yield from (each for each in workload.problems if not (plan.groups and each.code == "TrainerGroupNeverStarts"))
    yield from resolved.findings
    yield from check_priority(plan.given, plan.policy.priority_class, namespace, cache)
    yield from check_kueue_class(workload, namespace, cache)
    yield from check_resources(workload, cache)
    yield from kueue.check(workload, cache, submission.settings)
    if workload.controlled:  # One pod of many, whose controller decides the rest.
        yield from check_outsider(plan, resolved, namespace)
    elif not workload.elsewhere:
        yield from check_queue(plan, resolved, namespace)
        yield from check_groups(plan)
        yield from check_limit_range(plan)
        yield from resource_quota.check(submission, plan.scheduler.TAKES_OVER if plan.scheduler else ())
    for role in plan.tpu_roles:
        yield from () if workload.controlled else check_slice(role)
        yield from check_generation(role) if resolved.insists_on_split else ()
    yield from plan.findings
    yield from check_spelling(workload)
