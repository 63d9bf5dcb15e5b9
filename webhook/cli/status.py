"""`gangkeeper status`."""

import argparse
import asyncio
import gc
import logging
import re
import sys
from datetime import UTC, datetime

import orjson

from webhook.cli.failure import Failure
from webhook.cli.values import read_values
from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError, NoCluster
from webhook.model.finding import listed, printable, quoted
from webhook.model.kinds import Ref
from webhook.model.settings import Settings
from webhook.status import table
from webhook.status.collect import Listing, NotFound, inspect, list_reports
from webhook.status.workload_tree import SPELLINGS, WORDS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0, or 1 if there is no such workload, or 2 if the cluster cannot be read."
    add, scope = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("workload", nargs="?", type=_workload, metavar="KIND/NAME", help="one workload, with its gangs and the fix")
    scope("-n", "--namespace", type=_namespace, help="default: the kubeconfig's")
    scope("-A", "--all-namespaces", action="store_true")
    add("-o", "--output", choices=("table", "json"), default="table")
    add("--kubeconfig", metavar="FILE")
    add("--context", metavar="NAME", help="the kubeconfig's context to use")
    add("--values", metavar="FILE", help="the chart's values, if your cluster's are not the defaults")


def run(args: argparse.Namespace) -> int:
    if args.workload and args.all_namespaces:
        raise Failure("a name is only unique in its namespace. Use -n in place of -A.")
    gc.disable()  # All that is read stays in use to the end, so each collection would walk through it in vain.
    logging.getLogger("kubernetes").setLevel(logging.ERROR)  # It warns of a missing kubeconfig, and so do we.
    _, settings = read_values(args.values)
    try:
        listing = asyncio.run(_read(args, settings))
    except NoCluster as failure:
        raise Failure(str(failure)) from None
    except ApiError as failure:
        expired = "the API server does not accept your credentials. Log in again."
        raise Failure(expired if failure.status == 401 else str(failure)) from None

    if args.output == "json":
        document = {"workloads": listing.as_json()["workloads"]} if args.workload else listing.as_json()
        sys.stdout.buffer.write(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    elif reports := listing.reports:
        lines = table.overview(reports, with_namespace=args.all_namespaces)
        below = table.details(reports[0]) if args.workload else table.queues(listing.queues)
        print(*lines, *below, sep="\n", flush=True)
        if unread := sorted({kind for each in reports for kind in each.unread}):
            _note(f"you may not read these kinds, so a cause may be hidden: {', '.join(unread)}")
    return 0


async def _read(args: argparse.Namespace, settings: Settings) -> Listing:
    async with await Client.connect(args.kubeconfig, args.context) as client:
        client.namespace = namespace = args.namespace or client.namespace
        place = "across namespaces" if args.all_namespaces else f"in namespace {quoted(namespace)}"
        if args.workload:
            ref = args.workload._replace(namespace=namespace)
            try:
                return Listing([await inspect(client, ref, settings, datetime.now(UTC))], [], [])
            except NotFound as failure:
                raise Failure(str(failure), status=2 if failure.is_forbidden else 1) from None
        seen = await list_reports(client, None if args.all_namespaces else namespace, settings, datetime.now(UTC))
    if len(seen.unlisted) == len(WORDS):
        raise Failure(f"you may not list any kind of workload {place}. Use -n to name a namespace that you may read.")
    if seen.unlisted:
        _note(
            f"you may not list these {place}, so any are left out: {', '.join(f'{WORDS[k]}s' for k in seen.unlisted)}"
        )
    elif not seen.reports:
        _note(f"there are no unfinished workloads {place}")
    return seen


def _workload(text: str) -> Ref:
    word, _, name = text.partition("/")
    if not name or word.lower() not in SPELLINGS:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not KIND/NAME, where KIND is {listed(WORDS.values())}")
    return Ref(SPELLINGS[word.lower()], name)


def _namespace(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a namespace's name")
    return text


def _note(message: str) -> None:
    print(f"note: {printable(message)}.", file=sys.stderr)
