import pytest
import yaml

from tests.core import admitted, check, codes
from tests.manifests import container, job, manifest, queue, resource_quota, template
from webhook.gangs.claimed_devices import CLAIM_TEMPLATE
from webhook.model import keys, kinds

CLASS = "gpu.nvidia.com"
IN_A_QUEUE = f"deviceclass/{CLASS}"
IN_A_QUOTA = f"{CLASS}.deviceclass.resource.k8s.io/devices"


def devices(**fields):
    return {"deviceClassName": CLASS, **fields}


def claim_template(*requests, namespace="ml"):
    requests = [{"name": f"r{index}", **each} for index, each in enumerate(requests)]
    return manifest(CLAIM_TEMPLATE, "gpus", namespace, spec={"spec": {"devices": {"requests": requests}}})


def claiming(pods=2, claims=1, **fields):
    named = [{"name": f"c{index}", "resourceClaimTemplateName": "gpus"} for index in range(claims)]
    return job(pods, template(container(), resourceClaims=named), **fields)


def volcano_config(*plugins):
    data = {"volcano-scheduler.conf": yaml.safe_dump({"tiers": [{"plugins": list(plugins)}]})}
    return manifest(kinds.CONFIG_MAP, "volcano-scheduler-configmap", "volcano-system", data=data)


EIGHT = claim_template({"exactly": devices(count=8)})

# The requests of one claim, and how many devices Volcano and a ResourceQuota count for them.
COUNTS = {
    "a count": ([{"exactly": devices(count=8)}], 8, 8),
    "one by default": ([{"exactly": devices()}], 1, 1),
    "v1beta1": ([devices(count=4)], 4, 4),
    "two requests": ([{"exactly": devices(count=2)}, {"exactly": devices(count=3)}], 5, 5),
    "all": ([{"exactly": devices(allocationMode="All")}], 0, 32),
    "alternatives": ([{"firstAvailable": [devices(count=2), devices(count=6)]}], 0, 6),
    "another class": ([{"exactly": {"deviceClassName": "nic", "count": 9}}, {"exactly": devices()}], 1, 1),
}


@pytest.mark.parametrize(("requests", "in_queue", "in_quota"), COUNTS.values(), ids=COUNTS)
def test_devices_count_as_each_limit_counts_them(requests, in_queue, in_quota):
    def errors(*state):
        return codes(check(claiming(pods=2, claims=2), claim_template(*requests), *state).errors)

    assert errors(queue(capability={IN_A_QUEUE: 4 * in_queue or 1}), resource_quota({IN_A_QUOTA: 4 * in_quota})) == []
    assert errors(resource_quota({IN_A_QUOTA: 4 * in_quota - 1})) == ["AboveResourceQuota"]
    if in_queue:
        assert errors(queue(capability={IN_A_QUEUE: 4 * in_queue - 1})) == ["QueueTooSmall"]


@pytest.mark.parametrize(
    ("state", "errors"),
    [
        ([queue(capability={IN_A_QUEUE: 0})], []),
        ([resource_quota({IN_A_QUOTA: 0})], ["AboveResourceQuota"]),
        ([resource_quota({IN_A_QUOTA: 0}, scopes=["NotTerminating"])], []),
        ([resource_quota({"count/resourceclaims.resource.k8s.io": 1})], ["AboveResourceQuota"]),
        ([queue(parent="lab"), queue("lab", capability={IN_A_QUEUE: 8})], ["QueueTooSmall"]),
        ([queue(parent="lab"), queue("lab", capability={IN_A_QUEUE: 8}), volcano_config({"name": "capacity"})], []),
        ([queue(capability={IN_A_QUEUE: 8}), volcano_config({"name": "capacity"})], ["QueueTooSmall"]),
        ([queue(capability={IN_A_QUEUE: 8}), volcano_config({"name": "proportion"})], []),
    ],
)
def test_only_a_limit_that_is_enforced_refuses(state, errors):
    assert codes(check(claiming(), EIGHT, *state).errors) == errors


def test_pods_that_are_no_gang_count_one_at_a_time():
    limits = (queue(capability={IN_A_QUEUE: 8}), resource_quota({IN_A_QUOTA: 8}))
    assert admitted(claiming(labels={keys.GANG: "never"}), EIGHT, *limits).warnings == []
