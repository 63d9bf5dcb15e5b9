"""A broken watch recovers, and the cache gets the additions and deletions that it missed."""

import asyncio
import json
import logging
import threading

import pytest

from tests.cluster import Cluster, eventually
from tests.commands import kubeconfig_with, rule
from tests.manifests import queue
from tests.operations.background import Background, with_client
from tests.operations.tcp_proxy import TcpProxy
from webhook.cluster.client import Client
from webhook.cluster.store import Source, Store
from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.model import kinds
from webhook.model.kinds import LIMIT_RANGE, Ref
from webhook.model.watch import NAMES
from webhook.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="module")
def forgetful():
    """A cluster that keeps only a second or two of history for watches."""
    flags = ["--watch-cache=false", "--etcd-compaction-interval=1s"]
    with ControlPlane(crds=(), api_server_flags=flags) as plane, Cluster(plane) as client:
        yield client


class Watched:
    def __init__(self, cluster):
        self.namespace = cluster.namespace()
        self.store = Store(Source(LIMIT_RANGE, NAMES, self.namespace), watch_seconds=2)
        self._cluster = cluster
        self._create("old")

    def change(self):
        self._cluster.delete(Ref(LIMIT_RANGE, "old", self.namespace))
        return self._create("new")

    def names(self):
        return [name for name in ("old", "new") if self.store.scope_at(self.namespace, name) is not None]

    def expect(self, name):
        eventually(lambda: self.names() == [name] and self.store.staleness == 0)

    def _create(self, name):
        metadata = {"name": name, "namespace": self.namespace}
        return self._cluster.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata})


@pytest.fixture
def watched(cluster):
    return Watched(cluster)


def test_a_connection_that_goes_silent_is_replaced(cluster, watched, tmp_path, caplog):
    plane = cluster.control_plane
    with TcpProxy(plane.port) as network:
        kubeconfig = plane.write_kubeconfig(tmp_path / "config", plane.token, f"https://127.0.0.1:{network.port}")
        with with_client(kubeconfig, watched.store.run):
            watched.expect("old")
            network.stall()
            watched.change()
            watched.expect("new")
    assert "no answer from the API server" in caplog.text


def test_a_watch_that_is_refused_stays_failing_although_each_list_works(cluster, watched, caplog):
    kubeconfig = kubeconfig_with(cluster, rule("", "limitranges", "list"), namespace=watched.namespace)
    with with_client(kubeconfig, watched.store.run):
        eventually(lambda: "cannot watch" in caplog.text)
        watched.change()
        eventually(lambda: watched.names() == ["new"])
        assert watched.store.is_failing
        eventually(lambda: watched.store.staleness > 5)  # That is longer than the longest pause between two lists.
        role = cluster.kubectl("get", "roles", "-n", watched.namespace, "-o", "name").stdout.strip()
        patch = json.dumps({"rules": [rule("", "limitranges", "list watch")]})
        cluster.kubectl("patch", role, "-n", watched.namespace, "-p", patch)
        eventually(lambda: not watched.store.is_failing)


def test_the_cache_names_a_failing_watch_and_the_kinds_that_depend_on_it(cluster):
    rules = rule("*", "*", "list"), rule(",jobset.x-k8s.io,apiextensions.k8s.io", "*", "watch")
    cache = WatchCache(load_settings({}))
    assert cache.is_failing(kinds.NAMESPACE)
    with with_client(kubeconfig_with(cluster, *rules), cache.run):
        eventually(lambda: "jobs.batch" in cache.failing_watches() and not cache.is_failing(kinds.POD))
        eventually(lambda: not cache.stores[kinds.JOB_SET].is_failing and not cache.is_failing(kinds.NAMESPACE))
        assert cache.is_failing(kinds.JOB)
        assert cache.is_failing(kinds.JOB_SET)  # Its parts are Jobs.
        assert cache.staleness()["jobs.batch"] > 5
        assert "namespaces" not in cache.failing_watches()


def test_a_store_that_a_controller_adds_runs_and_counts_only_until_its_block_ends(cluster):
    namespace, cache = cluster.namespace(), WatchCache(load_settings({}))
    cluster.kubectl("create", "secret", "generic", "mine", "-n", namespace)

    async def lead():
        async with await Client.connect(str(cluster.control_plane.kubeconfig)) as client:
            running = asyncio.create_task(cache.run(client))
            async with cache.watching(Source(kinds.SECRET, NAMES, namespace)) as store:
                changes = asyncio.Queue()
                store.key_listeners.append(changes.put_nowait)
                assert cache.is_failing(kinds.SECRET)
                assert await asyncio.wait_for(changes.get(), 60) == (namespace, "mine")
                assert cache.staleness()["secrets"] == 0
            assert "secrets" not in cache.staleness()
            assert not [task for task in asyncio.all_tasks() if "watching" in task.get_coro().__qualname__]
            running.cancel()

    asyncio.run(lead())


@pytest.mark.cluster
def test_a_crd_that_is_really_deleted_empties_its_store_and_is_no_failure(forgetful):
    plane, cache = forgetful.control_plane, WatchCache(load_settings({}))
    with with_client(plane.kubeconfig, cache.run):
        eventually(lambda: not cache.serves(kinds.QUEUE))
        plane.install_crds([kinds.QUEUE])
        forgetful.create(queue("research"))
        eventually(lambda: cache.list(kinds.QUEUE))
        forgetful.delete(Ref(kinds.CRD, kinds.QUEUE.resource))
        eventually(lambda: not cache.serves(kinds.QUEUE) and not cache.is_failing(kinds.QUEUE))
        assert not cache.list(kinds.QUEUE)


@pytest.mark.cluster
def test_a_watch_from_a_version_that_is_gone_lists_again(forgetful, monkeypatch, caplog):
    watched = Watched(forgetful)
    caplog.set_level(logging.DEBUG, "webhook")
    go_on, watch = threading.Event(), Client.watch

    async def late_watch(*arguments, **options):
        await asyncio.to_thread(go_on.wait, 60)
        async for event in watch(*arguments, **options):
            yield event

    def forgotten(version):
        query = {"resourceVersion": version, "resourceVersionMatch": "Exact"}
        return forgetful.http.get("/api/v1/limitranges", params=query).status_code == 410

    monkeypatch.setattr(Client, "watch", late_watch)
    with with_client(forgetful.control_plane.kubeconfig, watched.store.run):
        watched.expect("old")
        version = watched.change()["metadata"]["resourceVersion"]
        eventually(lambda: forgotten(version))
        assert watched.names() == ["old"]
        go_on.set()
        watched.expect("new")
    assert "too old" in caplog.text


def test_a_pod_uses_its_new_token_after_a_rotation(cluster, watched, tmp_path, monkeypatch, caplog):
    plane, token_file = cluster.control_plane, tmp_path / "token"

    async def as_a_pod():
        async with await Client.connect() as client:
            await watched.store.run(client)

    def kubectl(command):
        return cluster.kubectl("--namespace", watched.namespace, *command.split()).stdout.strip()

    (tmp_path / "ca.crt").symlink_to(plane.ca_file)
    monkeypatch.setattr("webhook.cluster.kubeconfig.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    kubectl("create role reader --verb=list,watch --resource=limitranges")
    kubectl(f"create rolebinding reader --role=reader --serviceaccount={watched.namespace}:default")
    kubectl("create secret generic anchor")
    token_file.write_text(kubectl("create token default --bound-object-kind=Secret --bound-object-name=anchor"))
    with Background(as_a_pod):
        watched.expect("old")
        kubectl("delete secret anchor")  # Deleting the Secret revokes the token that is bound to it.
        eventually(lambda: watched.store.staleness > 0 and "Unauthorized" in caplog.text)
        watched.change()
        (tmp_path / "next").write_text(cluster.token(watched.namespace))
        (tmp_path / "next").replace(token_file)
        watched.expect("new")
