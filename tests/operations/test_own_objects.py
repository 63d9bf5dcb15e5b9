"""The release's Secret and PriorityClass, with the chart's own roles and admission policies."""

import pytest

from tests.cluster import Cluster, Refused, eventually
from tests.doctor.site import Site
from tests.gangkeeper import installed
from tests.operations.workloads import bare_pod
from webhook.model.kinds import SECRET, Ref
from webhook.model.tree import dig, put
from webhook.sandbox.release import upgrade_chart, wait_until_admitting


@pytest.fixture(scope="module")
def running(plane):
    with installed(plane) as gangkeeper:
        yield gangkeeper


def test_only_the_releases_namespace_may_use_its_priority_class(running):
    def make_pod(namespace):
        return put(bare_pod(namespace), ("spec", "priorityClassName"), "gangkeeper-webhook")

    cluster = running.cluster
    assert cluster.dry_run(make_pod(running.release.namespace))["spec"]["priority"] == 1_000_000_000
    assert "only for Gangkeeper's own pods" in cluster.refusal_of(make_pod(cluster.namespace()))


def test_a_deleted_secret_is_reported_and_made_again_and_stays_in_the_release(running):
    cluster, release, replica = running.cluster, running.release, running.replica
    secret = Ref(SECRET, "gangkeeper-tls", release.namespace)
    cluster.delete(secret)
    eventually(lambda: dig(cluster.find(secret), "data", "tls.crt"))
    wait_until_admitting(release, replica.process)

    replica.kill()
    cluster.delete(secret)
    problems = Site(running.plane, cluster).problems()
    assert ("ReplicasNotReady", str(secret)) in [(problem["code"], problem["subject"]) for problem in problems]

    own = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": secret.name, "namespace": secret.namespace}}
    other = put(own, ("metadata", "name"), "other")
    token = put(own, ("metadata", "annotations", "kubernetes.io/service-account.name"), "default")
    with Cluster(running.plane, running.plane.service_account_token(release.namespace, release.name)) as account:
        for write in account.create, account.apply:
            with pytest.raises(Refused, match="forbidden"):
                write(other)
        with pytest.raises(Refused, match="only an Opaque Secret"):
            account.apply(token | {"type": "kubernetes.io/service-account-token"})

    replica.start()
    wait_until_admitting(release, replica.process)
    data = cluster.get(secret)["data"]
    upgrade_chart(release, {})
    assert cluster.get(secret)["data"] == data
    cluster.delete(secret)
    eventually(lambda: cluster.find(secret))
    running.plane.helm("uninstall", release.name, f"--namespace={release.namespace}")
    assert cluster.find(secret) is None
