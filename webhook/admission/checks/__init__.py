"""Every check that CREATE makes. docs/checks.md lists their codes."""

from collections.abc import Iterator

from webhook.admission.checks.groups import check_groups
from webhook.admission.checks.limit_range import check_limit_range
from webhook.admission.checks.priority import check_kueue_class, check_priority
from webhook.admission.checks.queue import check_outsider, check_queue
from webhook.admission.checks.resources import check_resources
from webhook.admission.choices import Chosen
from webhook.admission.namespace import Namespace
from webhook.admission.plan import Plan
from webhook.admission.spelling import check_spelling
from webhook.model.finding import Finding
from webhook.quotas import kueue, resource_quota
from webhook.tpu.hardware import check_slice
from webhook.tpu.split import check_generation


def check(plan: Plan, chosen: Chosen, namespace: Namespace) -> Iterator[Finding]:
    submission = plan.submission
    workload, view = submission.workload, submission.view
    # Trainer's group for one scheduler holds nothing back under another, where the gangs are ours.
    yield from (each for each in workload.problems if not (plan.groups and each.code == "TrainerGroupNeverStarts"))
    yield from chosen.findings
    yield from check_priority(plan.given, plan.choices.priority_class, namespace, view)
    yield from check_kueue_class(workload, namespace, view)
    yield from check_resources(workload, view)
    yield from kueue.check(workload, view, submission.settings)
    if workload.controlled:  # One pod of many, whose controller decides the rest.
        yield from check_outsider(plan, chosen, namespace)
    elif not workload.elsewhere:
        yield from check_queue(plan, chosen, namespace)
        yield from check_groups(plan)
        yield from check_limit_range(plan)
        yield from resource_quota.check(submission, plan.scheduler.TAKES_OVER if plan.scheduler else ())
    for role in plan.tpu_roles:
        yield from () if workload.controlled else check_slice(role)
        yield from check_generation(role) if chosen.insists_on_split else ()
    yield from plan.findings
    yield from check_spelling(workload)
