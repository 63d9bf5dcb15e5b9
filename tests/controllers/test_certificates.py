import asyncio
from base64 import b64decode, b64encode
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from time import sleep, time

import pytest

from tests.cluster import eventually, unique
from tests.operations.background import with_client
from webhook.cluster.store import Store
from webhook.controllers.certificates import keep_certificates
from webhook.model.kinds import MUTATING_WEBHOOKS, SECRET, VALIDATING_WEBHOOKS, Ref
from webhook.pki.certificates import read, service_names, signed_by
from webhook.pki.keyring import Keyring
from webhook.pki.rotation import Policy, Step, take

SHORT = {"tls": {"selfManaged": {"leafLifetimeSeconds": 16}}}


@asynccontextmanager
async def watching(client, source):
    """A WatchCache would also watch every kind of workload, which these replicas may not."""
    store = Store(source)
    task = asyncio.create_task(store.run(client))
    try:
        yield store
    finally:
        task.cancel()


class Release:
    """A Secret, two webhook configurations that match no request, and replicas with only the rights they need."""

    def __init__(self, cluster, stack, folder):
        self.name = unique("hook")
        self.secret = Ref(SECRET, f"{self.name}-tls", "default")
        self.configurations = [Ref(kind, self.name) for kind in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)]
        self.served = []  # For each replica, every certificate that it was handed.
        self.errors = []
        self._cluster, self._stack = cluster, stack
        token = cluster.token("default", self.name)
        self._kubeconfig = cluster.control_plane.write_kubeconfig(folder / "kubeconfig", token)
        self.allow("get", "list", "watch", "patch")
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": self.name}
        subject = {"kind": "ServiceAccount", "name": self.name, "namespace": "default"}
        self._apply("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", roleRef=role, subjects=[subject])
        cluster.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.secret.name}})

    def allow(self, *verbs):
        rules = [
            {"apiGroups": [ref.kind.group], "resources": [ref.kind.plural], "resourceNames": [ref.name], "verbs": may}
            for ref, may in [
                (self.secret, ["get", "update", "create", "patch"]),
                *((each, verbs) for each in self.configurations),
            ]
        ]
        self._apply("rbac.authorization.k8s.io/v1", "ClusterRole", rules=rules)

    def configure_webhooks(self, *entries):
        service = {"service": {"name": self.name, "namespace": "default"}}
        common = {"admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": service}
        for ref in self.configurations:
            webhooks = [{"name": f"{entry}.example.com", **common} for entry in entries]
            self._apply(ref.kind.api_version, ref.kind.name, webhooks=webhooks)

    def start(self, values=None):
        self.served.append(served := [])

        def keep(client):
            serve, on_error = (lambda certificate, key: served.append(certificate)), (lambda: self.errors.append(1))
            return keep_certificates(
                client, partial(watching, client), "default", self.name, values or {}, serve, on_error
            )

        return self._stack.enter_context(with_client(self._kubeconfig, keep))

    def store(self, files):
        data = {name: b64encode(content).decode() for name, content in files.items()}
        self._cluster.patch(self.secret, [{"op": "add", "path": "/data", "value": data}], "json")

    def files(self):
        return {name: b64decode(text) for name, text in self._cluster.get(self.secret).get("data", {}).items()}

    def bundles(self):
        entries = [entry for ref in self.configurations for entry in self._cluster.get(ref)["webhooks"]]
        return {b64decode(entry["clientConfig"].get("caBundle", "")) for entry in entries}

    def versions(self):
        return [self._cluster.get(ref)["metadata"]["resourceVersion"] for ref in (self.secret, *self.configurations)]

    def agreed(self):
        """Check that the Secret, both configurations and every replica agree, and return their keyring."""
        files = self.files()
        assert self.bundles() == {files.get("ca.crt")}
        assert all(served[-1:] == [files["tls.crt"]] for served in self.served)
        return Keyring.from_files(files)

    def made(self, seconds_ago):
        """A keyring with the default lifetimes."""
        policy = Policy.from_values({}, service_names(self.name, "default"))
        return take(Step.START, None, policy, time() - seconds_ago)

    def _apply(self, api_version, kind, **fields):
        self._cluster.apply({"apiVersion": api_version, "kind": kind, "metadata": {"name": self.name}, **fields})


@pytest.fixture
def release(cluster, tmp_path):
    with ExitStack() as stack:
        yield Release(cluster, stack, tmp_path)


def test_replicas_that_start_together_agree_on_one_certificate(release):
    release.configure_webhooks("a", "b")
    for _ in range(4):
        release.start()
    keyring = eventually(release.agreed)
    assert release.served == [[keyring.leaf.certificate_pem]] * 4


def test_nothing_is_written_when_all_is_well_even_on_restart(release):
    release.configure_webhooks("a")
    first = release.start()
    eventually(release.agreed)
    before = release.versions()
    first.stop()
    release.start()
    eventually(release.agreed)
    assert release.versions() == before


def test_new_webhook_configurations_and_new_webhooks_get_the_ca_bundle_without_a_poll(release, monkeypatch):
    monkeypatch.setattr(Policy, "poll", 3600)
    release.start()
    eventually(lambda: release.served[0])
    for entries in ["a"], ["a", "b"], ["b"]:
        release.configure_webhooks(*entries)
        eventually(release.agreed)
    assert len(release.served[0]) == 1


@pytest.mark.parametrize("files", [{}, {"format": b"1", "ca.crt": b"junk", "tls.key": b"\xff"}], ids=["empty", "junk"])
def test_a_secret_that_loses_its_keys_gets_new_ones_while_the_old_leaf_stays_trusted(release, files):
    release.configure_webhooks("a")
    release.start(SHORT)
    release.start(SHORT)
    lost = eventually(release.agreed)
    release.store(files)

    def replaced():
        before, leaves, after = release.bundles(), [served[-1] for served in release.served], release.bundles()
        for bundle in before & after:
            if not all(any(signed_by(read(leaf)[0], each) for each in read(bundle)) for leaf in leaves):
                pytest.fail("a replica served a certificate that a webhook configuration did not trust")
        return lost.authority.certificate not in read(release.agreed().bundle)

    eventually(replaced)


@pytest.mark.parametrize("is_deleted", [False, True], ids=["emptied", "deleted"])
def test_a_new_replica_leaves_lost_keys_to_one_that_still_serves_them(release, cluster, monkeypatch, is_deleted):
    monkeypatch.setattr(Policy, "poll", 4)
    release.configure_webhooks("a")
    lost = release.made(0)
    release.store(lost.files)
    release.start()
    eventually(release.agreed)
    sleep(0.5)  # Its own write of caBundle wakes it once more. After that, the new replica reads the Secret first.
    cluster.delete(release.secret) if is_deleted else release.store({})

    release.start()

    keyring = eventually(lambda: release.served[1] and release.agreed())
    assert keyring.retiring == (lost.authority.certificate,)
    assert release.served == [[lost.leaf.certificate_pem]] * 2


def test_a_new_replica_that_may_not_read_the_webhook_configurations_still_gets_a_certificate(release):
    release.allow("list", "watch")
    release.configure_webhooks("a")
    release.start(SHORT)
    eventually(lambda: release.served[0])


def test_keys_that_were_lost_while_no_replica_ran_are_replaced_whole(release):
    release.configure_webhooks("a")
    first = release.start(SHORT)
    lost = eventually(release.agreed)
    first.stop()
    release.served.clear()
    release.store({})

    release.start(SHORT)

    keyring = eventually(release.agreed)
    assert (keyring.retiring, keyring.authority == lost.authority) == ((), False)


@pytest.mark.parametrize(("days", "same_authority"), [(100, True), (4000, False)])
def test_what_expired_while_no_replica_ran_is_replaced_and_never_served(release, days, same_authority):
    release.configure_webhooks("a")
    stale = release.made(days * 86400)
    release.store(stale.files)
    release.start()
    keyring = eventually(release.agreed)
    assert keyring.usable_at(time())
    assert (keyring.authority == stale.authority) is same_authority
    assert release.served == [[keyring.leaf.certificate_pem]]


def test_a_new_authority_signs_nothing_until_the_webhook_configurations_trust_it(release, monkeypatch):
    monkeypatch.setattr(Policy, "overlap", 0.5)
    release.allow("get", "list", "watch")
    release.configure_webhooks("a")
    old = release.made(0)
    release.store(take(Step.ADD_AUTHORITY, old, Policy.from_values({}, ()), time()).files)
    release.start()
    eventually(lambda: len(release.errors) > 20)  # These passes take as long as several overlaps.
    assert release.served == [[old.leaf.certificate_pem]]
    release.allow("get", "list", "watch", "patch")
    eventually(lambda: not release.agreed().retiring)


def test_a_later_format_is_served_and_reported_but_never_rewritten(release, caplog):
    release.configure_webhooks("a")
    files = release.made(80 * 86400).files | {"format": b"2", "novelty": b"kept"}
    release.store(files)
    release.start()
    eventually(lambda: release.agreed() and "later release's format" in caplog.text and release.errors)
    assert release.files() == files


def test_a_deleted_secret_is_made_again_with_a_new_authority(release, cluster):
    release.configure_webhooks("a")
    release.start(SHORT)
    release.start(SHORT)
    lost = eventually(release.agreed)
    cluster.delete(release.secret)
    eventually(lambda: cluster.find(release.secret) and release.agreed().authority != lost.authority)
