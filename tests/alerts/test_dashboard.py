"""The dashboard's queries, and the query for GPU-hours in the docs, as Prometheus reads them."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.chart.helm import one, render
from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.controllers.lifetime.metrics import LifetimeMetrics
from webhook.sandbox.process import run
from webhook.server.metrics import Metrics

SUFFIXES = {"counter": ("_total",), "histogram": ("_bucket", "_sum", "_count"), "gauge": ("",)}
VARIABLES = {"$__range": "1d", "$__rate_interval": "5m", "$namespace": ".*"}


def find_dashboards(values):
    return [each for each in render(values) if "grafana_dashboard" in each["metadata"].get("labels", ())]


@pytest.fixture(scope="module")
def queries():
    [config_map] = find_dashboards({"dashboard": {"enabled": True}})
    panels = json.loads(config_map["data"]["gangkeeper.json"])["panels"]
    assert all(panel["targets"] for panel in panels)
    written = [target["expr"] for panel in panels for target in panel["targets"]]
    return [re.sub(r"\$\w+", lambda variable: VARIABLES[variable[0]], query) for query in written]


def test_the_dashboard_is_off_by_default():
    assert find_dashboards({}) == []


def test_each_query_is_valid(promtool, queries, tmp_path):
    rules = [{"record": f"query_{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    done = run([promtool, "check", "rules", tmp_path / "rules.yaml"], check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_query_names_a_metric_that_a_replica_exports(queries):
    metrics = Metrics(WatchCache(load_settings({})), lambda: 1)
    LifetimeMetrics(metrics.registry)
    families = [*metrics.registry.collect(), *metrics.usage_registry.collect()]
    exported = {family.name + suffix for family in families for suffix in SUFFIXES[family.type]}
    for query in queries:
        [name] = re.findall(r"(\w+)\{", query)
        assert name in {*exported, "up"}


def test_prometheus_is_told_to_keep_the_workloads_namespace():
    monitor = one(render({"serviceMonitor": {"enabled": True}}), "ServiceMonitor")
    assert monitor["spec"]["endpoints"][0]["honorLabels"] is True


def test_gpu_hours_add_up_across_queues_and_a_change_of_leader(promtool, tmp_path):
    [query] = re.findall(r"```promql\n(.*)\n```", Path("docs/usage.md").read_text())
    # There are two samples a minute. Team ml holds 8 GPUs for two hours and 16 more for half an hour.
    held = {
        'namespace="ml", queue="a", pod="first", resource="nvidia.com/gpu"': "_ 8x119 stale",
        'namespace="ml", queue="a", pod="second", resource="nvidia.com/gpu"': "_x121 8x119 stale",
        'namespace="ml", queue="b", pod="first", resource="nvidia.com/gpu"': "_ 16x59 stale",
        'namespace="ml", queue="b", pod="first", resource="google.com/tpu"': "_ 4x59 stale",
        'namespace="vision", queue="a", pod="first", resource="nvidia.com/gpu"': "_ 2x59 stale",
    }
    series = [{"series": f"gangkeeper_accelerators_held{{{key}}}", "values": text} for key, text in held.items()]
    hours = [{"labels": '{namespace="ml"}', "value": 24}, {"labels": '{namespace="vision"}', "value": 1}]
    check = {"expr": query, "eval_time": "3h", "exp_samples": hours}
    test = {"interval": "30s", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yaml").write_text(yaml.safe_dump({"tests": [test]}))
    done = run([promtool, "test", "rules", tmp_path / "test.yaml"], check=False)
    assert done.returncode == 0, done.stdout + done.stderr
