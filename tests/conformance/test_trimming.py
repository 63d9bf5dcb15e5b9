"""The cache keeps only the fields that a kind's shape names, so the shape must name all that its functions read."""

import inspect
import re

import pytest
from msgspec.structs import replace

from tests.conformance.examples import EVERY_KIND, example, name_of
from tests.core import cache_of
from webhook.model.tree import put

STORED_KINDS = [each for each in EVERY_KIND if each.pods.left]


def maps_above_the_pods(node, path):
    if isinstance(node, dict) and "containers" not in node:
        yield path
    if not (isinstance(node, dict) and "containers" in node):
        children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
        for step, child in children:
            yield from maps_above_the_pods(child, (*path, step))


def what_is_read(integration, obj):
    workload = integration.read(obj, cache_of())
    roles = [(role.name, role.pods, role.minimum, role.after, role.first_pods) for role in workload.roles]
    switches = (workload.suspended, workload.managed_by, workload.classes, workload.subgroups)
    return roles, switches, integration.pods.left(workload, ()), integration.has_finished(obj)


def dropped_fields_that_are_read(integration):
    """Each word in the reader's module is tried as a field of each map. One that is dropped must have no effect."""
    source = inspect.getsource(inspect.getmodule(getattr(integration.read, "func", integration.read)))
    obj, shape = example(integration) | {"status": {}}, integration.watch.shape
    expected = what_is_read(integration, obj)
    for path in (*maps_above_the_pods(obj["spec"], ("spec",)), ("status",)):
        for word in sorted(set(re.findall(r'"([a-z][A-Za-z]*)"', source))):
            probe = put(obj, (*path, word), 3)
            is_dropped = not shape.faults(probe) and shape.trim(probe) == shape.trim(obj)
            if is_dropped and what_is_read(integration, probe) != expected:
                yield (*path, word)


@pytest.mark.parametrize("integration", STORED_KINDS, ids=name_of)
def test_trimming_loses_nothing_that_is_read(integration):
    obj = example(integration)
    assert what_is_read(integration, integration.watch.shape.trim(obj)) == what_is_read(integration, obj)
    assert list(dropped_fields_that_are_read(integration)) == []


def test_a_field_that_is_missing_from_a_shape_is_found():
    job = next(each for each in STORED_KINDS if each.name == "job")
    forgetful = job.shape._replace(
        faults=lambda obj: job.shape.faults(put(obj, ("spec", "suspend"), None)),
        trim=lambda obj: put(job.shape.trim(obj), ("spec", "suspend"), None),
    )
    assert list(dropped_fields_that_are_read(replace(job, shape=forgetful))) == [("spec", "suspend")]
