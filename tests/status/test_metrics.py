"""The metrics of usage, from a real replica."""

from prometheus_client import CollectorRegistry

from tests.cluster import eventually
from tests.gangkeeper import scrape
from tests.status.scene import GPU, conditions
from tests.status.test_advice import in_queue
from webhook.controllers import usage
from webhook.model import kinds
from webhook.model.kinds import Ref


def test_accelerators_are_waited_for_then_held_and_then_given_back(scene, gangkeeper):
    queue = scene.queue()
    labels = {"namespace": scene.namespace, "queue": queue["metadata"]["name"]}

    def amounts():
        names = ("gangkeeper_accelerators_held", "gangkeeper_accelerators_waiting")
        starts = gangkeeper.usage("gangkeeper_time_to_start_seconds_count", **labels)
        return *(gangkeeper.usage(name, resource=GPU, **labels) for name in names), starts

    scene.job("paused", labels=in_queue(queue), suspend=True)
    job = scene.job(labels=in_queue(queue))
    eventually(lambda: amounts() == (0, 16, 0))
    pods = scene.pods(2)
    scene.bind(pods, phase="Running", **conditions("Ready", "True"))
    eventually(lambda: amounts() == (16, 0, 1))
    for ready, expected in (("False", (8, 8, 1)), ("True", (16, 0, 1))):
        scene.cluster.patch_status(pods[0], conditions("Ready", ready))
        eventually(lambda expected=expected: amounts() == expected)
    page = scrape(gangkeeper.replica, gangkeeper.plane.token)
    assert "train" not in "".join(line for line in page.splitlines() if scene.namespace in line)
    public = gangkeeper.replica.get("/metrics")
    assert [name for name in labels.values() if name in public] == []
    scene.cluster.delete(job)
    eventually(lambda: amounts() == (0, 0, 1))


def test_made_up_resources_cannot_add_series_without_end():
    metrics = usage.UsageMetrics(CollectorRegistry())
    for index in range(200):
        metrics.uses[Ref(kinds.JOB, str(index), "ml")] = [usage._Use("a", f"nvidia.com/{index}", 0, 1000)]
    _, waiting = metrics.collect()
    assert (len(waiting.samples), sum(sample.value for sample in waiting.samples)) == (51, 200)
