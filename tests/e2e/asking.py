"""Asks `gangkeeper status`, and the Events, as a researcher would."""

import json
import sys

from tests.cluster import ref_of
from tests.e2e.scene import soon
from webhook.model import kinds
from webhook.sandbox.process import run

IMPATIENT = {"events": {"waitingSeconds": 4}}


def print_status(scene, *arguments):
    kubeconfig = f"--kubeconfig={scene.cluster.control_plane.kubeconfig}"
    return run([sys.executable, "-m", "webhook", "status", *arguments, kubeconfig]).stdout


def read_status(scene, *arguments):
    return json.loads(print_status(scene, *arguments, "--output=json"))


def await_cause(scene, workload, cause, saying=""):
    ref = ref_of(workload)

    def check():
        [report] = read_status(scene, f"{ref.kind.name.lower()}/{ref.name}", "-n", ref.namespace)["workloads"]
        assert report["cause"] == cause, report
        assert saying in (report["message"] or ""), report
        return report

    return soon(check, interval=1)


def await_event(scene, workload, reason):
    def find():
        fields = f"involvedObject.uid={workload['metadata']['uid']},source=gangkeeper"
        events = scene.cluster.list(kinds.EVENT, workload["metadata"]["namespace"], fields=fields)
        assert reason in [event["reason"] for event in events], [event["message"] for event in events]
        return next(event["message"] for event in events if event["reason"] == reason)

    return soon(find)


def await_next_second(scene, workload):
    """Times of creation are in whole seconds."""
    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe", "namespace": "default"}}
    created = workload["metadata"]["creationTimestamp"]
    soon(lambda: scene.cluster.dry_run(probe)["metadata"]["creationTimestamp"] > created)
