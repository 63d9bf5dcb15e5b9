"""A small synchronous client for tests against the real API server."""

import json
import re
import secrets
import ssl
import time

import httpx

from webhook.model import kinds
from webhook.model.kinds import Kind, Ref

_PATCHES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


class Refused(Exception):
    """The API server answered with an error. `str()` is its message."""

    def __init__(self, status, message):
        super().__init__(message)
        self.status = status
        self.message = message


def eventually(check, timeout=60, interval=0.05):
    """Call `check` until it returns something true, and return that.

    A failed assertion, a refusal or a connection error is retried until `timeout` seconds have passed.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except (AssertionError, Refused, httpx.TransportError):
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


def ref_of(target):
    """Return the Ref of a manifest of any kind, or of all the objects of a Kind. A Ref is returned as it is."""
    if isinstance(target, Ref):
        return target
    if isinstance(target, Kind):
        return Ref(target)
    metadata = target["metadata"]
    group, _, version = target["apiVersion"].rpartition("/")
    kind = kinds.kind_of(target)
    if kind is None:
        plural = re.sub("ys$", "ies", re.sub("ss$", "ses", target["kind"].lower() + "s"))
        kind = Kind(group, (version,), target["kind"], plural, "namespace" in metadata)
    elif version != kind.versions[0]:
        kind = kind._replace(versions=(version,))
    return Ref(kind, metadata.get("name", ""), metadata.get("namespace", "default") if kind.namespaced else "")


class Cluster:
    """A client for the administrator, or for the holder of `token`. A `target` is a Ref, a Kind or a manifest."""

    def __init__(self, control_plane, token=None):
        self.control_plane = control_plane
        self.warnings = []  # The warnings of the last request.
        self.http = httpx.Client(
            base_url=control_plane.url,
            headers={"Authorization": f"Bearer {token or control_plane.token}"},
            verify=ssl.create_default_context(cafile=control_plane.ca_file),
            trust_env=False,
            timeout=60,
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.http.close()

    def request(self, method, path, **options):
        response = self.http.request(method, path, **options)
        self.warnings = [
            re.sub(r"\\(.)", r"\1", header.partition('"')[2][:-1]) for header in response.headers.get_list("warning")
        ]
        if response.is_error:
            is_status = "json" in response.headers.get("content-type", "")
            raise Refused(response.status_code, response.json()["message"] if is_status else response.text)
        return response.json()

    def create(self, manifest, *, dry_run=False):
        path = _path(ref_of(manifest)._replace(name=""))
        return self.request("POST", path, json=manifest, params={"dryRun": "All"} if dry_run else {})

    def dry_run(self, manifest):
        return self.create(manifest, dry_run=True)

    def refusal_of(self, manifest):
        """Return the reason why a dry run is refused, or "" if it is allowed."""
        try:
            self.dry_run(manifest)
        except Refused as refusal:
            return refusal.message
        return ""

    def get(self, target):
        return self.request("GET", _path(ref_of(target)))

    def find(self, target):
        """Return the object, or None if it does not exist."""
        try:
            return self.get(target)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    def list(self, kind, namespace="", *, labels="", fields=""):
        selectors = {"labelSelector": labels, "fieldSelector": fields}
        items = self.request("GET", _path(Ref(kind, namespace=namespace)), params=selectors)["items"]
        return [{"apiVersion": kind.api_version, "kind": kind.name, **item} for item in items]

    def replace(self, manifest):
        return self.request("PUT", _path(ref_of(manifest)), json=manifest)

    def apply(self, manifest, *, manager="tests", force=False):
        """Apply the manifest with server-side apply."""
        return self.request(
            "PATCH",
            _path(ref_of(manifest)),
            json=manifest,
            params={"fieldManager": manager, "force": force},
            headers={"Content-Type": "application/apply-patch+yaml"},
        )

    def patch(self, target, patch, style="merge", *, subresource=""):
        path = f"{_path(ref_of(target))}/{subresource}".rstrip("/")
        return self.request("PATCH", path, json=patch, headers={"Content-Type": _PATCHES[style]})

    def patch_status(self, target, status):
        """Set the status, in place of the controller or kubelet that the sandbox does not run."""
        inline = ref_of(target).kind == kinds.VOLCANO_GROUP
        return self.patch(target, {"status": status}, subresource="" if inline else "status")

    def delete(self, target, cascade="Background"):
        """`cascade` is Background, Foreground, Orphan, or None for the kind's own default."""
        return self.request("DELETE", _path(ref_of(target)), params={"propagationPolicy": cascade} if cascade else {})

    def kubectl(self, *arguments, stdin="", check=True):
        """Run kubectl as the administrator, and return the finished process. `stdin` is text or a manifest."""
        text = stdin if isinstance(stdin, str) else json.dumps(stdin)
        return self.control_plane.kubectl(*arguments, stdin=text, check=check)

    def token(self, namespace, name="default"):
        """Return a token for a service account. The account is created if it does not exist."""
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}}
        self.apply(account)
        return self.request("POST", f"{_path(ref_of(account))}/token", json={"spec": {}})["status"]["token"]

    def namespace(self, labels=None, annotations=None):
        """Create a namespace that is ready for pods, and return its name."""
        name = unique("test")
        metadata = {"name": name, "labels": labels or {}, "annotations": annotations or {}}
        self.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default", "namespace": name}}
        eventually(lambda: self.apply(account))
        return name


def unique(prefix):
    """A name that no other test on the shared cluster uses."""
    return f"{prefix}-{secrets.token_hex(4)}"


def _path(ref):
    root = f"/apis/{ref.kind.api_version}" if ref.kind.group else f"/api/{ref.kind.api_version}"
    scope = f"/namespaces/{ref.namespace}" if ref.namespace else ""
    return f"{root}{scope}/{ref.kind.plural}/{ref.name}".rstrip("/")
