"""A caller who can reach the test replica's port, and has no credential."""

import httpx

from tests.cluster import ref_of
from tests.operations.clients import unverified


def post_review(gangkeeper, path, obj, uid="1"):
    """Return the response to a review of a new object."""
    ref = ref_of(obj)
    version = {"group": ref.kind.group, "version": ref.kind.versions[0]}
    request = {
        "uid": uid,
        "operation": "CREATE",
        "kind": version | {"kind": ref.kind.name},
        "resource": version | {"resource": ref.kind.plural},
        "namespace": ref.namespace,
        "userInfo": {"username": "anyone"},
        "object": obj,
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    url = f"https://127.0.0.1:{gangkeeper.replica.port}{path}"
    answer = httpx.post(url, json=review, verify=unverified(), trust_env=False, timeout=60)
    return answer.raise_for_status().json()["response"]
