import re

from webhook.model import keys
from webhook.sandbox.bundled import CHART
from webhook.sandbox.process import free_port
from webhook.sandbox.replica import Replica


def test_the_api_server_calls_the_replica(gangkeeper):
    namespace = gangkeeper.cluster.namespace({keys.MODE: "enforce"})
    before = gangkeeper.metric("gangkeeper_reviews_total", result="patched")
    pod = {"containers": [{"name": "main", "image": "trainer"}]}
    stored = gangkeeper.cluster.dry_run(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one", "namespace": namespace}, "spec": pod}
    )
    assert stored["spec"]["schedulerName"] == "volcano"
    assert gangkeeper.metric("gangkeeper_reviews_total", result="patched") > before
    assert gangkeeper.log()


def test_a_second_replica_starts_on_its_own_port_and_stops_cleanly(gangkeeper):
    with Replica(gangkeeper.release, free_port(), flags=["--shutdown-delay=0"]) as second:
        assert second.ready()
        second.stop()
        assert second.process.status == 0
        assert not second.ready()
    assert gangkeeper.replica.ready()


def test_every_metric_that_an_alert_uses_is_served(gangkeeper):
    rules = (CHART / "templates" / "prometheusrule.yaml").read_text()
    page = gangkeeper.replica.get("/metrics")
    used = {name.removesuffix("_bucket") for name in re.findall(r"gangkeeper_\w+", rules)}
    assert used
    assert used <= set(re.findall(r"# TYPE (\w+)", page))
