"""`/validate` reuses the decision of `/mutate` only if neither the object nor the cluster has changed in between."""

import json
import ssl
from base64 import b64decode

import httpx
import jsonpatch
import msgspec
import pytest

from tests.cluster import eventually
from tests.manifests import container, job, jobset, role, template
from tests.waiting import open_queue
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.tree import put
from webhook.server.passed import PassedObjects


@pytest.mark.parametrize(
    ("path", "value", "revision", "reused"),
    [
        (("metadata", "uid"), "given by the API server", 1, True),
        (("metadata", "uid"), "given by the API server", 2, False),
        (("spec", "parallelism"), 64, 1, False),
        (("spec", "suspend"), 0, 1, False),
        (("metadata", "labels", keys.QUEUE), "other", 1, False),
        (("metadata", "annotations", keys.DECISION), "{}", 1, False),
        (("metadata", "ownerReferences"), [{"uid": "1"}], 1, False),
        (("metadata", "namespace"), "other", 1, False),
        (("metadata", "name"), "other", 1, False),
    ],
)
def test_only_the_same_object_and_cache_count_as_passed(path, value, revision, reused):
    passed = PassedObjects()
    passed.add(job(suspend=False), 1)
    head = put(job(suspend=False), path, value)
    spec = json.dumps(head["spec"]).encode()
    assert passed.take(put(head, ("spec",), None), spec, revision) is reused


def test_a_spec_as_the_api_server_writes_it_is_not_parsed(cluster, monkeypatch):
    pod = template(container({"cpu": "1"}) | {"command": ["sh", "-c", "prepare <in >out && train é"]})
    ns = cluster.namespace()
    stored = cluster.create(jobset(role("workers", pod=pod), name="train", namespace=ns))
    text = cluster.http.get(f"/apis/{kinds.JOB_SET.api_version}/namespaces/{ns}/jobsets/train").content
    spec = msgspec.json.decode(text, type=dict[str, msgspec.Raw])["spec"]
    monkeypatch.delattr("webhook.server.passed.deep_json")
    passed = PassedObjects()
    passed.add(stored, 1)
    assert passed.take(stored, bytes(spec), 1)


def test_a_queue_that_closes_between_the_hooks_is_noticed(gangkeeper, admin, ns):
    def answer(hook, obj):
        request = {"uid": "1", "operation": "CREATE", "object": obj}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        url = f"https://127.0.0.1:{gangkeeper.replica.port}/{hook}/enforce"
        return httpx.post(url, json=review, verify=ssl._create_unverified_context(), trust_env=False).json()["response"]

    name = open_queue(admin)
    first, second = (job(name=each, namespace=ns, labels={keys.QUEUE: name}) for each in ("first", "second"))
    eventually(lambda: admin.dry_run(second) and not admin.warnings)
    mutated = jsonpatch.apply_patch(first, json.loads(b64decode(answer("mutate", first)["patch"])))
    admin.patch_status(Ref(kinds.QUEUE, name), {"state": "Closed"})
    eventually(lambda: admin.refusal_of(second))
    assert "QueueClosed" in answer("validate", mutated)["status"]["message"]
