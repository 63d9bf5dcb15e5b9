"""The chart on a real API server. The cluster is shared, so the webhook configurations are only dry runs."""

import pytest

from tests.chart.helm import EVERY_OPTION, MODES, every, render
from tests.cluster import eventually, unique

OTHERS_CRDS = ("cert-manager.io/v1", "monitoring.coreos.com/v1")


@pytest.mark.parametrize("mode", MODES)
def test_the_api_server_accepts_every_mode_under_restricted_pod_security(cluster, mode):
    namespace = cluster.namespace({"pod-security.kubernetes.io/enforce": "restricted"})
    manifests = render(EVERY_OPTION | MODES[mode], name="a" * 53, namespace=namespace)
    for manifest in manifests:
        if manifest["kind"] == "ServiceAccount":
            cluster.create(manifest)
        elif manifest["apiVersion"] not in OTHERS_CRDS:
            cluster.dry_run(manifest)
        assert cluster.warnings == []  # An unknown field would give a warning.
    deployments = every(manifests, "Deployment")
    assert len(deployments) == 2
    for deployment in deployments:
        spec = deployment["spec"]["template"]["spec"]
        cluster.dry_run(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod", "namespace": namespace}, "spec": spec}
        )


@pytest.mark.parametrize("mode", ["disabled", "off", "enforce", "warn", "audit"])
def test_the_api_server_accepts_the_webhook_configurations_for_every_default_mode(cluster, mode):
    manifests = render({"defaults": {"mode": mode}, "exemptNamespaces": ["infra"]})
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        for entry in cluster.dry_run(*every(manifests, kind))["webhooks"]:
            exempt = entry["namespaceSelector"]["matchExpressions"][0]
            assert exempt["operator"] == "NotIn"
            assert {"gangkeeper-system", "kube-system", "infra"} <= set(exempt["values"])


def find_drift(rendered, stored, path=""):
    """Yield the paths that differ. The API server may add a key to a map, but not inside a list or an atomic map."""
    if isinstance(rendered, dict) and not path.endswith(("matchConstraints", "Selector", "selector", "roleRef")):
        for key, value in rendered.items():
            yield from find_drift(value, (stored or {}).get(key), f"{path}.{key}")
    elif rendered != stored:
        yield f"{path}: {rendered} is stored as {stored}"


@pytest.mark.parametrize("values", [{}, EVERY_OPTION, MODES["provided"]], ids=["defaults", "every option", "provided"])
def test_every_rendered_list_equals_the_stored_one(cluster, values):
    """Otherwise Argo CD and Flux would report the release as out of sync for ever."""
    manifests = render(values, name=unique("gangkeeper"), namespace=cluster.namespace())
    manifests = [manifest for manifest in manifests if manifest["apiVersion"] not in OTHERS_CRDS]
    drift = [
        path for manifest in manifests for path in find_drift(manifest, cluster.dry_run(manifest), manifest["kind"])
    ]
    assert drift == []


@pytest.fixture
def rights(cluster):
    """Installs the chart's RBAC, and gives a function that says what one of its accounts may do."""
    created = []

    def install(values):
        name, namespace = unique("gangkeeper"), cluster.namespace()
        for manifest in render(values, name=name, namespace=namespace):
            if manifest["apiVersion"] == "rbac.authorization.k8s.io/v1":
                created.append(cluster.create(manifest))

        def may(verb, resource, named="", account=""):
            plural, _, group = resource.partition(".")
            attributes = {"verb": verb, "group": group, "resource": plural, "namespace": namespace}
            spec = {
                "user": f"system:serviceaccount:{namespace}:{name}{account}",
                "resourceAttributes": attributes | {"name": named.format(name)},
            }
            review = cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", json={"spec": spec})
            return review["status"]["allowed"]

        eventually(lambda: may("watch", "namespaces") and may("update", "leases.coordination.k8s.io", "{}"))
        return may

    yield install
    for manifest in created:
        cluster.delete(manifest)


MUTATING_WEBHOOKS = "mutatingwebhookconfigurations.admissionregistration.k8s.io"


def test_the_webhook_may_write_only_its_own_objects(rights):
    may = rights(EVERY_OPTION)
    assert may("update", "secrets", "{}-tls")
    assert may("patch", MUTATING_WEBHOOKS, "{}")
    assert may("create", "queues.scheduling.volcano.sh")
    assert not may("get", "secrets", "other")
    assert not may("create", "secrets")
    assert not may("list", "configmaps")
    assert not may("patch", MUTATING_WEBHOOKS, "other")
    assert not may("create", MUTATING_WEBHOOKS)
    assert not may("create", "pods")
    assert may("patch", "jobs.batch")
    assert not may("delete", "jobs.batch")
    assert not may("list", "namespaces", account="-api")


def test_switching_a_feature_off_removes_its_rights(rights):
    off = {"kueue": {"mirror": False}, "events": {"waitingSeconds": 0}, "lifetime": {"suspendWorkloads": False}}
    may = rights(MODES["certManager"] | off)
    assert not may("patch", "jobs.batch")
    assert not may("list", "events")
    assert not may("get", "secrets", "{}-tls")
    assert not may("patch", MUTATING_WEBHOOKS, "{}")
    assert not may("create", "queues.scheduling.volcano.sh")
