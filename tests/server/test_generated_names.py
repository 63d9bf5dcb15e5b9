"""The API server does not try again when a name that a webhook chose is taken, so that name must be free."""

import base64
import json

import pytest

from tests.cluster import eventually
from tests.guards.stranger import post_review
from tests.manifests import bare_pod, job, jobset
from tests.operator_manifests import pytorch_job, ray_job


@pytest.mark.parametrize("make", [job, jobset, bare_pod, pytorch_job, ray_job])
def test_a_draw_that_repeats_gets_another_name(gangkeeper, admin, ns, make):
    """A name is drawn from the review's UID. Repeating a UID gives at once what takes thousands of jobs by chance."""
    unnamed = make() | {"metadata": {"generateName": "sweep-", "namespace": ns}}

    def draw():
        patch = json.loads(base64.b64decode(post_review(gangkeeper, "/mutate", unnamed, uid="repeated")["patch"]))
        return next(change["value"] for change in patch if change["path"] == "/metadata/name")

    taken = draw()
    assert draw() == taken
    admin.create(make(name=taken, namespace=ns))

    eventually(lambda: draw() != taken)
    admin.create(make(name=draw(), namespace=ns))
