"""Today's code, given what the last release really stored. write_fixtures.py writes the files."""

import json

import pytest
import yaml

from tests.core import SETTINGS, admitted, cache_of
from tests.manifests import namespace, queue
from tests.upgrade.last_release import FIXTURES
from tests.upgrade.workloads import CLUSTER_OBJECTS, QUEUE, WORKLOADS, namespace_labels
from webhook.admission.restore import restored
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.record import record_of, with_record
from webhook.model.tree import annotations_of, labels_of

STORED = {file.stem: yaml.safe_load(file.read_text()) for file in sorted(FIXTURES.glob("*.yaml"))}
OBJECTS = [
    pytest.param(each["applied"], each["stored"], id=f"{name}/{each['stored']['kind']}")
    for name, fixture in STORED.items()
    for each in fixture["objects"]
]


def test_every_workload_that_the_last_release_knows_has_a_fixture():
    assert STORED.keys() == {name for name, each in WORKLOADS.items() if not each.is_new}
    assert all(fixture["objects"] for fixture in STORED.values())


@pytest.mark.parametrize(("applied", "stored"), OBJECTS)
def test_the_record_is_read_whole(applied, stored):
    written_again = with_record(applied, record_of(stored))
    assert json.loads(annotations_of(written_again)[keys.DECISION]) == json.loads(annotations_of(stored)[keys.DECISION])


@pytest.mark.parametrize(("applied", "stored"), OBJECTS)
def test_the_original_file_applies_again_and_changes_nothing(applied, stored):
    updated = restored(kind_of(stored), applied, stored, cache_of(*CLUSTER_OBJECTS), SETTINGS)
    assert updated["spec"] == stored["spec"]
    assert annotations_of(updated) == annotations_of(stored)
    assert labels_of(updated) == labels_of(applied) | labels_of(stored)


@pytest.mark.parametrize("name", [name for name, fixture in STORED.items() if fixture["podGroups"]])
def test_the_same_file_gets_the_same_group_today(name):
    """The Pods of one group can arrive on both sides of an upgrade, and must all name the same PodGroup."""

    def identity(group):
        return group["apiVersion"], labels_of(group), annotations_of(group)[keys.WORKLOAD], group["spec"]["minMember"]

    applied = STORED[name]["objects"][0]["applied"]
    its_namespace = namespace(namespace_labels(WORKLOADS[name]), name=applied["metadata"]["namespace"])
    today = admitted(applied, its_namespace, queue(QUEUE), *CLUSTER_OBJECTS)
    for group in STORED[name]["podGroups"]:
        assert identity(group) in map(identity, today.pod_groups)
