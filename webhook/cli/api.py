"""`gangkeeper api`."""

import argparse
import asyncio
import gc
import logging
import signal
import socket
from importlib.util import find_spec
from os import environ
from pathlib import Path

from webhook.api.gate import LARGEST_BODY, TOKEN
from webhook.api.proxy import ApiProxy
from webhook.cli.failure import Failure
from webhook.cli.values import read_values
from webhook.cluster.connection import is_loopback
from webhook.cluster.endpoint import Endpoint, locate
from webhook.cluster.errors import NoCluster
from webhook.model.finding import quoted
from webhook.server.http_server import HttpServer, Limits, make_event_loop, open_listener
from webhook.server.logs import log_as_json, log_ready, log_start
from webhook.server.tls import ServingCertificate
from webhook.server.uploads import UploadLimits

log = logging.getLogger(__name__)

_SHUTDOWN_DELAY = 5
_LIMITS = Limits(
    connections=256,
    uploads=UploadLimits(large=8 * 2**10, largest=LARGEST_BODY, total=32 * 2**20),
    answer_bytes=64 * 2**20,
    drain_seconds=20,
)


class _Files(ServingCertificate):
    """The certificate in two files, which cert-manager or the kubelet may replace at any time."""

    def __init__(self, cert: Path, key: Path) -> None:
        super().__init__()
        self._cert, self._key = cert, key
        self._tried = self._read()
        self.load(*self._tried)

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(1)
            try:
                if (pair := self._read()) != self._tried:
                    self._tried = pair
                    self.load(*pair)
            except (OSError, ValueError) as cause:
                log.error("cannot load the new certificate, so the previous one stays: %s", cause)

    def _read(self) -> tuple[bytes, bytes]:
        return self._cert.read_bytes(), self._key.read_bytes()


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="any but a loopback one needs TLS (default: %(default)s)")
    parser.add_argument("--port", type=_to_port, default=8080, help="for REST (default: %(default)s)")
    parser.add_argument("--mcp-port", type=_to_port, default=9090, help="for MCP, at /mcp (default: %(default)s)")
    parser.add_argument("--kubeconfig", metavar="FILE", help="gives the API server's address and CA, never credentials")
    parser.add_argument("--tls-cert", type=Path, metavar="FILE", help="for both ports, in PEM; reloaded as it changes")
    parser.add_argument("--tls-key", type=Path, metavar="FILE", help="its private key")
    parser.add_argument("--values", metavar="FILE", help="the chart's values, for status and check")
    parser.epilog = (
        "KUBERNETES_API_SERVER replaces the API server's address. "
        "KUBERNETES_TOKEN serves callers who send no token, on loopback only."
    )


def run(args: argparse.Namespace) -> int:
    if find_spec("mcp") is None:
        raise Failure('this command needs the "api" extra. Install it with: pip install "gangkeeper[api]"')
    if args.port == args.mcp_port != 0:
        raise Failure(f"--port and --mcp-port are both {args.port}. Give each its own.")
    log_as_json()
    logging.getLogger("mcp").setLevel(logging.WARNING)  # It would repeat each line of the access log.
    # uvicorn raises the signal again once it has drained, and by default that would skip our own clean-up.
    signal.signal(signal.SIGTERM, lambda *_: None)
    with asyncio.Runner(loop_factory=make_event_loop) as runner:
        runner.run(_serve(args))
    return 0


async def _serve(args: argparse.Namespace) -> None:
    loopback = is_loopback(args.host)
    token = _read_default_token(args.host)
    _, settings = read_values(args.values)
    tls = _load_certificate(args)
    endpoint = await _find_endpoint(args.kubeconfig)
    log_start("api", vars(args), apiServer=str(endpoint.url), defaultToken=token is not None)

    from webhook.api.server import applications, route_by_port  # It imports the extra.

    gc.freeze()  # The collection after a large answer would otherwise walk through all of those modules.

    with _listen(args.host, args.port) as rest, _listen(args.host, args.mcp_port) as mcp:
        host = f"[{args.host}]" if ":" in args.host else args.host
        address = f"{'https' if tls else 'http'}://{host}"
        rest_port, mcp_port = rest.getsockname()[1], mcp.getsockname()[1]
        log_ready(rest=f"{address}:{rest_port}", mcp=f"{address}:{mcp_port}/mcp")
        renewal = asyncio.create_task(tls.follow()) if tls else None
        both = applications(ApiProxy(endpoint), loopback=loopback, default_token=token, settings=settings)
        async with both as (rest_app, mcp_app):
            app = route_by_port(rest_app, mcp_app, mcp_port)
            delay = 0 if loopback else _SHUTDOWN_DELAY
            server = HttpServer(app, tls.context if tls else None, _LIMITS, shutdown_delay=delay, access_log=True)
            await server.serve([rest, mcp])
        if renewal:
            renewal.cancel()


def _read_default_token(host: str) -> str | None:
    token = environ.get("KUBERNETES_TOKEN", "").strip()
    if token and not is_loopback(host):
        raise Failure(
            f"KUBERNETES_TOKEN would lend its rights to anyone who can reach {quoted(host)}. "
            "Unset it, or use --host 127.0.0.1."
        )
    if token and not TOKEN.fullmatch(token):
        raise Failure('KUBERNETES_TOKEN must be the token alone, with no "Bearer", spaces or line breaks.')
    return token or None


def _load_certificate(args: argparse.Namespace) -> _Files | None:
    if bool(args.tls_cert) != bool(args.tls_key):
        raise Failure("--tls-cert and --tls-key go together.")
    if not args.tls_cert:
        if is_loopback(args.host):
            return None
        raise Failure(f"--host {quoted(args.host)} needs TLS, since callers send tokens. Add --tls-cert and --tls-key.")
    try:
        return _Files(args.tls_cert, args.tls_key)
    except (OSError, ValueError) as cause:
        raise Failure(f"cannot use the certificate {args.tls_cert} with the key {args.tls_key}: {cause}") from cause


async def _find_endpoint(kubeconfig: str | None) -> Endpoint:
    try:
        endpoint = await locate(kubeconfig, environ.get("KUBERNETES_API_SERVER", "").strip())
    except NoCluster as cause:
        raise Failure(str(cause)) from cause
    if endpoint.url.scheme == "http" and not is_loopback(endpoint.url.host or ""):
        raise Failure(f"callers' tokens would cross the network in the clear to {endpoint.url}. Use https.")
    return endpoint


def _listen(host: str, port: int) -> socket.socket:
    try:
        return open_listener(host, port)
    except (OSError, TypeError) as cause:  # TypeError is for a name that cannot be encoded.
        raise Failure(f"cannot listen on {quoted(host)}, port {port}: {cause}") from cause


def _to_port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a port from 0 to 65535")
    return int(text)
