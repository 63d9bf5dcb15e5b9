"""Runs Kueue and the Kopf handler beside Gangkeeper."""

import json
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from benchmarks import upstream
from benchmarks.cluster import Cluster, is_for_volcano
from benchmarks.contenders import Contender, dry_runs
from benchmarks.figures import InvalidMeasurement
from benchmarks.manifests import QUEUE, manifest
from benchmarks.webhook_configuration import Endpoint, new_endpoint, register
from webhook.model import kinds
from webhook.model.tree import Json
from webhook.sandbox.process import Process, run

KUEUE, KOPF = "Kueue", "Kopf"

# Kueue reads a key pair from this fixed path even with metrics off, so it gets an /etc of its own.
_WITH_PRIVATE_ETC = (
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t tmpfs tmpfs /etc && mkdir -p /etc/kueue/metrics && ln -s "$0" /etc/kueue/metrics/certs && exec "$@"',
)


def absent() -> dict[str, str]:
    """The peers that cannot run on this machine, and why."""
    reasons = {}
    if not upstream.program("kueue"):
        reasons[KUEUE] = f"there is no `bin/kueue` under `${upstream.VARIABLE}`"
    elif not upstream.crds():
        reasons[KUEUE] = "it needs the real CRDs"
    elif not shutil.which("unshare") or run([*_WITH_PRIVATE_ETC, "/", "true"], check=False).returncode:
        reasons[KUEUE] = "it needs a private mount namespace, and `unshare` cannot make one here"
    if not find_spec("kopf"):
        reasons[KOPF] = "the `bench` extra is not installed"
    return reasons


@contextmanager
def running(cluster: Cluster) -> Iterator[list[Contender]]:
    """Start the peers that can run on this machine, and yield them once each one patches JobSets."""
    contenders, missing = [], absent()
    with ExitStack() as stack:
        for name, start in ((KUEUE, _start_kueue), (KOPF, _start_kopf)):
            if name not in missing:
                endpoint = new_endpoint(cluster, name.lower())
                cluster.add(manifest(kinds.NAMESPACE, endpoint.name))
                process, contender = start(cluster, endpoint)
                stack.callback(process.kill)
                _wait_until_patching(process, contender)
                contenders.append(contender)
        yield contenders


def _wait_until_patching(process: Process, contender: Contender) -> None:
    def patches() -> bool:
        try:
            dry_runs(contender, roles=2, count=1)
        except (InvalidMeasurement, ProcessLookupError):
            return False
        return True

    process.wait_until(patches, "patch a JobSet")


def _start_kueue(cluster: Cluster, endpoint: Endpoint) -> tuple[Process, Contender]:
    for obj in _kueues_queues(endpoint.name):
        cluster.add(obj)
    register(cluster, endpoint, endpoint.name, "-jobset-x-k8s-io-v1alpha2-jobset")
    configuration = {
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "webhook": {"host": "127.0.0.1", "port": endpoint.port, "certDir": str(endpoint.folder)},
        "health": {"healthProbeBindAddress": "0"},
        "metrics": {"bindAddress": "0"},
        "leaderElection": {"leaderElect": False},
        "internalCertManagement": {"enable": False},
        "featureGates": {"VisibilityOnDemand": False},
        "integrations": {"frameworks": ["batch/job", "jobset.x-k8s.io/jobset"]},
    }
    file = endpoint.folder / "configuration.json"
    file.write_text(json.dumps(configuration))
    command = [str(upstream.program("kueue")), f"--kubeconfig={cluster.plane.kubeconfig}", f"--config={file}"]
    process = Process(KUEUE, [*_WITH_PRIVATE_ETC, endpoint.folder, *command], cluster.plane.logs / "kueue.log")

    def suspended(jobset: Json) -> bool:
        return jobset["spec"].get("suspend") is True

    return process, Contender(KUEUE, cluster.api, endpoint.name, (process.pid,), suspended, "kueue.x-k8s.io/queue-name")


def _kueues_queues(namespace: str) -> list[Json]:
    quotas = {"cpu": "100k", "memory": "1Pi", "nvidia.com/gpu": "8192"}
    flavor = {"name": "gpus", "resources": [{"name": name, "nominalQuota": quota} for name, quota in quotas.items()]}
    groups = [{"coveredResources": list(quotas), "flavors": [flavor]}]
    return [
        manifest(kinds.FLAVOR, "gpus"),
        manifest(kinds.CLUSTER_QUEUE, QUEUE, spec={"namespaceSelector": {}, "resourceGroups": groups}),
        manifest(kinds.LOCAL_QUEUE, QUEUE, namespace, spec={"clusterQueue": QUEUE}),
    ]


def _start_kopf(cluster: Cluster, endpoint: Endpoint) -> tuple[Process, Contender]:
    register(cluster, endpoint, endpoint.name)
    handler = Path(__file__).with_name("kopf_handler.py")
    command = [sys.executable, "-m", "kopf", "run", "--standalone", "--all-namespaces", "--quiet", str(handler)]
    env = {"KUBECONFIG": str(cluster.plane.kubeconfig), "PORT": str(endpoint.port), "CERT_DIR": str(endpoint.folder)}
    process = Process(KOPF, command, cluster.plane.logs / "kopf.log", env)
    return process, Contender(KOPF, cluster.api, endpoint.name, (process.pid,), is_for_volcano)
