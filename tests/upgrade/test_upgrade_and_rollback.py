"""From the last release to the working tree and back, on a live cluster. workloads.py lists what runs on it."""

import pytest

from tests.cluster import Cluster
from tests.gangkeeper import log
from tests.upgrade import last_release
from tests.upgrade.workloads import WORKLOADS, apply, is_child_job, prepare, start
from tests.waiting import settle
from webhook.model import keys
from webhook.model.tree import annotations_of, labels_of, put
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.release import upgrade_chart, wait_until_admitting
from webhook.sandbox.replica import Replica
from webhook.sandbox.volcano import open_queues
from webhook.schedulers import coscheduling

pytestmark = pytest.mark.skipif(
    not last_release.is_in_history(),
    reason=f"commit {last_release.COMMIT} is not in this checkout's history. Run `git fetch --unshallow`.",
)

SAME_DEFAULTS = {name: each for name, each in WORKLOADS.items() if not each.has_new_defaults}


class RunningJobs:
    """Every workload that was started so far, and what it looked like at its start."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.started = {}
        self.at_start = {}
        self.rounds = 0

    def start(self, when, workloads):
        for name, started in start(self.cluster, workloads).items():
            self.started[f"{name}, started {when}"] = started
            self.at_start[f"{name}, started {when}"] = self._state(started)

    def assert_unharmed(self):
        """Applies every file again, with a new label so that each is a real update, and then compares.

        A JobSet never updates its Jobs. They are deleted and made again instead, as they are when it restarts.
        """
        self.rounds += 1
        label = ("metadata", "labels", "round")
        again = self.started.values()
        for started in again:
            for job in filter(is_child_job, started.files):
                self.cluster.delete(job)
        apply(self.cluster, ([put(obj, label, str(self.rounds)) for obj in each.files] for each in again))
        settle(self.cluster, self.cluster.namespace({keys.MODE: "enforce"}))
        for name, started in self.started.items():
            assert self._state(started) == self.at_start[name], name

    def _state(self, started):
        """A PodGroup that was deleted and made again, however briefly, has another UID."""
        groups = {each["metadata"]["uid"]: each["spec"] for each in started.groups(self.cluster)}
        return {
            "groups": {uid: (spec.get("minMember"), spec.get("queue")) for uid, spec in groups.items()},
            "objects": [_lasting_part(obj) for obj in started.objects(self.cluster)],
        }


def _lasting_part(obj):
    if not is_child_job(obj):
        return obj["spec"], annotations_of(obj).get(keys.DECISION)
    # A Job that was made again has a new UID in its labels, and the labels of whichever release admitted it.
    pod = obj["spec"]["template"]
    return pod["spec"], annotations_of(pod), labels_of(pod).get(coscheduling.GROUP_NAME)


@pytest.mark.cluster
def test_running_jobs_keep_their_groups_through_an_upgrade_and_a_rollback(tmp_path):
    source = last_release.extract(tmp_path)
    with ControlPlane() as plane, Cluster(plane) as cluster:
        open_queues(plane)
        prepare(cluster)
        release, jobs = last_release.install(plane, source), RunningJobs(cluster)

        # Helm changes the webhook configurations and the roles at once, and the pods follow later. So each replica
        # goes on working for a while under the other release's chart.
        with last_release.replica_of(release, source) as replica:
            wait_until_admitting(release, replica.process)
            jobs.start("before the upgrade", WORKLOADS)
            upgrade_chart(release, {}, "--reset-then-reuse-values")
            jobs.start("during the upgrade", WORKLOADS)
            jobs.assert_unharmed()
            replica.stop()

        with Replica(release, flags=["--shutdown-delay=0"]) as replica:
            wait_until_admitting(release, replica.process)
            jobs.start("after the upgrade with --reuse-values", SAME_DEFAULTS)
            jobs.assert_unharmed()
            upgrade_chart(release, {})
            replica.stop()
            replica.start()
            wait_until_admitting(release, replica.process)
            jobs.start("after the upgrade with the new defaults", SAME_DEFAULTS)
            jobs.assert_unharmed()
            plane.helm("rollback", release.name, "1", f"--namespace={release.namespace}")
            jobs.start("during the rollback", SAME_DEFAULTS)
            replica.stop()

        with last_release.replica_of(release, source) as replica:
            wait_until_admitting(release, replica.process)
            jobs.start("after the rollback", WORKLOADS)
            jobs.assert_unharmed()

        # All these replicas wrote to one log.
        assert [line for line in log(replica) if "traceback" in line] == []
