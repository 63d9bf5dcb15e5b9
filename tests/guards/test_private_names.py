"""The webhook's port tells nobody the names of a namespace's objects. `check` does, with its user's own rights."""

import json

import pytest

from tests.admission.test_references import mounting
from tests.cluster import eventually
from tests.commands import run
from tests.guards.stranger import post_review
from tests.manifests import GROUP_NAME, job, manifest, pod_group, runtime, template, trainjob
from tests.quotas.test_claimed_devices import claim_template, devices
from tests.waiting import open_queue
from webhook.gangs.claimed_devices import CLAIM
from webhook.model import keys, kinds
from webhook.model.tree import put

SECRET, GUESS = "merger-plans", "merger-plan5"
_STORAGE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
_DEVICES = {"devices": {"requests": [{"name": "gpus", "exactly": devices(count=1)}]}}

# For each kind: an object with the secret name, and a workload that misspells it.
CASES = {
    "claim": (manifest(kinds.VOLUME_CLAIM, SECRET, spec=_STORAGE), job(pod=mounting(GUESS))),
    "account": (manifest(kinds.SERVICE_ACCOUNT, SECRET), job(pod=template(serviceAccountName=GUESS))),
    "PodGroup": (pod_group(SECRET), job(pod=template(annotations={GROUP_NAME: GUESS}))),
    "ResourceClaim": (
        manifest(CLAIM, SECRET, spec=_DEVICES),
        job(pod=template(resourceClaims=[{"name": "gpus", "resourceClaimName": GUESS}])),
    ),
    "ResourceClaimTemplate": (
        put(claim_template({"exactly": devices(count=1)}), ("metadata", "name"), SECRET),
        job(pod=template(resourceClaims=[{"name": "gpus", "resourceClaimTemplateName": GUESS}])),
    ),
    "runtime": (
        manifest(kinds.RUNTIME, SECRET, spec=runtime()["spec"]),
        put(trainjob(GUESS), ("spec", "runtimeRef", "kind"), kinds.RUNTIME.name),
    ),
}


def answers_to(gangkeeper, obj):
    return json.dumps([post_review(gangkeeper, path, obj) for path in ("/mutate", "/validate", "/validate/enforce")])


@pytest.mark.parametrize("kind", CASES)
def test_a_near_name_is_given_by_check_and_not_by_the_webhook(gangkeeper, admin, ns, tmp_path, kind):
    private, guessing = (put(obj, ("metadata", "namespace"), ns) for obj in CASES[kind])
    admin.create(private)
    (tmp_path / "job.json").write_text(json.dumps(guessing))

    checked = run("check", gangkeeper.plane.kubeconfig, "--cluster", "--output=json", tmp_path / "job.json")
    answers = answers_to(gangkeeper, guessing)

    assert f'Did you mean \\"{SECRET}\\"?' in checked.out
    assert f'\\"{GUESS}\\" does not exist' in answers
    assert SECRET not in answers


def test_a_queue_is_still_suggested(gangkeeper, admin, ns):
    name = open_queue(admin)
    eventually(lambda: f'\\"{name}\\"?' in answers_to(gangkeeper, job(namespace=ns, labels={keys.QUEUE: name + "x"})))
