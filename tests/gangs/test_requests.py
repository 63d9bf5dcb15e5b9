import pytest

from tests.core import admitted
from tests.manifests import GPU, container, job, limit_range, manifest, template
from webhook.model import kinds
from webhook.model.quantity import render_all

KATA = manifest(kinds.RUNTIME_CLASS, "kata", overhead={"podFixed": {"cpu": "250m"}})


def cpu(amount, name="main", **fields):
    return container(requests={"cpu": amount}, name=name, **fields)


def sidecar(amount):
    return cpu(amount, "sidecar", restartPolicy="Always")


CASES = {
    "a limit stands in for a missing request": (
        template(container({"cpu": 4, GPU: 1}, {"cpu": 1})),
        {"cpu": "1", GPU: "1"},
    ),
    "containers add up exactly": (template(cpu(0.1), cpu(0.2, "other")), {"cpu": "300m"}),
    "an init container counts by its peak": (template(cpu(2), initContainers=[cpu(5, "a"), cpu(3, "b")]), {"cpu": "5"}),
    "a sidecar adds up": (template(cpu(2), initContainers=[sidecar(1)]), {"cpu": "3"}),
    "a sidecar runs beside later init containers": (
        template(cpu(2), initContainers=[sidecar(1), cpu(5, "a")]),
        {"cpu": "6"},
    ),
    "but not beside earlier ones": (template(cpu(2), initContainers=[cpu(5, "a"), sidecar(1)]), {"cpu": "5"}),
    "a pod's own request beats its containers'": (template(cpu(2), resources={"requests": {"cpu": 8}}), {"cpu": "8"}),
    "a pod's own limit stands in only where no container asks": (
        template(cpu(2), resources={"limits": {"cpu": 8, "memory": "1Gi"}}),
        {"cpu": "2", "memory": "1Gi"},
    ),
    "a runtime class adds its overhead": (template(cpu(1), runtimeClassName="kata"), {"cpu": "1250m"}),
    "nothing is not a resource": (template(gpus=0), {}),
}


@pytest.mark.parametrize(("pod", "needs"), CASES.values(), ids=CASES)
def test_a_pod_counts_as_the_scheduler_counts_it(pod, needs):
    assert render_all(admitted(job(1, pod), KATA).gangs[0].resources) == needs


@pytest.mark.parametrize(
    ("limit", "own", "needs"),
    [
        ({"defaultRequest": {"cpu": 1}, "default": {"cpu": 2}}, container(), "1"),
        ({"default": {"cpu": 2}}, container(), "2"),
        ({"max": {"cpu": 3}}, container(), "3"),
        ({"min": {"cpu": "500m"}}, container(), "500m"),
        ({"defaultRequest": {"cpu": 1}}, container({"cpu": 4}), "4"),
        ({"type": "Pod", "max": {"cpu": 3}}, container(), None),
    ],
)
def test_a_limit_range_fills_in_what_a_container_leaves_out(limit, own, needs):
    assert render_all(admitted(job(1, template(own)), limit_range(**limit)).gangs[0].resources).get("cpu") == needs
