"""One replica: it answers reviews, and runs the controllers while it holds the Lease."""

import asyncio
import gc
import secrets
import socket
import time
from dataclasses import dataclass
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.events import Events
from webhook.cluster.lease import lead
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.mirror import MirrorController
from webhook.controllers.podgroups import PodGroupController
from webhook.controllers.twins import TwinController
from webhook.controllers.wake import keep_waking
from webhook.controllers.workload_events import keep_writing_events
from webhook.model import keys, kinds
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.schedulers import GROUPS
from webhook.server.hooks import Hooks
from webhook.server.logs import log_ready
from webhook.server.metrics import Metrics
from webhook.server.serving import Serving
from webhook.server.tls import ServingCertificate
from webhook.tpu.crashes import FAIL_CRASHED_TWINS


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
    hooks = Hooks(cache, client, replica.settings, metrics, lambda: cache.revision)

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
    errors = {name: metrics.controller_errors.labels(name).inc for name in ("podgroups", "mirror", "twins", "events")}
    started = time.time()

    async def control() -> None:
        events = Events(client)
        with metrics.leader.track_inprogress():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(events.run())
                tasks.create_task(
                    PodGroupController(client, cache, events, replica.settings, errors["podgroups"]).run()
                )
                if replica.settings.mirror:
                    tasks.create_task(MirrorController(client, cache, events, errors["mirror"]).run())
                if replica.settings[FAIL_CRASHED_TWINS]:
                    tasks.create_task(TwinController(client, events, errors["twins"]).run())
                tasks.create_task(keep_writing_events(client, cache, replica.settings, started, errors["events"]))
                for kind, groups in GROUPS.items():
                    if groups.wake:
                        store = cache.stores[kind]
                        tasks.create_task(
                            keep_waking(client, store, groups.wake, replica.settings, errors["podgroups"])
                        )

    await cache.wait_until_ready()
    identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
    lease = Ref(kinds.LEASE, replica.name, replica.namespace)
    await lead(client, lease, identity, control, annotations=lambda: _expiry_annotation(certificate))


def _expiry_annotation(certificate: ServingCertificate) -> Json:
    """With this, `gangkeeper doctor` does not need the right to read the Secret."""
    if certificate.expires is None:
        return {}
    return {keys.CERTIFICATE_EXPIRES: datetime.fromtimestamp(certificate.expires, UTC).isoformat()}
