"""No create fails while certificates or replicas are replaced."""

import signal
from base64 import b64decode
from itertools import pairwise

import pytest

from tests.cluster import eventually
from tests.gangkeeper import metric
from tests.operations.site import deployed
from tests.operations.stream import Stream
from webhook.model.kinds import MUTATING_WEBHOOKS, SECRET, VALIDATING_WEBHOOKS, Ref
from webhook.pki.certificates import expires, read
from webhook.pki.keyring import Keyring

# A leaf is renewed at 16 s and the CA at 28 s, and each step overlaps for 3 s.
VALUES = {"tls": {"selfManaged": {"leafLifetimeSeconds": 24, "caLifetimeSeconds": 42}}}


@pytest.fixture(scope="module")
def site(plane):
    with deployed(plane, VALUES) as running:
        yield running


def secret(site):
    return Ref(SECRET, f"{site.release.name}-tls", site.release.namespace)


def keyring(site):
    data = site.cluster.get(secret(site)).get("data")
    assert data
    return Keyring.from_files({name: b64decode(text) for name, text in data.items()})


def trusted(site):
    """Every authority that any webhook in either configuration trusts."""
    configurations = [
        site.cluster.get(Ref(kind, site.release.name)) for kind in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
    ]
    bundles = {entry["clientConfig"]["caBundle"] for each in configurations for entry in each["webhooks"]}
    return {authority for bundle in bundles for authority in read(b64decode(bundle))}


def test_no_create_fails_across_a_leaf_rotation_and_a_ca_rotation(site):
    seen = []

    def both_rotated():
        now = keyring(site)
        seen.extend([now] if seen[-1:] != [now] else [])
        renewed = any(a.bundle == b.bundle and not a.retiring for a, b in pairwise(seen))
        return renewed and seen[0].authority.certificate not in trusted(site)

    with Stream(site, reconnect=True) as stream:
        eventually(both_rotated, timeout=120, interval=0.3)
    assert stream.failures == []
    assert site.service.connections >= len(stream.created)
    for replica in site.replicas:
        assert metric(replica, "gangkeeper_reviews_total") > len(stream.created) / 4
        assert metric(replica, "gangkeeper_certificate_expiry_timestamp_seconds") > expires(seen[0].leaf.certificate)


def test_no_create_fails_when_the_secret_is_emptied_to_replace_every_key(site):
    with Stream(site, reconnect=True) as stream:
        leaked = keyring(site)
        patch = ("--type=json", '--patch=[{"op": "remove", "path": "/data"}]')
        site.cluster.kubectl("--namespace", site.release.namespace, "patch", "secret", secret(site).name, *patch)
        eventually(lambda: leaked.authority.certificate not in trusted(site), interval=0.3)
    assert stream.failures == []


def test_no_create_fails_across_a_rolling_restart(site):
    old = list(site.replicas)
    with Stream(site) as stream:
        site.roll()
    assert stream.failures == []
    assert {replica.process.status for replica in old} <= {0, -signal.SIGTERM}
    assert site.leader() not in old
