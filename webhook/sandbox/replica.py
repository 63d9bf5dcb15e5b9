"""Runs a replica of the webhook as a process on this machine.

This does the kubelet's job for the installed Deployment. The arguments, the mounted files and the service account all
come from the chart, so a mistake in any of them shows up here too.
"""

import base64
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from webhook.model.tree import Json
from webhook.sandbox.process import Process, SandboxError, fetch
from webhook.sandbox.release import Release


class Replica:
    """One webhook process. A `with` block starts it, and kills it at the end.

    `port` defaults to the port that the API server calls. `api_server` replaces the API server's address, for example
    with a proxy's. `flags` come after the chart's arguments, so they override them.
    """

    def __init__(
        self,
        release: Release,
        port: int | None = None,
        *,
        api_server: str | None = None,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.release = release
        self.port = port or release.port
        self.log = release.plane.logs / f"webhook-{self.port}.log"
        self._api_server = api_server
        self._flags = flags
        self._env = env
        self.root = Path(tempfile.mkdtemp(prefix="replica-", dir=release.plane.state))  # The container's `/`.

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def start(self, *, wait: bool = True) -> None:
        """Start the replica from the current Deployment, and wait for /readyz. A stopped replica can start again."""
        plane = self.release.plane
        pod = self._read("apis/apps/v1", "deployments", self.release.name)["spec"]["template"]["spec"]
        [container] = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            self._mount(volumes[mount["name"]], self.root / mount["mountPath"].lstrip("/"))
        token = plane.service_account_token(self.release.namespace, pod["serviceAccountName"])
        kubeconfig = plane.write_kubeconfig(self.root / "kubeconfig", token, self._api_server)
        arguments = [
            argument.replace("=/", f"={self.root}/")
            for argument in container["args"]
            if not argument.startswith(("--host=", "--port="))
        ]
        arguments += ["--host=127.0.0.1", f"--port={self.port}", f"--kubeconfig={kubeconfig}", *self._flags]
        env = {"TMPDIR": str(self.root / "tmp"), **(self._env or {})}
        self.process = Process("the webhook", [sys.executable, "-P", "-m", "webhook", *arguments], self.log, env)
        try:
            if wait:
                self.process.wait_until(self.ready, "become ready")
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Send SIGTERM, and wait until the replica has finished its requests and exited."""
        self.process.stop()

    def kill(self) -> None:
        self.process.kill()

    def ready(self) -> bool:
        return self.get("/readyz") is not None

    def get(self, path: str) -> str | None:
        """Return the body of a 200 response, or None. Like a kubelet's probe, this does not check the certificate."""
        body = fetch(self.port, path)
        return None if body is None else body.decode()

    def _mount(self, volume: Json, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if "configMap" in volume:
            for name, text in self._read("api/v1", "configmaps", volume["configMap"]["name"])["data"].items():
                (folder / name).write_bytes(text.encode())
        elif "secret" in volume:
            for name, data in self._read("api/v1", "secrets", volume["secret"]["secretName"]).get("data", {}).items():
                (folder / name).write_bytes(base64.b64decode(data))

    def _read(self, api: str, plural: str, name: str) -> Json:
        obj = self.release.plane.read(f"/{api}/namespaces/{self.release.namespace}/{plural}/{name}")
        if obj is None:
            raise SandboxError(f"cannot start the webhook: {plural}/{name} is not in {self.release.namespace}")
        return obj
