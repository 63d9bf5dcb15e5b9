"""A broken watch recovers, and the cache gets the additions and deletions that it missed."""

import asyncio
import logging
import threading
from datetime import timedelta

import pytest
from kubernetes.aio.config import incluster_config

from tests.cluster import Cluster, eventually
from tests.operations.background import Background, with_client
from tests.operations.tcp_proxy import TcpProxy
from webhook.cluster.client import Client
from webhook.cluster.store import Source, Store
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

    class Eager(incluster_config.InClusterConfigLoader):
        def __init__(self, **options):
            super().__init__(**options | {"token_filename": token_file, "cert_filename": plane.ca_file})
            self._token_refresh_period = timedelta(seconds=1)  # In a pod it is a minute.

    async def as_a_pod():
        async with await Client.connect() as client:
            await watched.store.run(client)

    def kubectl(command):
        return cluster.kubectl("--namespace", watched.namespace, *command.split()).stdout.strip()

    monkeypatch.setattr(incluster_config, "InClusterConfigLoader", Eager)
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
