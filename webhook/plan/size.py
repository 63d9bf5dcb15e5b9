"""Measures a workload as the limits for each job do: at its largest, whether or not it is a gang."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.gangs.claimed_devices import ClaimedDevices
from webhook.gangs.peak import measure_peak
from webhook.gangs.requests import defaults_in, pod_requests
from webhook.gangs.submission import Submission
from webhook.model.quantity import ONE, Resources
from webhook.policy.accelerators import count_accelerators
from webhook.policy.limits import PODS, Limits
from webhook.quotas.device_quota import count_devices
from webhook.workloads.workload import Role


class Measure(NamedTuple):
    resource: str
    amount: int  # The whole workload's peak or, if there are `accelerators`, what one pod requests.
    role: Role  # The role that does most to make it so large.
    accelerators: int = 0
    field: str = ""  # What to lower, if that is not the role's size.

    @property
    def name(self) -> str:
        return f"{self.resource} per accelerator" if self.accelerators else self.resource

    @property
    def value(self) -> int:
        return -(-self.amount // self.accelerators) if self.accelerators else self.amount

    def limit_in(self, limits: Limits) -> int | None:
        return (limits.max_per_accelerator if self.accelerators else limits.max_resources).get(self.resource)


def measure_size(submission: Submission, limits: Sequence[Limits]) -> Iterator[Measure]:
    """Measure the resources that any of the limits name."""
    workload, cache = submission.workload, submission.cache
    totals = {name: None for level in limits for name in level.max_resources}
    ratios = {name: None for level in limits for name in level.max_per_accelerator}
    if not (roles := workload.roles) or not (totals or ratios):
        return
    defaults, claimed = defaults_in(cache, workload.namespace), ClaimedDevices(submission, count_devices)
    requests = [{**pod_requests(role.full_pod, defaults, cache), PODS: ONE} for role in roles]
    field = "spec.replicas" if workload.copies > 1 else ""
    for name in totals:
        amounts = [
            workload.copies * role.most_pods * (asked.get(name) or claimed.per_pod(name, role)[name])
            for role, asked in zip(roles, requests, strict=True)
        ]
        yield Measure(name, measure_peak(roles, amounts), roles[amounts.index(max(amounts))], field=field)
    counts = [count_accelerators(asked, submission.settings) for asked in requests] if ratios else []
    for name in ratios:
        pods = zip(roles, requests, counts, strict=True)
        measures = [Measure(name, asked.get(name, 0), role, count) for role, asked, count in pods if count]
        yield from sorted(measures, key=lambda measure: measure.value)[-1:]


def summarize_size(submission: Submission, limits: Sequence[Limits]) -> Resources:
    return {measure.name: measure.value for measure in measure_size(submission, limits)}
