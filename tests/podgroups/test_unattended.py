"""Which gangs KAI may evict by itself."""

import pytest
from msgspec.structs import replace

from tests.core import admitted, cache_of, codes, stored
from tests.kai import kai_namespace, kai_queue
from tests.manifests import bare_pod, template
from tests.operator_manifests import mpi_job, pod_of, pytorch_job, ray_cluster, ray_job, worker_group
from webhook import workloads
from webhook.config.settings import load_settings
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.record import FIRST_RULES, record_of, with_record
from webhook.model.tree import put
from webhook.podgroups.wanted import StoredWorkload, wanted_gangs

STATE = (kai_namespace(), kai_queue())
GRACE_PERIOD = "kai.scheduler/staleness-grace-period"
NEVER = {keys.RECOVERY_TIMEOUT: "never"}
V1_MPI_JOB = mpi_job() | {"apiVersion": "kubeflow.org/v1"}
BROKEN = ("Running", "Running", "Pending")


def grace_period_of(obj, phases=BROKEN, *state, values=None):
    """The first phase is that of the head or the launcher. Only a Pending pod has no node."""
    cache = cache_of(*STATE, *state)
    workload = workloads.read(kind_of(obj), obj, cache)
    first, workers = (role.name for role in workload.roles)
    pods = [pod_of(obj, workers if index else first, index, phase) for index, phase in enumerate(phases)]
    pods = [pod if pod["status"]["phase"] == "Pending" else put(pod, ("spec", "nodeName"), "a") for pod in pods]
    (wanted,) = wanted_gangs(StoredWorkload(workload, record_of(obj), pods), cache, load_settings(values or {}))
    return wanted.group.manifest["spec"].get("stalenessGracePeriod")


def asking_for(period, obj):
    return put(obj, ("metadata", "annotations", GRACE_PERIOD), period)


@pytest.mark.parametrize(
    ("obj", "phases", "period"),
    [
        (ray_cluster(), BROKEN, None),
        (ray_cluster(), ("Pending", "Running", "Running"), None),
        (ray_cluster(), ("Running", "Running", "Failed"), None),
        (ray_cluster(), ("Running", "Running"), None),
        (V1_MPI_JOB, BROKEN, None),
        (ray_cluster(), ("Running",) * 3, "-1s"),
        (ray_cluster(), ("Pending",) * 3, "-1s"),
        (ray_cluster(worker_group(minReplicas=1)), BROKEN, "-1s"),
        (ray_cluster(enableInTreeAutoscaling=True), BROKEN, "-1s"),
        (ray_cluster(labels=NEVER), BROKEN, "-1s"),
        (V1_MPI_JOB, ("Succeeded", "Running", "Running"), "-1s"),
        (mpi_job(), BROKEN, "-1s"),
        (pytorch_job(), BROKEN, "-1s"),
    ],
)
def test_kai_may_evict_only_a_broken_gang_that_cannot_be_requeued(obj, phases, period):
    assert grace_period_of(stored(obj, *STATE), phases) == period


def test_the_namespace_and_the_chart_still_decide():
    obj = stored(ray_cluster(), *STATE)
    assert grace_period_of(obj, BROKEN, kai_namespace(NEVER)) == "-1s"
    assert grace_period_of(obj, values={"defaults": {"recoveryTimeout": "never"}}) == "-1s"
    assert grace_period_of(obj, values={"kai": {"stalenessGracePeriod": "1h"}}) == "1h"


def test_a_cluster_that_was_admitted_under_the_first_rules_is_not_evicted():
    obj = stored(ray_cluster(), *STATE)
    record = record_of(obj)
    assert grace_period_of(with_record(obj, replace(record, policy=replace(record.policy, rules=FIRST_RULES)))) == "-1s"


@pytest.mark.parametrize(
    ("asked", "period"), [("1h30m", "1h30m"), ("0", "0"), ("-5s", "-1s"), ("1d", "-1s"), ("999999h" * 3, "-1s")]
)
def test_a_clusters_own_grace_period_counts_if_kai_can_read_it(asked, period):
    on_template = ray_cluster(pod=template(annotations={GRACE_PERIOD: asked}))
    for obj in (asking_for(asked, ray_cluster()), on_template):
        assert grace_period_of(stored(obj, *STATE)) == period


@pytest.mark.parametrize(
    ("obj", "is_ignored"),
    [(ray_cluster(), False), (ray_job(), False), (V1_MPI_JOB, False), (mpi_job(), True), (bare_pod(), True)],
)
def test_a_grace_period_gets_a_warning_only_where_it_is_ignored(obj, is_ignored):
    assert ("KaiKeyIgnored" in codes(admitted(asking_for("5m", obj), *STATE).warnings)) == is_ignored
