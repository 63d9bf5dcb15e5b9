"""The time and size limits that a platform team has set for each job."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from msgspec.structs import replace

from webhook import kueue
from webhook.checks.quotas import may_use_local_queue
from webhook.gangs.other_queues import OtherQueues, most_tried
from webhook.gangs.submission import Queue
from webhook.kueue.managed import is_managed
from webhook.kueue.mirror import has_mirror_label
from webhook.model import codes, keys, kinds
from webhook.model.cache import Missing, look_up, names
from webhook.model.duration import advise_duration, parse_duration, render_duration
from webhook.model.finding import Finding, counted, error, has_errors, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import render
from webhook.plan.plan import Plan
from webhook.plan.size import Measure, measure_size, summarize_size
from webhook.podgroups.queue import with_mirror
from webhook.policy.limits import Limits
from webhook.policy.owners import controller_refs, read_controller
from webhook.policy.queue_limits import find_limits
from webhook.policy.resolve import own_label
from webhook.policy.time_limit import KUEUE_TIME_LIMIT, TIME_LIMIT_FIELD, OwnLimit, can_have_time_limit, find_own_limits
from webhook.workloads.workload import UNBOUNDED, controller_of

_NO_OTHERS = OtherQueues("queue", tuple)


def check_time_limit(plan: Plan) -> Iterator[Finding]:
    workload, text = plan.given, own_label(plan.given, keys.TIME_LIMIT)
    if text is not None and not can_have_time_limit(workload, plan.cache):
        problem = "this has no effect, because a service has no time limit."
        yield warning(codes.MISPLACED_KEY, TIME_LIMIT_FIELD, problem, "Remove it.")
    elif text is not None and not parse_duration(text):
        problem = f"{quoted(text)} is not a duration."
        yield error(codes.INVALID_TIME_LIMIT, TIME_LIMIT_FIELD, problem, advise_duration(text))
    elif plan.policy.time_limit and workload.stop_obstacle:
        yield workload.stop_obstacle


def check_maxima(plan: Plan) -> Iterator[Finding]:
    if not plan.limits:
        return
    others = OtherQueues("LocalQueue" if _is_kueues(plan) else "queue", partial(_find_other_queues, plan))
    too_long = _check_time(plan, others) if plan.passed_size is None else ()  # A child runs on its owner's clock.
    unsure = plan.own_groups
    if plan.workload.controlled:
        plan, unsure = _with_size_of_controller(plan), (*unsure, *controller_refs(plan.workload))
    for finding in chain(_check_size(plan, others), too_long):
        yield replace(finding, based_on=(*finding.based_on, *unsure))


def check_own_group(plan: Plan) -> Iterator[Finding]:
    """Any pods can join a PodGroup later, and their workloads were not held to the limits of the group's queue."""
    if plan.workload.roles or controller_of(plan.workload.obj):
        return
    for limits in plan.limits:
        if limits.has_maximum and limits is not plan.namespace.limits:
            problem = f"{limits.whose} has limits for each job, which cannot be applied to a PodGroup of your own."
            fix = f"Remove the PodGroup and the pods' reference to it, and set the label {keys.QUEUE} on the workload."
            yield error(codes.OWN_SCHEDULING_NOT_ALLOWED, plan.queue.field, problem, fix, limits.holder)


def check_values(plan: Plan) -> Iterator[Finding]:
    return chain.from_iterable(limits.findings for limits in plan.limits)


def _with_size_of_controller(plan: Plan) -> Plan:
    """A workload that was admitted still gets its pods after a limit has been lowered."""
    owner = read_controller(plan.workload, plan.cache, plan.settings)
    if isinstance(owner, Missing):
        return plan
    return replace(plan, passed_size=summarize_size(replace(plan, workload=owner), plan.limits))


def _check_size(plan: Plan, others: OtherQueues) -> Iterator[Finding]:
    for measure in measure_size(plan, plan.limits):
        if plan.passed_size is not None and measure.value <= plan.passed_size.get(measure.name, measure.value):
            continue
        exceeded = [(most, limits) for limits in plan.limits if (most := measure.limit_in(limits)) is not None]
        exceeded = [(most, limits) for most, limits in exceeded if measure.value > most]
        for most, limits in exceeded:
            can_move = exceeded[-1][1] is not plan.namespace.limits
            describe = _describe_ratio if measure.accelerators else _describe_total
            yield describe(measure, most, limits, others if can_move else _NO_OTHERS)


def _describe_total(measure: Measure, most: int, limits: Limits, others: OtherQueues) -> Finding:
    resource, role = measure.resource, measure.role
    asks, remedy = f"the job can run {render(resource, measure.amount)} {resource} at once", "Ask for less"
    if (role.most or 0) >= UNBOUNDED:
        asks, remedy = f"with no maxReplicas the job can grow to any amount of {resource}", "Set maxReplicas"
    elif role.most_pods > role.pods:
        asks, remedy = f"at its maxReplicas {asks}", "Lower maxReplicas"
    problem = f"{asks}, but {limits.whose} allows one job {render(resource, most)}."
    return error(
        codes.ABOVE_SIZE_LIMIT, measure.field or role.size_field, problem, others.or_else(remedy), limits.holder
    )


def _describe_ratio(measure: Measure, most: int, limits: Limits, others: OtherQueues) -> Finding:
    resource, devices = measure.resource, counted(measure.accelerators, "accelerator")
    asks = f"a pod requests {render(resource, measure.amount)} {resource} with {devices}"
    problem = f"{asks}, but {limits.whose} allows {render(resource, most)} for each accelerator."
    fix = others.or_else(f"Request at most {render(resource, most * measure.accelerators)} {resource}")
    return error(codes.ABOVE_SIZE_LIMIT, measure.role.field("spec"), problem, fix, limits.holder)


def _check_time(plan: Plan, others: OtherQueues) -> Iterator[Finding]:
    maxima = [(limits.max_time, limits) for limits in plan.limits if limits.max_time]
    if not maxima or not can_have_time_limit(plan.given, plan.cache):
        return
    most, limits = min(maxima, key=lambda pair: pair[0])
    allows = f"{limits.whose} allows at most {render_duration(most)}"
    others = _NO_OTHERS if limits is plan.namespace.limits else others
    own = find_own_limits(plan.given, plan.cache, plan.settings)
    if not (own and plan.policy.time_limit):  # Under Kueue, a job can have our label and yet no limit.
        own = [*own, OwnLimit(plan.policy.time_limit, TIME_LIMIT_FIELD)]
    for seconds, field in own:
        key, value = (keys.TIME_LIMIT, render_duration(most)) if field == TIME_LIMIT_FIELD else (KUEUE_TIME_LIMIT, most)
        fix = others.or_else(f"Set {key} to {value} or less")
        if seconds > most:
            problem = f"the job asks to run for {render_duration(seconds)}, but {allows}."
            yield error(codes.ABOVE_TIME_LIMIT, field, problem, fix, limits.holder)
        elif not seconds:  # It was admitted to another queue, with no limit.
            yield error(codes.ABOVE_TIME_LIMIT, field, f"the job has no time limit, but {allows}.", fix, limits.holder)


def _is_kueues(plan: Plan) -> bool:
    return is_managed(plan.given, plan.cache, plan.settings)


def _find_other_queues(plan: Plan) -> Iterator[str]:
    """Yield the queues that the namespace allows, and whose limits and checks the workload would pass."""
    candidates = _in_other_local_queues(plan) if _is_kueues(plan) else _in_other_queues(plan)
    for name, moved, findings in islice(candidates, most_tried(len(plan.workload.roles))):
        scheduler, queue = moved.policy.scheduler, moved.queue.name
        limits = find_limits(moved.workload, scheduler, queue, plan.namespace, plan.cache, plan.settings)
        # Where the time limit is only a default, that queue would give its own.
        moved = replace(moved, limits=limits, policy=replace(moved.policy, time_limit=1))
        if not has_errors(chain(_check_size(moved, _NO_OTHERS), _check_time(moved, _NO_OTHERS))) and not any(findings):
            yield name


def _in_other_queues(plan: Plan) -> Iterator[tuple[str, Plan, Iterator[Finding]]]:
    scheduler = plan.scheduler
    if not (scheduler and scheduler.queues and (kind := scheduler.queues.kind)):
        return
    for name in sorted(names(plan.cache, kind)):
        is_allowed = plan.allowed_queues is None or name in plan.allowed_queues
        if is_allowed and not has_mirror_label(look_up(plan.cache, Ref(kind, name))):
            moved = replace(plan, queue=Queue(name, plan.queue.field))
            yield name, moved, scheduler.check(moved)


def _in_other_local_queues(plan: Plan) -> Iterator[tuple[str, Plan, Iterator[Finding]]]:
    cache, settings, namespace = plan.cache, plan.settings, plan.workload.namespace
    for name in sorted(names(cache, kinds.LOCAL_QUEUE, namespace)):
        ref = kueue.cluster_queue_of(namespace, name, cache)
        if ref and (cluster_queue := look_up(cache, ref)) and may_use_local_queue(plan, name, cluster_queue):
            workload = replace(plan.workload, labels={**plan.workload.labels, kueue.QUEUE_LABEL: name})
            queue = with_mirror(plan.policy, workload, cache, settings).mirror or plan.policy.queue
            yield name, replace(plan, workload=workload, queue=Queue(queue, "")), kueue.check(workload, cache, settings)
