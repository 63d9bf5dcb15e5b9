"""The coscheduling plugin of scheduler-plugins. Pods join a PodGroup by a label, and there are no roles or queues."""

from collections.abc import Iterator

from webhook.gangs.names import is_ours
from webhook.gangs.submission import Submission
from webhook.model import codes, doctor_codes, kinds
from webhook.model.cache import Cache, Missing, list_objects, look_up
from webhook.model.finding import Finding, error, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, parse_all, render, render_all, total
from webhook.model.settings import Setting, Settings, scheduler_name_setting
from webhook.model.shape import QUANTITIES, count, fields, integer, resource, text
from webhook.model.tree import Json, Path, dig, labels_of
from webhook.model.watch import Watch
from webhook.schedulers.scheduler import (
    SCHEDULER_NAME,
    Diagnosis,
    GroupInputs,
    Groups,
    PodEdits,
    Progress,
    Scheduler,
    Wake,
)

GROUP_NAME = "scheduling.x-k8s.io/pod-group"
_MARKER: Path = ("metadata", "labels", GROUP_NAME)
_OLD_CRD = "podgroups.scheduling.sigs.k8s.io"

_NAME = scheduler_name_setting("coscheduling", "scheduler-plugins-scheduler")
_TIMEOUT = Setting(
    ("coscheduling", "scheduleTimeoutSeconds"),
    60,
    integer,
    "How long placed pods hold their nodes while they wait for the rest of the gang.",
    {"type": "integer", "minimum": 1},
)
_WAKE_SECONDS = Setting(
    ("coscheduling", "wakeSeconds"),
    15,
    count,
    "While a gang waits, how often to touch one PodGroup so that the scheduler tries again. 0 means never.",
)
_GROUP = resource(
    spec=fields(minMember=count, minResources=QUANTITIES, scheduleTimeoutSeconds=integer),
    status=fields(phase=text, running=integer),
)


def _spec(inputs: GroupInputs) -> Json:
    return {
        "minMember": inputs.gang.min_member,
        "minResources": render_all(inputs.reserved),
        "scheduleTimeoutSeconds": inputs.settings[_TIMEOUT],  # Its default differs from one installation to another.
    }


def _may_wait(group: Json) -> bool:
    """The controller of scheduler-plugins writes the status, and stops counting once it thinks that a group ended."""
    phase, running = dig(group, "status", "phase"), dig(group, "status", "running") or 0
    return bool(phase) and (phase in ("Failed", "Finished") or running < (dig(group, "spec", "minMember") or 0))


def _named_group(pod: Json) -> str | None:
    return labels_of(pod).get(GROUP_NAME) or None


def _pasted_edits(pod: Json) -> PodEdits:
    return {_MARKER: None, SCHEDULER_NAME: None} if is_ours(_named_group(pod)) else {}


def _check(submission: Submission) -> Iterator[Finding]:
    """An ElasticQuota applies only if the scheduler runs the CapacityScheduling plugin, which cannot be seen."""
    cache = submission.cache
    quotas = list_objects(cache, kinds.ELASTIC_QUOTA, submission.workload.namespace)
    for quota in quotas:
        if (most := dig(quota, "spec", "max")) is not None:
            holder = f"ElasticQuota {quoted(quota['metadata']['name'])} allows"
            yield from _above(submission, {"cpu": 0, "memory": 0} | parse_all(most), holder)
    if quotas and not isinstance(every := cache.list(kinds.ELASTIC_QUOTA), Missing):
        guaranteed = total((1, parse_all(dig(other, "spec", "min"))) for other in every)
        yield from _above(submission, guaranteed, "the minimums of all ElasticQuotas add up to")


def _above(submission: Submission, limits: Resources, holder: str) -> Iterator[Finding]:
    for demand in submission.demands:
        for name, amount in demand.requests.items():
            if amount > (limit := limits.get(name, amount)):
                problem = f"{demand.needs(name, amount)}, but {holder} {render(name, limit)}."
                fix = "If that quota is enforced, the job will never start. Ask for less."
                yield warning(codes.ABOVE_ELASTIC_QUOTA, demand.field, problem, fix)


def _diagnose(cache: Cache, settings: Settings) -> Iterator[Finding]:
    if not cache.serves(kinds.COSCHEDULING_GROUP) and look_up(cache, Ref(kinds.CRD, _OLD_CRD)):
        problem = f"it has only {_OLD_CRD}, and Gangkeeper writes {kinds.COSCHEDULING_GROUP.resource}."
        fix = "Upgrade scheduler-plugins and its CRDs to 0.25 or later."
        yield error(doctor_codes.SCHEDULER_TOO_OLD, 'scheduler "coscheduling"', problem, fix)


SCHEDULER = Scheduler(
    name="coscheduling",
    settings=(_NAME, _TIMEOUT, _WAKE_SECONDS),
    watches=(Watch(kinds.ELASTIC_QUOTA, resource(spec=fields(min=QUANTITIES, max=QUANTITIES))),),
    evidence=lambda settings: Ref(kinds.COSCHEDULING_GROUP),
    scheduler_name=lambda settings, queue: settings[_NAME],
    named_group=_named_group,
    pod_edits=lambda submission, group, gang, roles: [{_MARKER: group} for _ in roles],
    pasted_edits=_pasted_edits,
    groups=Groups(
        watch=Watch(kinds.COSCHEDULING_GROUP, _GROUP),
        marker=_MARKER,
        spec=_spec,
        owned=("minMember", "minResources", "scheduleTimeoutSeconds"),
        wake=Wake(_WAKE_SECONDS, _may_wait),
        phases={"Pending": Progress.WAITING, "Scheduling": Progress.WAITING, "Running": Progress.STARTED},
    ),
    check=_check,
    diagnosis=Diagnosis(check=_diagnose),
)
