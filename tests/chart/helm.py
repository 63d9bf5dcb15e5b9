"""Renders the chart with `helm template`, which needs no cluster."""

import json

import yaml

from webhook.sandbox.bundled import CHART
from webhook.sandbox.process import run
from webhook.sandbox.programs import find_programs

PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
MODES = {
    "selfManaged": {},
    "certManager": {"tls": {"mode": "certManager"}},
    "issuerRef": {"tls": {"mode": "certManager", "certManager": {"issuerRef": {"name": "corporate"}}}},
    "provided": {"tls": {"mode": "provided", "provided": {"secretName": "mine", "caBundle": PEM}}},
}
EVERY_OPTION = {
    "api": {"enabled": True, "tls": {"secretName": "api"}, "from": [{"podSelector": {}}]},
    "networkPolicy": {"enabled": True, "from": [{"ipBlock": {"cidr": "10.0.0.0/28"}}]},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "dashboard": {"enabled": True},
    "prometheusRule": {"enabled": True, "labels": {"release": "prometheus"}},
    "status": {"clusterRole": True},
    "imagePullSecrets": [{"name": "pull"}],
    "priorityClassName": "system-cluster-critical",
    "tolerations": [{"operator": "Exists"}],
    "topologySpreadConstraints": [{"topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
    "podLabels": {"team": "platform"},
    "podAnnotations": {"note": "a: b"},
}


def template(values=None, name="gangkeeper", namespace="gangkeeper-system"):
    command = [find_programs().helm, "template", name, CHART, f"--namespace={namespace}", "--values=-"]
    return run(command, json.dumps(values or {})).stdout


def render(values=None, **release):
    return [manifest for manifest in yaml.safe_load_all(template(values, **release)) if manifest]


def every(manifests, kind):
    return [manifest for manifest in manifests if manifest["kind"] == kind]


def one(manifests, kind):
    [manifest] = every(manifests, kind)
    return manifest
