"""The node check on seeded clusters and jobs, with the real scheduler as the judge.

A dry run in a namespace with fixed nodes gives the check's verdict. The same job is then submitted where the check is
off. An exhaustive search says which jobs were impossible, since a scheduler may also fail to pack one that is not.
"""

import pytest

from tests.e2e.projects import JOBSET, VOLCANO
from tests.e2e.scene import is_bound, is_turned_down, soon, workload_of
from tests.manifests import bare_pod, jobset, template
from tests.nodes.generated import case, fits
from webhook.model import kinds
from webhook.model.tree import put

PROJECTS = (VOLCANO, JOBSET)
VALUES = {
    "nodes": {"extendedResourceToleration": False},  # This API server does not run that plugin.
    "podGroups": {"minResources": False},  # Otherwise the impossible jobs would keep others from being tried.
}
BATCHES = [range(first, first + 50) for first in range(0, 200, 50)]
_READY = [{"type": "Ready", "status": "True"}]


@pytest.mark.parametrize("seeds", BATCHES, ids=lambda seeds: f"{seeds[0]}-{seeds[-1]}")
def test_volcano_starts_nothing_that_the_node_check_refuses(scene, seeds, record_property):
    cases, cluster = [case(seed) for seed in seeds], scene.cluster
    checked, unchecked = scene.namespace(nodes="fixed"), scene.namespace(nodes="autoscaled")
    _add_nodes(scene, [node for each in cases for node in each.nodes], checked)

    refusals = {each.name: cluster.refusal_of(jobset(*each.roles, namespace=checked)) for each in cases}
    refused = {name for name, refusal in refusals.items() if refusal}
    assert all("gangkeeper.io" in refusals[name] and "node" in refusals[name] for name in refused), refusals

    for each in cases:
        cluster.create(jobset(*each.roles, name=each.name, namespace=unchecked))
    started = _started(scene, unchecked, sum(_pods_of(each) for each in cases))
    impossible = {each.name for each in cases if not fits(each.nodes, each.roles)}

    assert not {name: refusals[name] for name in refused & started}
    assert refused <= impossible
    assert not started & impossible
    assert len(started) >= 0.9 * (len(cases) - len(impossible))  # The control: only the nodes hold jobs back.
    record_property("Node check: jobs", len(cases))
    record_property("Node check: started by Volcano", len(started))
    record_property("Node check: impossible", len(impossible))
    record_property("Node check: impossible, and missed", len(impossible - refused))


def _add_nodes(scene, nodes, checked):
    """Returns once they are ready, and the webhook has seen them all."""
    for node in nodes:
        scene.cluster.create(put(node, ("status", "conditions"), _READY))
    scene.nodes(1, labels={"last": checked})
    soon(lambda: "node.kubernetes.io/" not in str([each["spec"] for each in scene.cluster.list(kinds.NODE)]))
    too_large = bare_pod(template(gpus=9, nodeSelector={"last": checked}), namespace=checked)
    soon(lambda: "more than 8" in scene.cluster.refusal_of(too_large))


def _started(scene, namespace, pods):
    """Waits until the scheduler has considered every pod, and returns the jobs of which it has placed any."""

    def considered():
        return sum(is_bound(pod) or is_turned_down(pod) for pod in scene.cluster.list(kinds.POD, namespace)) == pods

    soon(considered, timeout=180, interval=1)
    scene.another_round("volcano")
    return {workload_of(pod) for pod in scene.cluster.list(kinds.POD, namespace) if is_bound(pod)}


def _pods_of(each):
    return sum(role["template"]["spec"]["parallelism"] for role in each.roles)
