import pytest

from tests.core import SETTINGS, cache_of, codes, stored
from tests.manifests import (
    GPU,
    cluster_queue,
    job,
    jobset,
    local_queue,
    namespace,
    pod_group,
    queue,
    resource_quota,
    role,
    volcano_job,
)
from webhook.admission.update import review_update
from webhook.kueue import QUEUE_LABEL
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.tree import put

SMALL = queue(capability={GPU: 16})
PARALLELISM = ("spec", "parallelism")
ELASTIC = job(1, completions=9, labels={keys.GANG: "always"})


def warnings_for(old, path, value, *state):
    decision = review_update(kind_of(old), put(old, path, value), old, cache_of(*state), SETTINGS)
    assert decision.errors == []
    return decision.warnings


@pytest.mark.parametrize(
    ("workload", "path", "state"),
    [
        (ELASTIC, PARALLELISM, [SMALL]),
        (ELASTIC, PARALLELISM, [resource_quota({f"requests.{GPU}": 16})]),
        (job(1, completions=9, labels={QUEUE_LABEL: "team"}), PARALLELISM, [local_queue(), cluster_queue()]),
        (jobset(role("a", 1)), ("spec", "replicatedJobs", 0, "replicas"), [SMALL]),
        (volcano_job(1), ("spec", "tasks", 0, "replicas"), [SMALL]),
    ],
)
def test_scaling_past_a_limit_is_allowed_with_a_warning(workload, path, state):
    old = stored(workload, *state)
    assert warnings_for(old, path, 2, *state) == []
    (warning,) = warnings_for(old, path, 3, *state)
    assert warning.code == "ScaledTooFar"
    assert "24" in warning.message


def test_a_pod_group_that_reserves_more_is_checked():
    old = pod_group(minResources={GPU: 16})
    assert codes(warnings_for(old, ("spec", "minResources", GPU), 24, SMALL)) == ["ScaledTooFar"]


def test_the_queue_is_the_one_that_the_job_was_admitted_to():
    relabelled = (namespace({keys.QUEUE: "large"}), queue("large"))
    assert codes(warnings_for(stored(ELASTIC), PARALLELISM, 3, SMALL, *relabelled)) == ["ScaledTooFar"]


@pytest.mark.parametrize(("path", "value"), [(PARALLELISM, 4), (("spec", "suspend"), True)])
def test_an_update_that_adds_no_pods_says_nothing(path, value):
    assert warnings_for(stored(job(5)), path, value, SMALL) == []
