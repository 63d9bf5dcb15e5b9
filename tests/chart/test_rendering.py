import base64
from collections import Counter

import pytest
import yaml

from tests.chart.helm import EVERY_OPTION, MODES, PEM, every, one, render, template
from webhook import __version__
from webhook.config.settings import SETTINGS, load_settings
from webhook.model.tree import dig
from webhook.policy import defaults
from webhook.sandbox.bundled import CHART
from webhook.sandbox.process import SandboxError


def pod_template(values=None):
    return one(render(values), "Deployment")["spec"]["template"]


def test_two_renders_are_byte_identical():
    assert template(EVERY_OPTION) == template(EVERY_OPTION)


@pytest.mark.parametrize("mode", ["selfManaged", "certManager"])
def test_an_injected_ca_bundle_is_left_out(mode):
    manifests = render(MODES[mode])
    for kind in ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"):
        configuration = one(manifests, kind)
        assert not any("caBundle" in entry["clientConfig"] for entry in configuration["webhooks"])
        source = configuration["metadata"]["annotations"].get("cert-manager.io/inject-ca-from")
        assert source == ("gangkeeper-system/gangkeeper" if mode == "certManager" else None)


def test_a_provided_ca_is_in_every_entry():
    entries = one(render(MODES["provided"]), "MutatingWebhookConfiguration")["webhooks"]
    assert {base64.b64decode(entry["clientConfig"]["caBundle"]).decode() for entry in entries} == {PEM}


def test_each_tls_mode_has_secrets_of_its_own():
    issued = [each["spec"]["secretName"] for each in every(render(MODES["certManager"]), "Certificate")]
    own = one(render(), "Secret")
    assert len({*issued, own["metadata"]["name"]}) == 3
    assert "data" not in own
    assert pod_template(MODES["certManager"])["spec"]["volumes"][-1]["secret"]["secretName"] in issued


def test_the_chart_and_the_package_have_the_same_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__


def test_policy_reaches_the_pods_and_restarts_them():
    values = {"defaults": {"mode": "off", "queue": "123"}, "exemptNamespaces": ["infra"]}
    mounted = yaml.safe_load(one(render(values), "ConfigMap")["data"]["values.yaml"])
    settings = load_settings(mounted)
    assert (settings[defaults.MODE], settings[defaults.QUEUE], "infra" in settings.exempt_namespaces) == (
        "off",
        "123",
        True,
    )
    assert all(dig(mounted, *each.path) == each.default for each in SETTINGS if each.path[0] not in values)
    assert mounted["tls"]["selfManaged"]["caLifetimeSeconds"] == 315360000
    assert pod_template(values)["metadata"]["annotations"] != pod_template()["metadata"]["annotations"]


def test_the_webhook_has_the_charts_priority_class_unless_the_values_name_one():
    own = one(render(), "PriorityClass")
    assert (own["metadata"]["name"], own["value"]) == (pod_template()["spec"]["priorityClassName"], 1_000_000_000)
    assert not every(render({"priorityClassName": "mine"}), "PriorityClass")
    assert pod_template({"priorityClassName": "mine"})["spec"]["priorityClassName"] == "mine"


@pytest.mark.parametrize("default", ["disabled", "enforce", "warn"])
def test_a_selector_that_names_a_mode_names_it_in_every_letter_case(default):
    entries = one(render({"defaults": {"mode": default}}), "ValidatingWebhookConfiguration")["webhooks"]
    selectors = [term for entry in entries for term in entry["namespaceSelector"]["matchExpressions"]]
    lists = [term["values"] for term in selectors if term["key"] == "gangkeeper.io/mode" and "values" in term]
    assert lists
    for values in lists:
        spellings = Counter(value.lower() for value in set(values))
        assert spellings == {mode: 2 ** len(mode) for mode in spellings}


def test_a_digest_takes_the_place_of_the_tag():
    digest = "sha256:" + "a" * 64
    [container] = pod_template({"image": {"tag": "1", "digest": digest}})["spec"]["containers"]
    assert container["image"] == f"gangkeeper@{digest}"


def test_each_service_selects_only_its_own_pods():
    manifests = render(EVERY_OPTION)
    for service in every(manifests, "Service"):
        selected = [
            deployment["metadata"]["name"]
            for deployment in every(manifests, "Deployment")
            if service["spec"]["selector"].items() <= deployment["spec"]["template"]["metadata"]["labels"].items()
        ]
        assert selected == [service["metadata"]["name"]]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"defaults": {"mode": "enforced"}}, "mode"),
        ({"defaults": {"mode": False}}, "mode"),  # An unquoted `off`.
        ({"kinds": None}, "kinds"),
        ({"nodes": {"watch": None}}, "nodes.watch must not be null"),
        ({"replicaCount": 3}, "replicaCount"),
        ({"exemptNamespaces": "infra"}, "exemptNamespaces"),
        ({"hived": {"configMap": "no-namespace"}}, "configMap"),
        ({"webhook": {"timeoutSeconds": 31}}, "timeoutSeconds"),
        ({"webhook": {"port": 443}}, "port"),
        ({"hostNetwork": True}, "the kubelet listens on 10250"),
        ({"api": {"enabled": True}}, "api.tls.secretName"),
        ({"tls": {"mode": "provided", "provided": {"caBundle": PEM}}}, "tls.provided.secretName"),
        ({"tls": {"mode": "provided", "provided": {"secretName": "mine", "caBundle": "LS0t"}}}, "as PEM"),
        ({"tls": {"mode": "provided", "provided": {"secretName": "a", "caBundle": "PRIVATE KEY"}}}, "private key"),
        ({"tls": {"mode": "provided", "provided": {"secretName": "gangkeeper-tls", "caBundle": PEM}}}, "another"),
        ({"tls": {"client": {"caBundle": PEM}}}, "go together"),
        ({"tls": {"client": {"commonName": "kube-apiserver"}}}, "go together"),
        ({"tls": {"client": {"caBundle": "LS0t", "commonName": "kube-apiserver"}}}, "must be PEM"),
        ({"tls": {"client": {"caBundle": PEM + "PRIVATE KEY", "commonName": "kube-apiserver"}}}, "private key"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(values, cause):
    with pytest.raises(SandboxError, match=cause):
        template(values)


@pytest.mark.parametrize("watch", [True, False])
def test_the_right_to_read_nodes_goes_with_the_node_check(watch):
    manifests = render({"nodes": {"watch": watch}})
    assert any("nodes" in rule["resources"] for rule in one(manifests, "ClusterRole")["rules"]) == watch
    assert yaml.safe_load(one(manifests, "ConfigMap")["data"]["values.yaml"])["nodes"]["watch"] == watch
