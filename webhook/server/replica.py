"""One replica: it answers reviews, and runs the controllers while it holds the Lease."""

import asyncio
import gc
import secrets
import signal
import socket
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import uvicorn

from webhook.cluster.client import Client
from webhook.cluster.events import Events
from webhook.cluster.lease import lead
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.certificates import keep_certificates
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
from webhook.server.app import build_app
from webhook.server.coalescing import CoalescingProtocol
from webhook.server.hooks import Hooks
from webhook.server.logs import log_ready
from webhook.server.metrics import Metrics
from webhook.server.tls import ServingCertificate, follow_files
from webhook.tpu.crashes import FAIL_CRASHED_TWINS

_KEEP_ALIVE = 120  # Seconds. The API server keeps idle connections for 90, and closing first would race with a POST.
_LONGEST_DRAIN = 15


@dataclass(frozen=True, slots=True)
class Replica:
    namespace: str
    name: str  # The name of the Service, the Lease and the webhook configurations.
    values: Json
    settings: Settings
    cert_dir: Path | None  # If this is None, the replicas manage their own certificates.
    shutdown_delay: int


async def serve(replica: Replica, client: Client, listener: socket.socket) -> None:
    """Run until SIGTERM or SIGINT. If any part fails, the process exits, so that Kubernetes restarts all of it."""
    cache, certificate = WatchCache(replica.settings), ServingCertificate()
    metrics = Metrics(cache, lambda: certificate.expires)
    hooks = Hooks(cache, client, replica.settings, metrics, lambda: cache.revision)
    config = uvicorn.Config(
        build_app(hooks, lambda: cache.ready and certificate.loaded.is_set()),
        ssl_context_factory=lambda *_: certificate.context,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_lame_duck=replica.shutdown_delay,  # The Service still sends calls just after SIGTERM.
        timeout_graceful_shutdown=_LONGEST_DRAIN,
        http=CoalescingProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
    )
    server = uvicorn.Server(config)
    for each in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again when done, before we release the Lease.
        signal.signal(each, server.handle_exit)

    # Reviews make many short-lived containers and no cycles, so frequent collections only add to the slowest ones.
    gc.freeze()
    gc.set_threshold(50_000)

    async with asyncio.TaskGroup() as tasks:
        background = [
            tasks.create_task(cache.run(client)),
            tasks.create_task(_log_when_ready(cache, certificate)),
            tasks.create_task(_certificates(replica, client, certificate, metrics)),
            tasks.create_task(_campaign(replica, client, cache, certificate, metrics)),
        ]
        await server.serve([listener])
        for task in background:
            task.cancel()


async def _log_when_ready(cache: WatchCache, certificate: ServingCertificate) -> None:
    await cache.wait_until_ready()
    await certificate.loaded.wait()
    log_ready()


def _certificates(
    replica: Replica, client: Client, certificate: ServingCertificate, metrics: Metrics
) -> Coroutine[None, None, None]:
    if replica.cert_dir:
        return follow_files(replica.cert_dir, certificate)
    on_error = metrics.controller_errors.labels("certificates").inc
    return keep_certificates(client, replica.namespace, replica.name, replica.values, certificate.load, on_error)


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
