"""What `doctor` and `audit` share: their flags, their connection and their output. `status` shares the connection."""

import argparse
import asyncio
import gc
import sys
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from webhook.cli.failure import Failure
from webhook.cli.output import print_json
from webhook.cli.values import read_values
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, NoCluster
from webhook.cluster.inventory import Skipped
from webhook.model.finding import printable
from webhook.model.tree import Json

T = TypeVar("T")


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", choices=("table", "json"), default="table")
    add("--kubeconfig", metavar="FILE")
    add("--context", metavar="NAME", help="the kubeconfig's context to use")
    add("--values", metavar="FILE", help="the chart's values to use in place of the installed release's")


def read_given_values(args: argparse.Namespace) -> Json | None:
    return read_values(args.values)[0] if args.values else None


def read_cluster(args: argparse.Namespace, read: Callable[[Client], Awaitable[T]]) -> T:
    async def connect() -> T:
        async with await Client.connect(args.kubeconfig, args.context) as client:
            return await read(client)

    gc.disable()  # All that is read stays in use to the end, so each collection would walk through it in vain.
    try:
        return asyncio.run(connect())
    except NoCluster as failure:
        raise Failure(str(failure)) from None
    except ApiError as failure:
        expired = "the API server does not accept your credentials. Log in again."
        raise Failure(expired if failure.status == 401 else str(failure)) from None


def write(args: argparse.Namespace, document: Json, lines: Iterable[str], skipped: Iterable[Skipped]) -> None:
    """Print the document or the lines. In a table, what was skipped goes to stderr."""
    if args.output == "json":
        print_json({**document, "skipped": [finding._asdict() for finding in skipped]})
        return
    print(*map(printable, lines), sep="\n", flush=True)
    for subject, reason in skipped:
        print(printable(f"skipped: {subject}: {reason}"), file=sys.stderr)
