"""Two MPI jobs that each need three of four nodes.

A launcher is made only once its workers are ready, which leaves the other job's workers time to take its place.
"""

import pytest

from tests.e2e.manifests import GPU, jobset, role, trainjob
from tests.e2e.projects import JOBSET, TRAINER, VOLCANO
from tests.e2e.scene import SCHEDULER_NAMES, is_bound, is_turned_down, role_of, soon
from webhook.sandbox.release import upgrade_chart, wait_until_admitting

PROJECTS = (VOLCANO, JOBSET, TRAINER)
pytestmark = pytest.mark.usefixtures("runtimes")


@pytest.fixture
def not_reserving(gangkeeper):
    def restart_with(values):
        upgrade_chart(gangkeeper.release, values)
        gangkeeper.replica.stop()
        gangkeeper.replica.start()
        wait_until_admitting(gangkeeper.release, gangkeeper.replica.process)

    restart_with({"podGroups": {"reserveLaterStages": False}})
    yield
    restart_with({})


def two_jobs(scene, scheduler):
    scene.nodes(4)
    namespace = scene.namespace(scheduler)
    return [trainjob(namespace, name, "deepspeed-distributed", 3, {GPU: 8}) for name in ("first", "second")]


def place_workers(scene, workload):
    scene.cluster.create(workload)
    soon(lambda: sum(map(is_bound, scene.pods(workload))) == 2)


def test_with_no_reservation_each_takes_the_node_that_the_others_launcher_needs(scene, scheduler, not_reserving):
    jobs = two_jobs(scene, scheduler)

    with scene.kubelet.pulling_images():
        for workload in jobs:
            place_workers(scene, workload)

    def waiting():
        return [role_of(pod) for workload in jobs for pod in scene.pods(workload) if is_turned_down(pod)]

    soon(lambda: waiting() == ["launcher", "launcher"])
    scene.another_round(SCHEDULER_NAMES[scheduler])
    assert waiting() == ["launcher", "launcher"]


def test_one_runs_whole_and_then_the_other(scene, scheduler):
    first, second = two_jobs(scene, scheduler)

    with scene.kubelet.pulling_images():
        place_workers(scene, first)
        scene.cluster.create(second)
        soon(lambda: len(scene.groups(second["metadata"]["namespace"])) == 2)
        scene.held(second, 2)

    scene.kubelet.succeed(*scene.running(first, node=2, launcher=1))
    scene.kubelet.succeed(*scene.running(second, node=2, launcher=1))
    scene.completed(second)


def test_stages_that_fill_the_cluster_are_not_held_back_by_their_own_reservation(scene, scheduler):
    scene.nodes(4)
    roles = role("store", 1), role("driver", 1), role("workers", 2)
    in_order = {"startupPolicyOrder": "InOrder"}
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "full", *roles, startupPolicy=in_order))

    scene.kubelet.succeed(*scene.running(workload, store=1, driver=1, workers=2))

    scene.completed(workload)


def test_a_stage_may_count_on_what_a_finishing_role_gives_back(scene, scheduler):
    scene.nodes(3)
    roles = role("store", 1), role("prepare", 2), role("train", 2, after={"store": "Ready", "prepare": "Complete"})
    workload = scene.cluster.create(jobset(scene.namespace(scheduler), "mixed", *roles))
    pods = scene.running(workload, store=1, prepare=2)

    scene.kubelet.succeed(*(pod for pod in pods if role_of(pod) == "prepare"))

    scene.kubelet.succeed(*scene.running(workload, store=1, train=2))
    scene.completed(workload)
