"""A GitOps tool applies each kind's unchanged file while the webhook is down, and again when it is back."""

import pytest

from tests.cluster import Refused
from tests.conformance.examples import example
from tests.manifests import runtime
from tests.operations.site import deployed
from webhook.model import keys
from webhook.model.record import record_of
from webhook.model.tree import dig, put
from webhook.sandbox.control_plane import ControlPlane
from webhook.workloads import INTEGRATIONS

KINDS = [kind for kind in INTEGRATIONS.values() if kind.has_finished and not kind.has_explicit_group]
WAYS = (["apply"], ["apply", "--server-side"], ["replace"])
FORGERIES = (
    {"labels": {keys.ADMITTED: None}},
    {"labels": {keys.SUSPENDED: "requeue"}},
    {"annotations": {keys.DECISION: "{}"}},
    {"annotations": {keys.LIFETIME: "{}"}},
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("every-kind")) as plane, deployed(plane) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def operated(site):
    site.cluster.create(runtime())
    namespace = site.namespace()
    return [site.cluster.create(put(example(kind), ("metadata", "namespace"), namespace)) for kind in KINDS]


@pytest.fixture(scope="module")
def applied(site):
    """The files, each with the way in which it is applied and with what was stored."""
    files = []
    for way in WAYS:
        namespace = site.namespace()
        workloads = [put(example(kind), ("metadata", "namespace"), namespace) for kind in KINDS]
        first = ["create"] if way == ["replace"] else way
        site.cluster.kubectl(*first, "--filename=-", stdin={"apiVersion": "v1", "kind": "List", "items": workloads})
        files += [(way, workload, site.cluster.get(workload)) for workload in workloads]
    site.kill(*site.replicas)
    return files


def assert_unchanged(site, files):
    for way, workload, first in files:
        now = site.cluster.get(workload)
        assert (now["spec"], record_of(now)) == (first["spec"], record_of(first)), (way, workload["kind"])


def apply_again(site, files, *, check):
    for way in WAYS:
        # The API server fills in fields of a Job and of a Pod that it then does not let a replacement drop.
        items = [
            one for how, one, _ in files if how == way and (way != ["replace"] or one["kind"] not in ("Job", "Pod"))
        ]
        site.cluster.kubectl(
            *way, "--filename=-", stdin={"apiVersion": "v1", "kind": "List", "items": items}, check=check
        )


def test_our_fields_survive(site, applied):
    apply_again(site, applied, check=False)
    assert_unchanged(site, applied)


@pytest.mark.parametrize("metadata", FORGERIES)
def test_nothing_of_ours_can_be_removed_or_forged(site, applied, metadata):
    for _, workload, _ in applied[: len(KINDS)]:
        with pytest.raises(Refused, match=r"restore\.mutate\.gangkeeper\.io"):
            site.cluster.patch(workload, {"metadata": metadata})


@pytest.mark.usefixtures("applied")
def test_an_operator_or_kueue_is_not_stopped(site, operated):
    for kind, workload in zip(KINDS, operated, strict=True):
        now = site.cluster.patch(workload, {"metadata": {"annotations": {"note": "a"}, "finalizers": ["a.example/b"]}})
        assert now["metadata"]["finalizers"] == ["a.example/b"]
        if kind.suspend:
            assert dig(site.cluster.patch(workload, put({}, kind.suspend, True)), *kind.suspend)


def test_the_files_apply_again_once_the_webhook_is_back(site, applied):
    """This test must come last, because it ends the outage."""
    site.start()
    apply_again(site, applied, check=True)
    assert_unchanged(site, applied)
