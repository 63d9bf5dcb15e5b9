"""The node check on seeded clusters and jobs, with Volcano's scheduler as the judge.

A dry run in a namespace with fixed nodes gives the check's verdict. The same pods are then given to the scheduler as
one PodGroup, where Gangkeeper is off. An exhaustive search says which jobs were impossible, because a scheduler can
also fail to pack a job that fits.
"""

import pytest

from tests.e2e.programs import start_volcano_scheduler, stock_volcano_config
from tests.e2e.projects import JOBSET, VOLCANO
from tests.e2e.scene import is_bound, soon
from tests.e2e.upstream import UPSTREAM, Project
from tests.manifests import GROUP_NAME, bare_pod, jobset, node, pod_group, role, template
from tests.nodes.generated import Case, case, fits
from webhook.model import keys, kinds
from webhook.model.tree import annotations_of, dig, labels_of, put
from webhook.sandbox.control_plane import ControlPlane

# Only the scheduler runs, and only once everything is stored. That keeps hundreds of nodes and pods cheap.
PROJECTS = (Project(programs=("vc-scheduler",), crds=(*VOLCANO.crds, *JOBSET.crds)),)
VALUES = {"nodes": {"extendedResourceToleration": False}}  # This API server does not run that admission plugin.
LAST = Case("last", [node("last", labels={"case": "last"})], [role("main", 1, template(nodeSelector={"case": "last"}))])


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory, projects):
    """A cluster whose nodes stay ready without a kubelet."""
    crds = tmp_path_factory.mktemp("crds")
    for file in UPSTREAM.crds(projects):
        (crds / file.name).symlink_to(file)
    with ControlPlane(
        tmp_path_factory.mktemp("test_nodes"),
        crds=crds,
        api_server_flags=["--disable-admission-plugins=TaintNodesByCondition"],
        manager_flags=["--controllers=*,-node-lifecycle-controller,-ttl-controller"],
    ) as plane:
        yield plane


def test_volcano_starts_nothing_that_the_node_check_refuses(gangkeeper, cluster, programs, record_property):
    cases = [case(seed) for seed in range(200)]
    for each in (*cases, LAST):
        for machine in each.nodes:
            cluster.create(put(machine, ("status", "conditions"), [{"type": "Ready", "status": "True"}]))
    refusals, started = _refusals(cluster, cases), _started(cluster, programs, cases)
    impossible = {each.name for each in cases if not fits(each.nodes, each.roles)}

    assert {name: refusals[name] for name in refusals.keys() & started} == {}
    assert refusals.keys() <= impossible
    assert not started & impossible
    assert len(started) >= 0.8 * (len(cases) - len(impossible))  # The control: only the nodes hold jobs back.
    assert len(refusals) >= 0.9 * len(impossible)
    record_property("Node check: jobs", len(cases))
    record_property("Node check: started by Volcano", len(started))
    record_property("Node check: impossible", len(impossible))
    record_property("Node check: impossible, and missed", len(impossible - refusals.keys()))


def _refusals(cluster, cases):
    """Return the message for each job that is refused, once the webhook has seen the last node."""
    namespace = cluster.namespace({keys.MODE: "enforce", keys.NODES: "fixed"})
    too_large = bare_pod(template(gpus=9, nodeSelector={"case": LAST.name}), namespace=namespace)
    soon(lambda: "more than 8" in cluster.refusal_of(too_large))
    answers = {each.name: cluster.refusal_of(jobset(*each.roles, namespace=namespace)) for each in cases}
    refusals = {name: answer for name, answer in answers.items() if answer}
    assert [each for each in refusals.values() if "denied the request" not in each or "node" not in each] == []
    return refusals


def _started(cluster, programs, cases):
    """Return the jobs of which the scheduler places any pod."""
    namespace = cluster.namespace()

    def placed():
        return {annotations_of(pod)[GROUP_NAME] for pod in cluster.list(kinds.POD, namespace) if is_bound(pod)}

    def all_considered():
        return all(dig(group, "status", "conditions") for group in cluster.list(kinds.VOLCANO_GROUP, namespace))

    for each in cases:
        _submit(cluster, each, namespace)
    start_volcano_scheduler(programs, stock_volcano_config())
    soon(all_considered, timeout=300, interval=2)
    _submit(cluster, LAST, namespace)  # Once this one is placed, the scheduler has been through the others again.
    soon(lambda: LAST.name in placed(), timeout=300, interval=2)
    return placed() - {LAST.name}


def _submit(cluster, job, namespace):
    specs = [each["template"]["spec"] for each in job.roles]
    templates = [spec["template"] for spec in specs for _ in range(spec["parallelism"])]
    for number, given in enumerate(templates):
        metadata = {"namespace": namespace, "labels": labels_of(given), "annotations": {GROUP_NAME: job.name}}
        cluster.create(
            bare_pod(put(given, ("spec", "schedulerName"), "volcano"), name=f"{job.name}-{number}", **metadata)
        )
    cluster.create(pod_group(job.name, namespace, minMember=len(templates), queue="default"))
