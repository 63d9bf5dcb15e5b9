"""Today's code, given what earlier releases really stored. write_fixtures.py writes the files."""

import json
import zlib
from base64 import b64decode

import pytest
import yaml

from tests.core import SETTINGS, admitted, cache_of
from tests.manifests import child_job, namespace, queue
from tests.upgrade.last_release import FIXTURES
from tests.upgrade.workloads import CLUSTER_OBJECTS, QUEUE, WORKLOADS, namespace_labels
from webhook import workloads
from webhook.admission.restore import restore_edits
from webhook.cluster.watch_cache import is_our_group
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.record import record_of, with_record
from webhook.model.tree import annotations_of, labels_of, put
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs

STORED = {
    f"{file.parent.name}/{file.stem}": yaml.load(file.read_text(), yaml.CSafeLoader)
    for file in sorted(FIXTURES.parent.glob("*/*.yaml"))
}
OBJECTS = [
    pytest.param(each["applied"], each["stored"], id=f"{name}/{each['stored']['kind']}")
    for name, fixture in STORED.items()
    for each in fixture["objects"]
]
WITH_GROUPS = [name for name, fixture in STORED.items() if fixture["podGroups"]]


def workload_of(fixture_name):
    return WORKLOADS[fixture_name.partition("/")[2]]


def is_split(obj, kind):
    return obj["kind"] == kind and '"split"' in annotations_of(obj)[keys.DECISION]


def decisions_in(obj):
    """The record as plain JSON, whether or not its roles are compressed or have two lists of changes."""
    record = json.loads(annotations_of(obj)[keys.DECISION])
    if compressed := record.pop("compressedRoles", None):
        record["roles"] = json.loads(zlib.decompress(b64decode(compressed)))
    for role in record.get("roles", {}).values():
        role["changes"] = role.get("changes", []) + role.pop("moreChanges", [])
    return record


def identity_of(group):
    """The value of the label that marks a group as ours has had two forms."""
    assert is_our_group(group)
    labels = labels_of(group) | {keys.POD_GROUP: "ours"}
    return group["apiVersion"], group["metadata"]["name"], labels, annotations_of(group)[keys.WORKLOAD]


def test_every_workload_has_a_fixture_of_the_last_release():
    assert {file.stem for file in FIXTURES.iterdir()} == WORKLOADS.keys()
    assert all(fixture["objects"] for fixture in STORED.values())


@pytest.mark.parametrize("text", ['"moreChanges"', '"compressedRoles"', f"{keys.POD_GROUP}: v2.", '"split"', '"kai"'])
def test_the_fixtures_show_every_stored_form(text):
    assert any(text in file.read_text() for file in FIXTURES.parent.glob("*/*.yaml"))


@pytest.mark.parametrize(("applied", "stored"), OBJECTS)
def test_the_record_is_read_whole(applied, stored):
    assert decisions_in(with_record(applied, record_of(stored))) == decisions_in(stored)


@pytest.mark.parametrize(("applied", "stored"), OBJECTS)
def test_the_original_file_applies_again_and_changes_nothing(applied, stored):
    updated = restore_edits(kind_of(stored), applied, stored, cache_of(*CLUSTER_OBJECTS), SETTINGS)
    assert updated["spec"] == stored["spec"]
    assert annotations_of(updated) == annotations_of(stored)
    assert labels_of(updated) == labels_of(applied) | labels_of(stored)


@pytest.mark.parametrize(("applied", "stored"), [each for each in OBJECTS if is_split(each.values[1], "Job")])
def test_a_copy_of_a_split_job_that_opts_out_is_the_original_job(applied, stored):
    def spec_when_whole(obj):
        opted_out = put(obj, ("metadata", "labels", keys.PARALLEL_CONTAINERS), "never")
        return admitted(opted_out, namespace(name=obj["metadata"]["namespace"])).obj["spec"]

    assert spec_when_whole(stored) == spec_when_whole(applied)


@pytest.mark.parametrize(("applied", "stored"), [each for each in OBJECTS if is_split(each.values[1], "JobSet")])
def test_a_split_jobset_still_has_its_jobs_split_when_it_restarts(applied, stored):
    child = admitted(child_job(stored, "workers"), stored, namespace(name=stored["metadata"]["namespace"])).obj
    assert [each["name"] for each in child["spec"]["template"]["spec"]["containers"]] == ["main", "main-2"]


@pytest.mark.parametrize("name", WITH_GROUPS)
def test_a_stored_workload_keeps_its_gangs(name):
    objects, cache = [each["stored"] for each in STORED[name]["objects"]], cache_of(*CLUSTER_OBJECTS)
    kept = []
    for obj in objects:
        stored = StoredWorkload(workloads.read(kind_of(obj), obj, cache), record_of(obj))
        groups = [wanted.group.manifest for wanted in wanted_gangs(stored, cache, SETTINGS)]
        kept += [(identity_of(group), group["spec"].get("minMember")) for group in groups]
    for group in STORED[name]["podGroups"]:
        assert (identity_of(group), group["spec"].get("minMember")) in kept


@pytest.mark.parametrize("name", [name for name in WITH_GROUPS if not workload_of(name).has_new_defaults])
def test_the_same_file_gets_the_same_group_today(name):
    """The Pods of one group can arrive on both sides of an upgrade, and must all name the same PodGroup."""
    applied = STORED[name]["objects"][0]["applied"]
    its_namespace = namespace(namespace_labels(workload_of(name)), name=applied["metadata"]["namespace"])
    today = admitted(applied, its_namespace, queue(QUEUE), *CLUSTER_OBJECTS).pod_groups
    for group in STORED[name]["podGroups"]:
        wanted = (identity_of(group), group["spec"].get("minMember"))
        assert wanted in [(identity_of(each), each["spec"].get("minMember")) for each in today]
