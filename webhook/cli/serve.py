"""`gangkeeper serve`: what the chart's Deployment runs."""

import argparse
import asyncio
from pathlib import Path

from webhook.cli.failure import Failure
from webhook.cli.values import read_values
from webhook.cluster.client import Client
from webhook.cluster.errors import NoCluster
from webhook.server.http_server import make_event_loop, open_listener
from webhook.server.logs import log_as_json, log_start
from webhook.server.replica import Replica, serve
from webhook.server.serving import Serving
from webhook.server.tls import ClientCertificate, ServingCertificate


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--values", metavar="FILE", help="the chart's values")
    add("--namespace", default="gangkeeper-system", help="the release's namespace (default: %(default)s)")
    add("--name", default="gangkeeper", help="of the Service, Lease and webhook configurations (default: %(default)s)")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=10250, help="(default: %(default)s)")
    add("--cert-dir", type=Path, metavar="DIR", help="serve its tls.crt and tls.key, instead of managing certificates")
    add("--kubeconfig", metavar="FILE", help="(default: the pod's service account, or the usual kubeconfig)")
    add("--shutdown-delay", type=int, default=5, metavar="SECONDS", help="to keep answering after SIGTERM (default: 5)")


def run(args: argparse.Namespace) -> int:
    values, settings = read_values(args.values, args.namespace)
    try:
        certificate = ServingCertificate(ClientCertificate.from_values(values))
    except ValueError as cause:
        raise Failure(str(cause)) from None
    serving = Serving(args.namespace, args.name, values, certificate, args.cert_dir, args.shutdown_delay)
    replica = Replica(args.namespace, args.name, settings, serving)
    try:
        listener = open_listener(args.host, args.port)
    except (OSError, OverflowError, ValueError) as cause:
        raise Failure(f"cannot listen on {args.host}, port {args.port}: {cause}") from None

    async def main() -> None:
        async with await Client.connect(args.kubeconfig) as client:
            await serve(replica, client, listener)

    log_as_json()
    log_start("serve", vars(args), values=values)
    try:
        with listener, asyncio.Runner(loop_factory=make_event_loop) as runner:
            runner.run(main())
    except* (NoCluster, ValueError) as failures:  # ValueError: a certificate or a TLS value that is unusable.
        raise Failure(str(failures.exceptions[0])) from None
    return 0
