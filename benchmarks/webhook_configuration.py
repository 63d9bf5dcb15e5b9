"""Configures another webhook for the JobSets of one namespace."""

import time
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cluster import Cluster
from benchmarks.manifests import manifest
from webhook.model import kinds
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox.process import free_port

_DAY = 86400


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A loopback port, and a key of the same type as Gangkeeper's."""

    name: str
    port: int
    folder: Path
    authority: bytes

    @property
    def certificate(self) -> Path:
        return self.folder / "tls.crt"

    @property
    def key(self) -> Path:
        return self.folder / "tls.key"


def new_endpoint(cluster: Cluster, name: str) -> Endpoint:
    authority = make_authority(time.time(), _DAY)
    leaf = make_leaf(authority, ["127.0.0.1"], time.time(), _DAY)
    endpoint = Endpoint(name, free_port(), cluster.plane.state / name, authority.certificate_pem)
    endpoint.folder.mkdir()
    endpoint.certificate.write_bytes(leaf.certificate_pem)
    endpoint.key.write_bytes(leaf.key_pem)
    return endpoint


def register(cluster: Cluster, endpoint: Endpoint, namespace: str, suffix: str = "") -> None:
    """Create webhook configurations that call `/validate<suffix>` and `/mutate<suffix>` on the endpoint.

    Both fail closed, so neither call can be skipped unnoticed.
    """
    rule = {
        "operations": ["CREATE"],
        "apiGroups": [kinds.JOB_SET.group],
        "apiVersions": kinds.JOB_SET.versions,
        "resources": [kinds.JOB_SET.plural],
    }
    for kind, verb in ((kinds.VALIDATING_WEBHOOKS, "validate"), (kinds.MUTATING_WEBHOOKS, "mutate")):
        webhook = {
            "name": f"{verb}.{endpoint.name}.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "rules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "clientConfig": {
                "url": f"https://127.0.0.1:{endpoint.port}/{verb}{suffix}",
                "caBundle": b64encode(endpoint.authority).decode(),
            },
        }
        cluster.add(manifest(kind, endpoint.name, webhooks=[webhook]))
