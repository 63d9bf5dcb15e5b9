"""The webhook's HTTPS port, and where its certificate comes from."""

import signal
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from webhook.cluster.client import Client
from webhook.cluster.watch_cache import WatchCache
from webhook.controllers.certificates import keep_certificates
from webhook.model.tree import Json
from webhook.server.app import build_app
from webhook.server.coalescing import CoalescingProtocol
from webhook.server.hooks import Hooks
from webhook.server.metrics import Metrics
from webhook.server.tls import ServingCertificate, follow_files

_KEEP_ALIVE = 120  # Seconds. The API server keeps idle connections for 90, and closing first would race with a POST.
_LONGEST_DRAIN = 15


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
        config = uvicorn.Config(
            build_app(hooks, lambda: is_cache_ready() and self.certificate.loaded.is_set()),
            ssl_context_factory=lambda *_: self.certificate.context,
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_lame_duck=self.shutdown_delay,  # The Service still sends calls just after SIGTERM.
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
        for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises it again when done, before the Lease is free.
            signal.signal(number, server.handle_exit)
        await server.serve([listener])

    async def keep_certificate(self, client: Client, cache: WatchCache, metrics: Metrics) -> None:
        """Load the certificate, and each one that replaces it, until cancelled."""
        if self.cert_dir:
            await follow_files(self.cert_dir, self.certificate)
        else:
            on_error = metrics.controller_errors.labels("certificates").inc
            await keep_certificates(client, self.namespace, self.service, self.values, self.certificate.load, on_error)
