"""The bounds that keep a review's work linear. `benchmarks/measurements/heavy.py` measures the time itself."""

import pytest

from tests.core import admitted, check, codes
from tests.guards.fence import carrying, record
from tests.manifests import GPU, container, hived_config, job, namespace, runtime, template, trainer_role, trainjob
from webhook.model import keys
from webhook.model.limits import MOST_CONTAINERS_IN_A_POD
from webhook.model.record import record_of
from webhook.model.tree import put

HIVED = (namespace({keys.SCHEDULER: "hived"}), hived_config() | {"data": {}})


@pytest.mark.parametrize(("labels", "summary"), [(30, "10 more findings"), (5000, "at least 980 more findings")])
def test_findings_that_are_left_out_are_counted(labels, summary):
    warnings = admitted(job(labels={f"{keys.PREFIX}q{index}": "" for index in range(labels)})).warnings
    assert codes(warnings) == ["UnknownKey"] * 21
    assert warnings[-1].problem.startswith(summary)


def test_the_largest_real_record_is_read_whole_and_undone():
    containers = [container({GPU: 1}, {GPU: 1}, f"c{index}") for index in range(MOST_CONTAINERS_IN_A_POD)]
    first = admitted(job(1, template(containers[0], initContainers=containers[1:])), *HIVED).obj
    assert len(record_of(first).roles["main"].changes) > 5 * MOST_CONTAINERS_IN_A_POD
    assert admitted(first, *HIVED).obj == first
    (error,) = check(job(1, template(*containers, container()))).errors
    assert "at most 100" in error.problem


def test_a_forged_record_cannot_ask_for_many_copies_of_one_map():
    changes = [[["metadata", "labels", f"l{index}"], None, ""] for index in range(100)]
    forged = record_of(job(**carrying(record("Job/train", roles={"main": {"group": "a", "changes": changes}}))))
    assert (forged.groups, forged.roles["main"].changes) == ({"main": "a"}, ())


def test_a_trainjobs_patches_share_one_limit():
    large = runtime(trainer_role(template(container(env=[{"name": f"V{index}"} for index in range(5000)]))))
    override = {"targetJobs": [{"name": "node"}], "spec": {"nodeSelector": {"pool": "a"}}}
    overrides = ("spec", "podTemplateOverrides")
    assert check(put(trainjob(), overrides, [override] * 4), large).errors == []
    assert codes(check(put(trainjob(), overrides, [override] * 32), large).errors) == ["TooLarge"]
