"""Amounts that are valid, but cannot be what the person meant."""

import pytest

from tests.core import admitted
from tests.manifests import container, job, template


@pytest.mark.parametrize(
    ("pod", "meant"),
    [
        (template(container({"memory": "900m"})), "900Mi"),
        (template(container(requests={"memory": 64})), "64Gi"),
        (template(container({"memory": "512"}, {"memory": "512"})), "512Mi"),
        (template(container({"memory": "64k"})), "64000Mi"),
        (template(container({"ephemeral-storage": 100})), "100Gi"),
        (template(resources={"limits": {"memory": 16}}), "16Gi"),
        (template(volumes=[{"name": "shm", "emptyDir": {"sizeLimit": "512m"}}]), "512Mi"),
    ],
)
def test_a_few_bytes_are_taken_for_a_missing_unit(pod, meant):
    (finding,) = admitted(job(pod=pod)).warnings
    assert finding.code == "TinyQuantity"
    assert f'Did you mean "{meant}"?' in str(finding)


@pytest.mark.parametrize("memory", [0, "100Ki", "1M", "0.5Gi", 68719476736, "129e6"])
def test_a_deliberate_amount_of_memory_passes_in_silence(memory):
    assert admitted(job(pod=template(container({"memory": memory})))).warnings == []
