"""A pod runs on one host, so it cannot get more chips than a host has."""

import pytest

from tests.core import admitted, codes
from tests.manifests import TPU, container, job, template
from webhook.tpu.hardware import ACCELERATOR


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
    selector = {ACCELERATOR: accelerator, "cloud.google.com/gke-tpu-topology": topology}
    pod = template(container({TPU: chips}), nodeSelector={key: value for key, value in selector.items() if value})
    assert ("TpuChipsAboveHost" in codes(admitted(job(1, pod)).warnings)) == too_many
