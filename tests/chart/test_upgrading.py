import pytest

from tests.cluster import Cluster
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.release import install_chart, upgrade_chart


@pytest.mark.cluster
def test_upgrade_and_rollback_keep_what_the_replicas_wrote_and_uninstall_leaves_no_webhook():
    with ControlPlane(crds=()) as plane, Cluster(plane) as cluster:
        release = install_chart(plane)
        secret = Ref(kinds.SECRET, f"{release.name}-tls", release.namespace)
        configuration = Ref(kinds.MUTATING_WEBHOOKS, release.name)
        entries = [
            {"name": entry["name"], "clientConfig": {"caBundle": "AAAA"}}
            for entry in cluster.get(configuration)["webhooks"]
        ]
        cluster.patch(configuration, {"webhooks": entries}, "strategic")
        cluster.patch(secret, {"data": {"ca.crt": "AAAA"}})

        def authorities():
            bundles = {entry["clientConfig"].get("caBundle") for entry in cluster.get(configuration)["webhooks"]}
            return bundles | {cluster.get(secret).get("data", {}).get("ca.crt")}

        upgrade_chart(release, {"defaults": {"mode": "audit"}})
        assert authorities() == {"AAAA"}
        plane.helm("rollback", release.name, "1", f"--namespace={release.namespace}")
        assert authorities() == {"AAAA"}

        plane.helm("uninstall", release.name, f"--namespace={release.namespace}")
        assert cluster.list(kinds.MUTATING_WEBHOOKS) == cluster.list(kinds.VALIDATING_WEBHOOKS) == []
        assert cluster.find(secret) is None
