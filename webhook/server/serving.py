"""The webhook's HTTPS port, and where its certificate comes from."""

import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from webhook.cluster.client import Client
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.certificates import keep_certificates
from webhook.model.limits import MOST_BYTES
from webhook.model.tree import Json
from webhook.server.app import App
from webhook.server.hooks import Hooks
from webhook.server.http_server import HttpServer, Limits
from webhook.server.metrics import Metrics
from webhook.server.review import LARGE_BYTES
from webhook.server.shortcut import ShortcutConnection
from webhook.server.tls import ServingCertificate, follow_files
from webhook.server.uploads import UploadLimits

# Some container runtimes let a process open only 1,024 files, and the watches need some of them.
_LIMITS = Limits(
    connections=900,
    uploads=UploadLimits(large=LARGE_BYTES, largest=MOST_BYTES, total=64 * 2**20),
    answer_bytes=32 * 2**20,
    drain_seconds=15,
)


@dataclass(frozen=True, slots=True)
class Serving:
    namespace: str
    service: str
    values: Json
    certificate: ServingCertificate
    cert_dir: Path | None  # If this is None, the replicas manage their own certificates.
    shutdown_delay: int

    async def answer_reviews(self, listener: socket.socket, hooks: Hooks, is_cache_ready: Callable[[], bool]) -> None:
        """Serve until SIGTERM or SIGINT, and return when the last request has its answer."""
        client_name = self.certificate.client.common_name if self.certificate.client else None
        app = App(hooks, lambda: is_cache_ready() and self.certificate.loaded.is_set(), client_name)
        connect = partial(ShortcutConnection, app.find_endpoint)
        server = HttpServer(app, self.certificate.context, _LIMITS, shutdown_delay=self.shutdown_delay, connect=connect)
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again when done, before the Lease is free.
            signal.signal(number, server.handle_exit)
        await server.serve([listener])

    async def keep_certificate(self, client: Client, cache: WatchCache, metrics: Metrics) -> None:
        """Load the certificate, and each one that replaces it, until cancelled."""
        if self.cert_dir:
            await follow_files(self.cert_dir, self.certificate)
        else:
            on_error = metrics.controller_errors.labels("certificates").inc
            await keep_certificates(
                client, cache.watching, self.namespace, self.service, self.values, self.certificate.load, on_error
            )
