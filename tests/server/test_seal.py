"""`/validate` reuses the decision of `/mutate` only if neither the object nor the cluster has changed in between."""

import json
import ssl
from base64 import b64decode

import httpx
import jsonpatch
import msgspec
import orjson
import pytest

from tests.cluster import eventually
from tests.core import SETTINGS, admitted
from tests.manifests import container, jobset, queue, role, template
from tests.waiting import open_queue
from webhook.admission.decision import Decision
from webhook.cluster.watch_cache import WatchCache
from webhook.model import codes, keys, kinds
from webhook.model.finding import warning
from webhook.model.kinds import Ref
from webhook.model.record import record_of
from webhook.model.tree import put
from webhook.server.seal import add_seal, read_seal

CLEAN = Decision("enforce", {})


def unseal(obj, state=b"a"):
    spec = json.dumps(obj["spec"], sort_keys=True, separators=(",", ":")).encode()
    return read_seal(put(obj, ("spec",), None), spec, state)


@pytest.mark.parametrize(
    ("path", "value", "state", "reused"),
    [
        (("metadata", "uid"), "given by the API server", b"a", True),
        (("metadata", "uid"), "given by the API server", b"b", False),
        (("spec", "replicatedJobs", 0, "replicas"), 64, b"a", False),
        (("spec", "suspend"), 0, b"a", False),
        (("metadata", "labels", keys.QUEUE), "other", b"a", False),
        (("metadata", "annotations", keys.MIN_MEMBER), "1", b"a", False),
        (("metadata", "annotations", keys.DECISION), "{}", b"a", False),
        (("metadata", "ownerReferences"), [{"uid": "1"}], b"a", False),
        (("metadata", "namespace"), "other", b"a", False),
        (("metadata", "name"), "other", b"a", False),
    ],
)
def test_a_seal_holds_only_for_the_same_object_and_state(path, value, state, reused):
    mutated = admitted(jobset(suspend=False)).obj
    sealed = add_seal(mutated, CLEAN, b"a")
    assert record_of(sealed) == record_of(mutated)
    assert bool(unseal(put(sealed, path, value), state)) is reused


def test_a_seal_carries_the_warnings_and_covers_them():
    mutated = admitted(jobset(role("warnings"), role("seal"))).obj
    findings = (warning(codes.OBJECT_NOT_FOUND, "spec", 'claim "é" does not exist.', "Create it."),)
    sealed = add_seal(mutated, Decision("warn", {}, findings), b"a")
    assert record_of(sealed) == record_of(mutated)
    assert (unseal(sealed).mode, unseal(sealed).findings) == ("warn", findings)
    assert unseal(add_seal(mutated, CLEAN, b"a")).findings == ()
    reworded = sealed["metadata"]["annotations"][keys.DECISION].replace("Create", "Ignore")
    assert unseal(put(sealed, ("metadata", "annotations", keys.DECISION), reworded)) is None


@pytest.mark.parametrize(("warnings", "annotation_bytes"), [(100, 0), (10, 254 * 2**10)])
def test_warnings_that_would_take_too_much_room_get_no_seal(warnings, annotation_bytes):
    mutated = admitted(jobset(annotations={"notes": "x" * annotation_bytes})).obj
    findings = (warning(codes.OBJECT_NOT_FOUND, "spec", "x" * 100),) * warnings
    assert add_seal(mutated, Decision("enforce", {}, findings), b"a") is mutated


def test_a_seal_holds_for_a_spec_as_the_api_server_writes_it(cluster):
    pod = template(container({"cpu": "1"}) | {"command": ["sh", "-c", "prepare <in >out && train é"]})
    ns = cluster.namespace()
    stored = cluster.create(add_seal(admitted(jobset(role("workers", pod=pod), namespace=ns)).obj, CLEAN, b"a"))
    text = cluster.http.get(f"/apis/{kinds.JOB_SET.api_version}/namespaces/{ns}/jobsets/train").content
    assert read_seal(stored, bytes(msgspec.json.decode(text, type=dict[str, msgspec.Raw])["spec"]), b"a")


def test_a_stores_digest_depends_only_on_what_it_holds():
    def digest_after(*changes):
        cache = WatchCache(SETTINGS)
        store = cache.stores[kinds.QUEUE]
        for name, obj in changes:
            store._set(("", name), obj and store._entry(obj))
        return cache.digest()

    first, second = ("a", queue("a")), ("b", queue("b"))
    assert digest_after(first, second) == digest_after(("c", queue("c")), second, first, ("c", None))
    assert digest_after(first, second) != digest_after(first, ("b", queue("b", "Closed")))


def test_a_sealed_warning_reaches_the_user_once_and_is_counted_once(gangkeeper, admin, ns):
    pod = put(template(), ("spec", "volumes"), [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}])
    obj = jobset(role("workers", pod=pod), namespace=ns, labels={keys.QUEUE: open_queue(admin)})
    eventually(lambda: '"warnings":' in admin.dry_run(obj)["metadata"]["annotations"][keys.DECISION])
    before = gangkeeper.metric("gangkeeper_findings_total", code=codes.OBJECT_NOT_FOUND)
    admin.dry_run(obj)
    assert [text.endswith("[ObjectNotFound]") for text in admin.warnings] == [True]
    assert gangkeeper.metric("gangkeeper_findings_total", code=codes.OBJECT_NOT_FOUND) == before + 1


def test_a_digest_changes_when_a_watch_falls_silent():
    cache = WatchCache(SETTINGS)
    cache.stores[kinds.QUEUE]._trust_for(1)
    current = cache.digest()
    eventually(lambda: cache.digest() != current)


def test_a_queue_that_closes_between_the_hooks_is_noticed(gangkeeper, admin, ns):
    def answer(hook, obj):
        request = {"uid": "1", "operation": "CREATE", "object": obj}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        url = f"https://127.0.0.1:{gangkeeper.replica.port}/{hook}/enforce"
        return httpx.post(
            url,
            content=orjson.dumps(review, option=orjson.OPT_SORT_KEYS),
            headers={"content-type": "application/json"},
            verify=ssl._create_unverified_context(),
            trust_env=False,
        ).json()["response"]

    name = open_queue(admin)
    first, second = (jobset(name=each, namespace=ns, labels={keys.QUEUE: name}) for each in ("first", "second"))
    eventually(lambda: admin.dry_run(second) and not admin.warnings)
    mutated = jsonpatch.apply_patch(first, json.loads(b64decode(answer("mutate", first)["patch"])))
    assert '"seal"' in mutated["metadata"]["annotations"][keys.DECISION]
    admin.patch_status(Ref(kinds.QUEUE, name), {"state": "Closed"})
    eventually(lambda: admin.refusal_of(second))
    assert "QueueClosed" in answer("validate", mutated)["status"]["message"]


def test_metadata_that_is_too_deep_to_digest_has_no_seal():
    sealed = add_seal(admitted(jobset()).obj, CLEAN, b"a")
    assert unseal(put(sealed, ("metadata", "labels", "deep"), json.loads("[" * 300 + "]" * 300))) is None
