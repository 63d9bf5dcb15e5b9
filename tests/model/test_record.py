import json
import zlib
from base64 import b64encode

import pytest

from webhook.model import keys
from webhook.model.record import Change, Policy, Record, RoleRecord, Split, record_of, with_record

# Objects in clusters carry this. Never edit it: add a sample for each new version.
VERSION_1 = (
    '{"version":1,"workload":"TrainJob/llm","scheduler":"volcano","schedulerName":"volcano","queue":"research",'
    '"priorityClass":"low","gang":true,"parallelContainers":"auto","topology":{"mode":"soft"},"roles":{"node":'
    '{"group":"llm-node-0123456789","changes":[[["spec","schedulerName"],null,"volcano"]],"split":["a","a-2"]}}}'
)
RECORD = Record(
    "TrainJob/llm",
    Policy("volcano", "volcano", "research", "low", True, "auto", {"mode": "soft"}),
    {
        "node": RoleRecord(
            "llm-node-0123456789", (Change(("spec", "schedulerName"), None, "volcano"),), Split("a", "a-2")
        )
    },
)


def carrying(text):
    return {"metadata": {"annotations": {keys.DECISION: text}, "labels": {keys.ADMITTED: "true"}}}


def with_fields(**fields):
    return carrying(json.dumps(json.loads(VERSION_1) | fields))


def test_version_1_opens_whole():
    assert record_of(carrying(VERSION_1)) == RECORD


def test_version_1_is_what_is_written():
    assert with_record({}, RECORD) == carrying(VERSION_1)


def test_a_later_version_opens_after_a_rollback():
    assert record_of(with_fields(version=2, somethingNew=[1])) == RECORD


@pytest.mark.parametrize(
    "obj",
    [
        carrying("{"),
        carrying("[]"),
        carrying("[" * 5000 + "]" * 5000),
        with_fields(workload=None),
        carrying("[" * 1010 + "]" * 1010),
        with_fields(topology=json.loads('{"a":' * 200 + "1" + "}" * 200)),
        {"metadata": {"annotations": {keys.DECISION: VERSION_1}}},
    ],
)
def test_a_record_that_is_not_whole_is_no_record(obj):
    assert record_of(obj) is None


@pytest.mark.parametrize(
    "unknown",
    [
        {"split": ["a", "a"]},
        {"changes": [[["spec", "serviceAccountName"], "admin", "default"]]},
        {"changes": [7], "moreChanges": "no list"},
    ],
)
def test_what_cannot_be_followed_is_skipped_and_the_group_is_kept(unknown):
    assert record_of(with_fields(roles={"node": {"group": "g", **unknown}})).roles == {"node": RoleRecord("g")}


def test_both_lists_of_changes_that_earlier_releases_wrote_are_read():
    name, priority = Change(("spec", "schedulerName"), None, "volcano"), Change(("spec", "priority"), 0, None)
    stored = with_fields(roles={"node": {"changes": [name], "moreChanges": [priority]}})
    assert record_of(stored).roles["node"].changes == (name, priority)


@pytest.mark.parametrize("text", ["not base64!", "AAAA", b64encode(zlib.compress(b" " * 2**26)).decode()], ids=len)
def test_damaged_compressed_roles_leave_the_plain_groups(text):
    assert record_of(with_fields(compressedRoles=text)) == RECORD
