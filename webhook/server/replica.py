"""One replica: it answers reviews, and runs the controllers while it holds the Lease."""

import asyncio
import gc
import secrets
import socket
from dataclasses import dataclass
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.lease import Candidate
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.leader import Leader
from webhook.controllers.lifetime.metrics import LifetimeMetrics
from webhook.controllers.run import CONTROLLERS, run_controllers
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.server.hooks import Hooks
from webhook.server.logs import log_ready
from webhook.server.metrics import Metrics
from webhook.server.serving import Serving
from webhook.server.tls import ServingCertificate


@dataclass(frozen=True, slots=True)
class Replica:
    namespace: str
    name: str  # The name of the Service, the Lease and the webhook configurations.
    settings: Settings
    serving: Serving


async def serve(replica: Replica, client: Client, listener: socket.socket) -> None:
    """Run until SIGTERM or SIGINT. If any part fails, the process exits, so that Kubernetes restarts all of it."""
    cache, certificate = WatchCache(replica.settings), replica.serving.certificate
    metrics = Metrics(cache, lambda: certificate.expires)
    hooks = Hooks(cache, client, replica.settings, metrics, cache.digest)

    # Reviews make many short-lived containers and no cycles, so frequent collections only add to the slowest ones.
    gc.freeze()
    gc.set_threshold(50_000)

    async with asyncio.TaskGroup() as tasks:
        background = [
            tasks.create_task(cache.run(client)),
            tasks.create_task(_log_when_ready(cache, certificate)),
            tasks.create_task(replica.serving.keep_certificate(client, cache, metrics)),
            tasks.create_task(_campaign(replica, client, cache, certificate, metrics)),
        ]
        await replica.serving.answer_reviews(listener, hooks, lambda: cache.ready)
        for task in background:
            task.cancel()


async def _log_when_ready(cache: WatchCache, certificate: ServingCertificate) -> None:
    await cache.wait_until_ready()
    await certificate.loaded.wait()
    log_ready()


async def _campaign(
    replica: Replica, client: Client, cache: WatchCache, certificate: ServingCertificate, metrics: Metrics
) -> None:
    errors = {name: metrics.controller_errors.labels(name) for name in CONTROLLERS}
    lifetime = LifetimeMetrics(metrics.registry)

    async def control() -> None:
        with metrics.leader.track_inprogress():
            leader = Leader(client, cache, replica.settings, lambda name: errors[name].inc())
            await run_controllers(leader, lifetime, metrics.usage)

    def annotate() -> Json:
        """An empty list is written too, so that it replaces what an earlier renewal wrote."""
        return _expiry_annotation(certificate) | {keys.FAILING_WATCHES: ",".join(cache.failing_watches())}

    await cache.wait_until_ready()
    identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
    lease = Ref(kinds.LEASE, replica.name, replica.namespace)
    await Candidate(client, lease, identity, annotations=annotate).lead(control)


def _expiry_annotation(certificate: ServingCertificate) -> Json:
    """With this, `gangkeeper doctor` does not need the right to read the Secret."""
    if certificate.expires is None:
        return {}
    return {keys.CERTIFICATE_EXPIRES: datetime.fromtimestamp(certificate.expires, UTC).isoformat()}
