"""ResourceQuotas on claimed devices. A pod whose claim is refused is never scheduled, and so neither is its gang."""

from collections.abc import Iterator, Sequence

from webhook.gangs.claimed_devices import CLAIM, ClaimedDevices, count_of, exact_part, has_claims
from webhook.gangs.submission import Submission
from webhook.model import codes, kinds
from webhook.model.cache import list_objects
from webhook.model.finding import Finding, error, quoted
from webhook.model.kinds import Ref
from webhook.model.quantity import ONE, Resources, add, parse_all, render
from webhook.model.tree import Json, dig
from webhook.quotas.scopes import is_scoped

_CLAIMS = f"count/{CLAIM.resource}"
_OF_A_CLASS = ".deviceclass.resource.k8s.io/devices"
_ALL_DEVICES = 32  # A request for all devices counts as the most that one claim can be given.


def check(submission: Submission) -> Iterator[Finding]:
    if not has_claims(submission):
        return
    claimed = ClaimedDevices(submission, count_devices)
    for quota in list_objects(submission.cache, kinds.RESOURCE_QUOTA, submission.workload.namespace):
        if is_scoped(quota):
            continue  # No scope covers a claim.
        limits = parse_all(dig(quota, "spec", "hard"))
        for demand, key, amount in claimed.above(limits):
            what = "resource claims" if key == _CLAIMS else f"{key.removesuffix(_OF_A_CLASS)} devices"
            allows = f"ResourceQuota {quoted(quota['metadata']['name'])} allows {render(key, limits[key])} ({key})"
            problem, fix = f"{demand.needs(what, amount)}, but {allows}.", "Ask for less, or have the quota raised."
            based_on = Ref.to(kinds.RESOURCE_QUOTA, quota), claimed.template_of(key)
            yield error(codes.ABOVE_RESOURCE_QUOTA, demand.field, problem, fix, *based_on)


def count_devices(requests: Sequence[Json]) -> Resources:
    """Where a request has alternatives, Kubernetes counts the largest of them for each class."""
    usage = {_CLAIMS: ONE}
    for request in requests:
        largest: Resources = {}
        for devices in request.get("firstAvailable") or [exact_part(request)]:
            key = (devices.get("deviceClassName") or "") + _OF_A_CLASS
            count = _ALL_DEVICES if devices.get("allocationMode") == "All" else count_of(devices) or 0
            largest[key] = max(count * ONE, largest.get(key, 0))
        add(usage, largest)
    return usage
