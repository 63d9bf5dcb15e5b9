"""Runs etcd, kube-apiserver and kube-controller-manager on loopback. By default, no scheduler places a pod."""

import base64
import json
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from webhook.model.kinds import CRD, Kind
from webhook.model.tree import Json, condition
from webhook.pki.certificates import make_authority, make_leaf
from webhook.sandbox.crds import ALL, minimal_crd
from webhook.sandbox.process import Process, fetch, free_port, run
from webhook.sandbox.programs import find_programs

CONTEXT = "gangkeeper-sandbox"

_CERTIFICATE_SECONDS = 365 * 86400


@dataclass(eq=False)
class ControlPlane:
    """An empty cluster that runs for the length of a `with` block.

    `folder` gets the `logs/`, and is temporary by default. `crds` is a folder of CRD manifests, or the kinds
    to make minimal CRDs for. With `audit`, the metadata of each request is written to `audit_log`.
    """

    folder: Path | None = None
    crds: Path | Iterable[Kind] = ALL
    audit: bool = False
    api_server_flags: Sequence[str] = ()
    manager_flags: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.programs = find_programs()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_urlsafe()  # The administrator's token.
        self.etcd_url = f"https://127.0.0.1:{free_port()}"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # This private folder holds the keys and etcd's data. It is always deleted at the end.
            self.state = Path(tempfile.mkdtemp(prefix="gangkeeper-"))
            stack.callback(shutil.rmtree, self.state, ignore_errors=True)
            self.directory = (self.folder or self.state).absolute()
            self.logs = self.directory / "logs"
            self.logs.mkdir(parents=True, exist_ok=True)
            self.audit_log = self.logs / "audit.log"
            self.ca_file = self.state / "apiserver.crt"  # The API server writes this file, and appends its CA.
            manager_token = self._write_credentials()

            stack.callback(self._start_etcd().kill)  # The data is thrown away, so nothing needs a clean stop.
            self.start_api_server()
            stack.callback(self.stop_api_server)
            self.kubeconfig = self.write_kubeconfig(self.state / "admin.kubeconfig", self.token)
            # Garbage collection looks for new kinds only every 30 s, so the CRDs come first.
            self.install_crds(self.crds)
            manager = self._start_controller_manager(manager_token)
            stack.callback(manager.kill)
            manager.wait_until(lambda: self.read("/api/v1/namespaces/default/serviceaccounts/default"), "start")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def start_api_server(self) -> None:
        key = self.state / "service-accounts.key"
        audit = [f"--audit-policy-file={self.state / 'audit.json'}", f"--audit-log-path={self.audit_log}"]
        self._api_server = self._start(
            self.programs.api_server,
            f"--etcd-servers={self.etcd_url}",
            f"--etcd-cafile={self.state / 'etcd-ca.crt'}",
            f"--etcd-certfile={self.state / 'etcd.crt'}",
            f"--etcd-keyfile={self.state / 'etcd.key'}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # Kubernetes refuses a loopback address in Endpoints.
            f"--secure-port={self.port}",
            f"--cert-dir={self.state}",
            f"--token-auth-file={self.state / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--allow-privileged",
            *(audit if self.audit else ()),
            *self.api_server_flags,
        )
        try:
            self._api_server.wait_until(lambda: self._get("/readyz"), "become ready")
        except BaseException:
            self.stop_api_server()
            raise

    def stop_api_server(self) -> None:
        """Kill the API server. This cuts every connection at once, as a crash would."""
        self._api_server.kill()

    @contextmanager
    def scheduling(self) -> Iterator[Process]:
        """Run kube-scheduler for the length of a `with` block."""
        assert self.programs.scheduler
        flags = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0")
        scheduler = self._start(self.programs.scheduler, *flags)
        try:
            yield scheduler
        finally:
            scheduler.kill()

    def install_crds(self, crds: Path | Iterable[Kind]) -> None:
        """Install the CRDs, and wait until the API server serves them."""
        apply = ("apply", "--server-side", "--validate=false", "--filename")
        if isinstance(crds, Path):
            self.kubectl(*apply, crds.absolute())
        elif items := [minimal_crd(kind) for kind in crds]:
            self.kubectl(*apply, "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        self._api_server.wait_until(self._are_crds_established, "establish the CRDs")

    def kubectl(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        own = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.state / 'kubectl'}")
        return run([self.programs.kubectl, *own, *arguments], stdin, check=check)

    def helm(self, *arguments: str | Path, stdin: str = "", check: bool = True) -> subprocess.CompletedProcess[str]:
        return run([self.programs.helm, f"--kubeconfig={self.kubeconfig}", *arguments], stdin, check=check)

    def read(self, path: str) -> Json | None:
        """GET a path from the API server. Returns None for any failure."""
        body = self._get(path)
        return json.loads(body) if body else None

    def serves(self, kind: Kind) -> bool:
        return self.read(f"{_locate(kind)}?limit=1") is not None

    def objects(self, kind: Kind) -> list[Json]:
        """List the objects of a kind in every namespace."""
        items: list[Json] = (self.read(_locate(kind)) or {}).get("items", [])
        return items

    def service_account_token(self, namespace: str, name: str) -> str:
        return self.kubectl("create", "token", name, "--namespace", namespace, "--duration=8760h").stdout.strip()

    def write_kubeconfig(self, path: Path, token: str, server: str | None = None) -> Path:
        """Write a kubeconfig with this token. `server` is another address for the API server, such as a proxy's."""
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": CONTEXT, "user": {"token": token}}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
            "current-context": CONTEXT,
        }
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as private:
            json.dump(config, private, indent=2)
        return Path(private.name).replace(path)

    def _write_credentials(self) -> str:
        manager_token = secrets.token_urlsafe()
        (self.state / "tokens.csv").write_text(
            f"{self.token},admin,admin,system:masters\n{manager_token},system:kube-controller-manager,manager\n"
        )
        key = ec.generate_private_key(ec.SECP256R1())
        pem = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
        (self.state / "service-accounts.key").write_bytes(pem)
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata"}]}
        (self.state / "audit.json").write_text(json.dumps(policy | {"omitStages": ["RequestReceived"]}))
        return manager_token

    def _start_etcd(self) -> Process:
        """Every user of the machine can reach loopback, so both of etcd's ports require a client certificate."""
        authority = make_authority(time.time(), _CERTIFICATE_SECONDS)
        leaf = make_leaf(authority, ["127.0.0.1"], time.time(), _CERTIFICATE_SECONDS, for_clients=True)
        ca_file, cert_file, key_file = (self.state / name for name in ("etcd-ca.crt", "etcd.crt", "etcd.key"))
        ca_file.write_bytes(authority.certificate_pem)
        cert_file.write_bytes(leaf.certificate_pem)
        key_file.write_bytes(leaf.key_pem)
        tls = f"trusted-ca-file={ca_file}", f"cert-file={cert_file}", f"key-file={key_file}", "client-cert-auth"
        peer = f"https://127.0.0.1:{free_port()}"
        return self._start(
            self.programs.etcd,
            f"--data-dir={self.state / 'etcd'}",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            *(f"--{port}{flag}" for port in ("", "peer-") for flag in tls),
            "--unsafe-no-fsync",
            ETCD_UNSUPPORTED_ARCH="arm64",  # etcd 3.4 does not start there without it.
        )

    def _start_controller_manager(self, token: str) -> Process:
        return self._start(
            self.programs.controller_manager,
            f"--kubeconfig={self.write_kubeconfig(self.state / 'manager.kubeconfig', token)}",
            # The webhook configurations recognise the Job controller by its service account.
            "--use-service-account-credentials",
            f"--service-account-private-key-file={self.state / 'service-accounts.key'}",
            f"--root-ca-file={self.ca_file}",
            f"--flex-volume-plugin-dir={self.state / 'volumes'}",  # It creates this folder, by default under /usr.
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            *self.manager_flags,
        )

    def _start(self, program: Path, *flags: str, **env: str) -> Process:
        return Process(program.name, [program, *flags], self.logs / f"{program.name}.log", env)

    def _are_crds_established(self) -> bool:
        crds = self.read(_locate(CRD))
        return crds is not None and all(condition(crd, "Established").get("status") == "True" for crd in crds["items"])

    def _get(self, path: str) -> bytes | None:
        return fetch(self.port, path, self.ca_file, Authorization=f"Bearer {self.token}")


def _locate(kind: Kind) -> str:
    return f"/{'apis' if kind.group else 'api'}/{kind.api_version}/{kind.plural}"
