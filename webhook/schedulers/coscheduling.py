"""The coscheduling plugin of scheduler-plugins: pods join a PodGroup by label. It has no roles and no queues."""

from collections.abc import Iterator

from webhook.gangs.gang import Gang
from webhook.gangs.submission import Submission
from webhook.model import kinds
from webhook.model.finding import Finding, quoted, warning
from webhook.model.kinds import Ref
from webhook.model.quantity import Resources, parse_all, render, total
from webhook.model.record import Policy
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of
from webhook.schedulers.group import Groups, PodEdits
from webhook.workloads.workload import Role

GROUP_NAME = "scheduling.x-k8s.io/pod-group"


def _spec(gang: Gang, policy: Policy, settings: Settings) -> Json:
    # Left unset, the timeout is 60 s in one installation and 10 s in another.
    return {"minMember": gang.min_member, "scheduleTimeoutSeconds": settings.schedule_timeout}


HAS_QUEUES = False
TAKES_OVER: tuple[str, ...] = ()
GROUPS: Groups | None = Groups(kinds.COSCHEDULING_GROUP, _spec)


def evidence(settings: Settings) -> Ref:
    return Ref(kinds.COSCHEDULING_GROUP)


def scheduler_name(settings: Settings, queue: str) -> str:
    return settings.coscheduling_name


def named_group(pod: Json) -> str | None:
    return labels_of(pod).get(GROUP_NAME) or None


def named_queue(pod: Json) -> tuple[str, str] | None:
    return None


def pod_edits(submission: Submission, role: Role, group: str) -> PodEdits:
    return {("metadata", "labels", GROUP_NAME): group}


def container_edits(pod: Json) -> PodEdits:
    return {}


def check(submission: Submission) -> Iterator[Finding]:
    """An ElasticQuota binds only if the scheduler runs the CapacityScheduling plugin, which we cannot see."""
    cache = submission.cache
    for quota in cache.list(kinds.ELASTIC_QUOTA, submission.workload.namespace):
        if (most := dig(quota, "spec", "max")) is not None:
            holder = f"ElasticQuota {quoted(quota['metadata']['name'])} allows"
            yield from _above(submission, {"cpu": 0, "memory": 0} | parse_all(most), holder)
        guaranteed = total((1, parse_all(dig(each, "spec", "min"))) for each in cache.list(kinds.ELASTIC_QUOTA))
        yield from _above(submission, guaranteed, "the minimums of all ElasticQuotas add up to")


def _above(submission: Submission, limits: Resources, holder: str) -> Iterator[Finding]:
    for resource, limit in limits.items():
        for demand in submission.demands:
            if (amount := demand.requests.get(resource, 0)) > limit:
                message = f"{demand.needs(resource, amount)}, but {holder} {render(resource, limit)}."
                yield warning("AboveElasticQuota", demand.field, f"{message} If that is enforced, it will never start.")
