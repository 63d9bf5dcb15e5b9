from copy import deepcopy

import jsonpatch
import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.model.tree import dig, field_name, patch_between, put

KEYS = st.sampled_from(["a", "b", "a/b", "~", "~1", "0", ""])
VALUES = st.recursive(
    st.none() | st.integers(2, 5) | st.text("xy", max_size=1),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(KEYS, values, max_size=3),
    max_leaves=12,
)
OBJECTS = st.dictionaries(KEYS, VALUES)


@given(OBJECTS, OBJECTS)
def test_the_patch_between_any_two_objects_turns_one_into_the_other(before, after):
    assert jsonpatch.apply_patch(before, patch_between(before, after)) == after


def test_an_edit_shares_what_it_does_not_touch_and_leaves_the_original_alone():
    obj = {"spec": {"containers": [{"name": "a"}, {"name": "b"}]}, "status": {}}
    original = deepcopy(obj)
    edited = put(obj, ("spec", "containers", "b", "image"), "x")
    assert obj == original
    assert edited["spec"]["containers"][0] is obj["spec"]["containers"][0]
    assert patch_between(obj, edited) == [{"op": "add", "path": "/spec/containers/1/image", "value": "x"}]


def test_removing_a_value_removes_the_parents_that_it_leaves_empty():
    obj = {"kind": "Pod"}
    assert put(put(obj, ("metadata", "labels", "a"), "b"), ("metadata", "labels", "a"), None) == obj


def test_a_path_through_the_wrong_type_leads_nowhere():
    assert dig({"spec": "text", "items": []}, "spec", "containers") is None
    assert dig({"items": []}, "items", 0) is None


def test_fields_are_named_as_kubernetes_names_them():
    assert field_name(("spec", "containers", 0, "resources", "limits", "a.b/c")) == (
        "spec.containers[0].resources.limits[a.b/c]"
    )


@pytest.mark.parametrize(
    "path",
    [
        ("status",),
        ("metadata", "labels", "a"),
        ("kind", "name"),
        ("spec", "nodeName"),
        ("spec", "initContainers", "a", "image"),
        ("spec", "containers", "b"),
        ("spec", "containers", "a", "env", "HOME"),
    ],
)
def test_removing_what_is_absent_changes_nothing(path):
    obj = {"kind": "Pod", "metadata": {}, "spec": {"nodeName": None, "containers": [{"name": "a", "env": []}]}}
    assert put(obj, path, None) is obj
