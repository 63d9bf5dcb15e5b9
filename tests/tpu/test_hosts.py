"""Slices that cannot exist, and pods that do not fit their hosts."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import admitted, codes
from tests.manifests import TOPOLOGY, TPU, container, job, template
from webhook.model import keys
from webhook.tpu.generations import GENERATIONS, topologies_of
from webhook.tpu.hardware import ACCELERATOR


def warnings_for(accelerator, topology, chips, pods):
    selector = {key: value for key, value in {ACCELERATOR: accelerator, TOPOLOGY: topology}.items() if value}
    pod = template(container({TPU: chips}), nodeSelector=selector)
    return admitted(job(pods, pod, labels={keys.PARALLEL_CONTAINERS: "never"})).warnings


@pytest.mark.parametrize(
    ("accelerator", "topology", "chips", "too_many"),
    [
        ("tpu-v5p-slice", "2x2x4", 16, True),
        ("tpu-v5p-slice", "2x2x1", 4, False),
        ("tpu7x", None, 8, True),
        ("tpu-v6e-slice", "2x4", 8, False),
        ("tpu-v6e-slice", "4x4", 8, True),
        (None, None, 8, False),
        (None, None, 16, True),
        ("a-future-tpu", "4x4", 16, False),
    ],
)
def test_more_chips_than_a_host_has_are_a_warning(accelerator, topology, chips, too_many):
    assert ("TpuChipsAboveHost" in codes(warnings_for(accelerator, topology, chips, 1))) == too_many


@pytest.mark.parametrize(
    ("accelerator", "topology", "chips", "pods"),
    [
        ("tpu7x", "1x1x1", 1, 3),
        ("tpu7x", "2x2x1", 4, 3),
        ("tpu7x", "4x4x8", 4, 32),
        ("tpu7x", "16x24x24", 4, 2304),
        ("tpu-v4-podslice", "8x4x4", 4, 32),
        ("tpu-v6e-slice", "2x4", 4, 2),
        ("tpu-v6e-slice", "2x4", 8, 5),
        ("tpu-v5-lite-podslice", "1x1", 1, 1),
        ("a-future-tpu", "3x4", 6, 2),
        (None, "4x4", 4, 4),
    ],
)
def test_a_slice_that_exists_and_is_filled_gets_no_warning(accelerator, topology, chips, pods):
    assert warnings_for(accelerator, topology, chips, pods) == []


@pytest.mark.parametrize(
    ("accelerator", "topology", "chips", "pods", "fix"),
    [
        ("tpu7x", "2x2x2", 2, 4, "Ask for 4 in each pod, and run 2 pods"),
        ("tpu7x", "2x2x2", 2, 2, "Ask for 4 in each pod, and run 2 pods"),
        (None, "2x2x2", 2, 4, "Ask for 4 in each pod, and run 2 pods"),
        ("tpu7x", "2x2x2", 8, 1, "Ask for 4 in each pod, and run 2 pods"),
        ("tpu7x", "1x1x1", 4, 1, "Ask for 1 in each pod, and run 1 pod"),
        ("tpu7x", "2x2x2", 4, 3, "Run 2 pods"),
        ("tpu7x", "4x4", 4, 4, '"2x2x4"'),
        ("tpu7x", "8x4x4", 4, 32, '"4x4x8"'),
        ("tpu7x", "2x2x8", 4, 8, '"2x4x4"'),
        ("tpu7x", "2X2X2", 4, 2, '"2x2x2"'),
        ("tpu7", "8x8x8", 4, 128, '"4x8x8"'),
        ("tpu-v6e-slice", "2x2x4", 4, 4, '"4x4"'),
        ("a-future-tpu", "3x3", 4, 2, "Change the topology"),
    ],
)
def test_a_slice_that_cannot_exist_gets_one_warning_with_the_fix(accelerator, topology, chips, pods, fix):
    (warning,) = warnings_for(accelerator, topology, chips, pods)
    assert fix in warning.message


@given(
    st.sampled_from(list(GENERATIONS)),
    st.lists(st.sampled_from("1248"), min_size=2, max_size=3).map("x".join),
    st.integers(1, 9),
    st.integers(1, 9),
)
def test_following_the_fixes_leads_to_a_slice_that_exists(accelerator, topology, chips, pods):
    for _ in range(2):  # The topology is corrected first, and then the pods.
        for warning in warnings_for(accelerator, topology, chips, pods):
            topology = number_after("Did you mean .", warning) or topology
            chips = int(number_after("Ask for ", warning) or chips)
            pods = int(number_after("[Rr]un ", warning) or pods)
    assert warnings_for(accelerator, topology, chips, pods) == []
    assert topology in topologies_of(GENERATIONS[accelerator])


def number_after(words, warning):
    match = re.search(rf"{words}([\dx]+)", warning.message)
    return match and match[1]
