"""Each alert fires when its cause is there, and no other alert fires with it.

A scenario is an hour of samples from one replica, one sample a minute, in promtool's notation: "0+2x60" starts at 0
and adds 2 sixty times, and "_x20" is twenty missing samples. It lists only the series that differ from HEALTHY.
"""

import re
from typing import NamedTuple

import pytest
import yaml

from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.controllers.lifetime.metrics import LifetimeMetrics
from webhook.sandbox.process import run
from webhook.server.metrics import Metrics

OURS = 'namespace="gangkeeper-system", service="gangkeeper"'
DAY = 24 * 3600

LEADER = "gangkeeper_leader{}"
EXPIRY = "gangkeeper_certificate_expiry_timestamp_seconds{}"
STALENESS = 'gangkeeper_view_staleness_seconds{resource="namespaces"}'
FAILED_REVIEWS = 'gangkeeper_reviews_total{hook="mutate", kind="Job", result="error"}'
CONTROLLER_ERRORS = 'gangkeeper_controller_errors_total{controller="podgroups"}'
REQUEUES = "gangkeeper_most_requeues_in_a_row{}"
FAST_REVIEWS = 'gangkeeper_review_duration_seconds_bucket{hook="mutate", le="0.25"}'
AUDITED_ERRORS = 'gangkeeper_findings_total{code="QueueNotFound", severity="error", mode="audit"}'

HEALTHY = {
    "up{}": "1x60",
    LEADER: "1x60",
    EXPIRY: f"{60 * DAY}x60",  # promtool's clock starts at 0.
    STALENESS: "0x60",
    CONTROLLER_ERRORS: "0x60",
    FAST_REVIEWS: "0+100x60",
    'gangkeeper_review_duration_seconds_bucket{hook="mutate", le="1"}': "0+100x60",
    'gangkeeper_review_duration_seconds_bucket{hook="mutate", le="+Inf"}': "0+100x60",
    'gangkeeper_reviews_total{hook="mutate", kind="Job", result="allowed"}': "0+100x60",
    'gangkeeper_findings_total{code="QueueNotFound", severity="error", mode="enforce"}': "0+1x60",
    'gangkeeper_findings_total{code="TpuSplit", severity="warning", mode="audit"}': "0+1x60",
}


class Scenario(NamedTuple):
    series: dict[str, str]
    firing: str | None = None  # The alert that fires at the end of the hour.


SCENARIOS = {
    "all is well": Scenario({}),
    "the replica does not answer": Scenario({"up{}": "1x55 0x4"}, "GangkeeperDown"),
    "there is no replica": Scenario(dict.fromkeys(HEALTHY, "_x60"), "GangkeeperDown"),
    "one scrape fails": Scenario({"up{}": "1x59 0"}),
    "nobody leads": Scenario({LEADER: "1x55 0x4"}, "GangkeeperHasNoLeader"),
    "the leader changes": Scenario({LEADER: "1x59 0"}),
    "a review fails for the first time": Scenario({FAILED_REVIEWS: "_x58 1x2"}, "GangkeeperReviewsFail"),
    "a review fails again": Scenario({FAILED_REVIEWS: "1x57 2x2"}, "GangkeeperReviewsFail"),
    "a review failed long ago": Scenario({FAILED_REVIEWS: "_x20 1x40"}),
    "one review in ten is slow": Scenario({FAST_REVIEWS: "0+90x60"}, "GangkeeperIsSlow"),
    "a watch stays broken": Scenario({STALENESS: "0x56 0+60x3"}, "GangkeeperViewIsStale"),
    "a watch has just broken": Scenario({STALENESS: "0x57 0+60x2"}),
    "a controller keeps failing": Scenario({CONTROLLER_ERRORS: "0x39 0+4x20"}, "GangkeeperControllerFails"),
    "a controller fails once": Scenario({CONTROLLER_ERRORS: "0x57 1x2"}),
    "a job is requeued for the second time in a row": Scenario({REQUEUES: "1x50 2x9"}),
    "a job is requeued for the third time in a row": Scenario({REQUEUES: "2x50 3x9"}, "GangkeeperKeepsRequeueing"),
    "the certificate has six days left": Scenario({EXPIRY: f"{6 * DAY}x60"}, "GangkeeperCertificateExpires"),
    "audit finds an error for the first time": Scenario({AUDITED_ERRORS: "_x50 1x10"}, "GangkeeperWouldRefuse"),
    "audit finds an error again": Scenario({AUDITED_ERRORS: "1x50 2x9"}, "GangkeeperWouldRefuse"),
    "audit found an error over an hour ago": Scenario({AUDITED_ERRORS: "1x60"}),
}


def test_promtool_accepts_the_rules(promtool, rules):
    done = run([promtool, "check", "rules", rules], check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("scenario", SCENARIOS.values(), ids=SCENARIOS)
def test_exactly_the_expected_alert_fires(promtool, rules, tmp_path, scenario):
    series = [
        {"series": name.replace("{", f"{{{OURS}, "), "values": values}
        for name, values in (HEALTHY | scenario.series).items()
    ]
    firing = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "60m",
        "exp_samples": [{"labels": f'{{alertname="{scenario.firing}"}}', "value": 1}] if scenario.firing else [],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    file = tmp_path / "test.yaml"
    file.write_text(yaml.safe_dump({"rule_files": [str(rules)], "tests": [test]}))
    done = run([promtool, "test", "rules", file], check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_a_scenario_in_which_it_fires(rules):
    alerts = {rule["alert"] for group in yaml.safe_load(rules.read_text())["groups"] for rule in group["rules"]}
    assert alerts == {scenario.firing for scenario in SCENARIOS.values()} - {None}


def test_the_rules_name_only_metrics_that_a_replica_exports(rules):
    metrics = Metrics(WatchCache(load_settings({})), lambda: 1)
    LifetimeMetrics(metrics.registry)
    exported = {family.name for family in metrics.registry.collect()}
    named = {re.sub("_(total|bucket)$", "", name) for name in re.findall(r"gangkeeper_\w+", rules.read_text())}
    assert named
    assert named <= exported
