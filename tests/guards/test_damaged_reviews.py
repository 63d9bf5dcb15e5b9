"""No damaged review makes the core raise. An exception would be a 500, which a hook that fails open lets through."""

from random import Random

import pytest

from tests.core import SETTINGS, cache_of
from tests.guards.damage import damaged, state_in, workloads_in
from tests.manifests import hived_config, job, namespace, owned_by
from webhook import workloads
from webhook.admission.preview import review_create
from webhook.admission.restore import restore_edits
from webhook.admission.update import review_update
from webhook.model import keys
from webhook.model.kinds import kind_of
from webhook.model.record import record_of
from webhook.model.shape import METADATA
from webhook.model.tree import patch_between, put
from webhook.schedulers import SCHEDULER_NAMES
from webhook.server import response

ROUNDS = 12
EXAMPLES = workloads_in("ml")


def cluster_with(random, *objects):
    labels = {keys.SCHEDULER: random.choice(["volcano", *SCHEDULER_NAMES]), keys.PRIORITY_CLASS: "low"}
    labels |= {"pod-security.kubernetes.io/enforce": "restricted"}
    allowed = random.choice([{}, {keys.ALLOWED_QUEUES: "default", keys.ALLOWED_PRIORITY_CLASSES: "low"}])
    return cache_of(*state_in("ml"), namespace(labels, allowed), *objects)


def is_a_review(obj):
    """The API server sends no object with damaged labels, annotations or owners."""
    metadata = obj["metadata"]
    maps = [metadata.get("labels") or {}, metadata.get("annotations") or {}]
    return not METADATA.faults(metadata) and all(None not in each.values() for each in maps)


def created(obj, cache):
    decision = review_create(kind_of(obj), obj, cache, SETTINGS)
    stored = decision.to_store(obj)
    assert response.answer_with_patch(patch_between(obj, stored))["allowed"]
    assert response.verdict(decision)["allowed"] == (not decision.errors)
    return put(stored, ("metadata", "uid"), "1")


@pytest.mark.parametrize("index", range(len(EXAMPLES)), ids=lambda index: f"{index}-{EXAMPLES[index]['kind']}")
def test_a_damaged_review_gets_an_answer(index):
    random, example, kind = Random(index), EXAMPLES[index], kind_of(EXAMPLES[index])
    for _ in range(ROUNDS):
        cache = cluster_with(random)
        stored = created(example, cache)
        new, copy, old = (damaged(each, random) for each in (example, stored, stored))
        for obj in filter(is_a_review, (new, copy)):
            created(obj, cache)
        for obj, before in ((new, stored), (copy, stored), (example, old), (copy, old)):
            if is_a_review(obj) and is_a_review(before):
                updated = restore_edits(kind, obj, before, cache, SETTINGS)
                assert response.answer_with_patch(patch_between(obj, updated))["allowed"]
                assert record_of(before) or not record_of(updated)
                response.verdict(review_update(kind, updated, before, cache, SETTINGS))
        for relation in workloads.INTEGRATIONS[kind].children if is_a_review(old) else ():
            child = random.choice([each for each in EXAMPLES if kind_of(each) is relation.kind])
            labels = {"jobset.sigs.k8s.io/replicatedjob-name": random.choice(["workers", "b"])}
            child = random.choice([child, damaged(child, random)])
            if is_a_review(child):
                created(owned_by(put(child, ("metadata", "labels"), labels), stored), cluster_with(random, old))


@pytest.mark.parametrize("env", [[{"name": []}], 1, "text"])
def test_a_variable_is_restored_beside_others_that_are_malformed(env):
    cache = cache_of(namespace({keys.SCHEDULER: "hived"}), hived_config())
    stored, path = created(job(), cache), ("spec", "template", "spec", "containers", 0, "env")
    for new, old in ((put(job(), path, env), stored), (job(), put(stored, path, env))):
        assert record_of(restore_edits(kind_of(new), new, old, cache, SETTINGS)) == record_of(stored)
