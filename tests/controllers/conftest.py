"""A cluster whose replica only answers reviews, so that a test can run the leader itself and see each of its calls."""

import asyncio
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
from prometheus_client import CollectorRegistry

from tests.cluster import eventually
from tests.gangkeeper import installed
from tests.operations.background import Background
from webhook.cluster.client import Client
from webhook.cluster.watch_cache import WatchCache
from webhook.config.settings import load_settings
from webhook.controllers.leader import Leader
from webhook.controllers.lifetime.metrics import LifetimeMetrics
from webhook.controllers.run import run_controllers
from webhook.controllers.usage import UsageMetrics
from webhook.controllers.watched import WatchedWorkloads
from webhook.model import kinds
from webhook.model.kinds import Ref
from webhook.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="session")
def leaderless(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("leaderless")) as plane, installed(plane) as running:
        lease = Ref(kinds.LEASE, running.release.name, running.release.namespace)
        eventually(lambda: running.metric("gangkeeper_leader"))
        running.cluster.patch(lease, {"spec": {"holderIdentity": "the-test", "leaseDurationSeconds": 10**6}})
        eventually(lambda: not running.metric("gangkeeper_leader"))
        yield running


@dataclass
class Term:
    """One leader's time in office."""

    namespaces: set
    frozen: set  # The watches on these kinds stay open, and deliver nothing.
    calls: Counter = field(default_factory=Counter)  # By method and kind, for the calls in `ns`.
    errors: list = field(default_factory=list)
    metrics: CollectorRegistry = field(default_factory=CollectorRegistry)
    cache: WatchCache | None = None


@pytest.fixture
def lead(leaderless, ns, tmp_path, monkeypatch):
    """Run the controllers with the chart's rights, for `ns` and any namespaces that are given."""
    token = leaderless.plane.service_account_token(leaderless.release.namespace, leaderless.release.name)
    kubeconfig = leaderless.plane.write_kubeconfig(tmp_path / "leader", token)
    announce = WatchedWorkloads._announce

    @contextmanager
    def run(values=None, others=(), watch_seconds=60, on_standby=lambda term: None):
        term, settings, elected = Term({ns, *others}, set()), load_settings(values or {}), []
        monkeypatch.setattr(
            WatchedWorkloads,
            "_announce",
            lambda self, key, urgent: key.namespace in term.namespaces and announce(self, key, urgent),
        )

        class Observed(Client):
            async def _call(self, method, ref, *arguments, **options):
                if ref.namespace == ns:
                    term.calls[method, ref.kind.name] += 1
                return await super()._call(method, ref, *arguments, **options)

            async def watch(self, ref, *arguments, **options):
                async for event in super().watch(ref, *arguments, **options):
                    while ref.kind in term.frozen:  # noqa: ASYNC110
                        await asyncio.sleep(0.05)
                    yield event

        async def main():
            async with await Observed.connect(str(kubeconfig)) as client, asyncio.TaskGroup() as tasks:
                term.cache = WatchCache(settings, watch_seconds)
                tasks.create_task(term.cache.run(client))
                while not elected:  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
                await run_controllers(
                    Leader(client, term.cache, settings, term.errors.append),
                    LifetimeMetrics(term.metrics),
                    UsageMetrics(term.metrics),
                )

        with Background(main):
            eventually(lambda: term.cache and term.cache.ready)
            on_standby(term)
            elected.append(True)
            yield term

    return run
