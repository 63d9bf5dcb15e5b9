"""A generated name is free, because the API server does not try again for a name that a webhook chose."""

import re

from tests.core import SETTINGS, cache_of
from tests.manifests import job
from webhook.admission.decide import decide
from webhook.model import kinds
from webhook.model.tree import put

UNNAMED = put(put(job(), ("metadata", "name"), None), ("metadata", "generateName"), "sweep-")


def name_for(seed, *state):
    return decide(kinds.JOB, UNNAMED, cache_of(*state), SETTINGS, seed).to_store(UNNAMED)["metadata"]["name"]


def test_a_name_that_is_taken_is_not_given_again():
    taken = []
    for _ in range(5):
        taken.append(name_for("the same seed", *(job(name=name) for name in taken)))
    assert len(set(taken)) == 5


def test_the_api_server_can_never_pick_the_same_name():
    for seed in range(200):
        assert re.fullmatch(r"sweep-(?=.*[013y])\w{5}", name_for(str(seed)))
