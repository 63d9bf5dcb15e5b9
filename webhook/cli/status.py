"""`gangkeeper status`."""

import argparse
import re
import sys
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from webhook.cli.failure import Failure
from webhook.cli.output import print_json
from webhook.cli.values import read_values
from webhook.cli.whole_cluster import read_cluster
from webhook.cluster.client import Client
from webhook.cluster.managed_fields import load_without_managed_fields
from webhook.model.finding import listed, printable, quoted
from webhook.model.kinds import Kind, Ref
from webhook.model.settings import Settings
from webhook.model.tree import dig
from webhook.status.collect import Listing, NotFound, inspect, list_reports
from webhook.status.owners import SERVICES, word_for
from webhook.status.room import read_room_as
from webhook.status.table import Tables
from webhook.status.workload_tree import SPELLINGS, WORDS

_WHO_AM_I = Kind("authentication.k8s.io", ("v1",), "SelfSubjectReview", "selfsubjectreviews", namespaced=False)
_KINDS = SPELLINGS | {name: kind for kind in SERVICES for name in (word_for(kind), kind.plural)}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0, or 1 if there is no such workload, or 2 if the cluster cannot be read."
    add, scope = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add(
        "workload",
        nargs="?",
        type=_parse_workload,
        metavar="KIND/NAME",
        help="one workload, with its gangs and the fix",
    )
    scope("-n", "--namespace", type=_parse_namespace, help="default: the kubeconfig's")
    scope("-A", "--all-namespaces", action="store_true")
    add("--me", action="store_true", help="only the workloads that you submitted")
    add("--queue", metavar="NAME", help="only one queue, LocalQueue or ClusterQueue, and its workloads")
    add("-o", "--output", choices=("table", "wide", "json"), default="table", help="wide cuts and wraps nothing")
    add("--kubeconfig", metavar="FILE")
    add("--context", metavar="NAME", help="the kubeconfig's context to use")
    add("--values", metavar="FILE", help="the chart's values, if your cluster's are not the defaults")


def run(args: argparse.Namespace) -> int:
    if args.workload and args.all_namespaces:
        raise Failure("a name is only unique in its namespace. Use -n in place of -A.")
    if args.workload and (args.me or args.queue):
        raise Failure("--me and --queue narrow a list. Leave them out, or leave out the workload's name.")
    _, settings = read_values(args.values)
    listing = read_cluster(args, partial(_read, args, settings))

    if args.output == "json":
        print_json({"workloads": listing.as_json()["workloads"]} if args.workload else listing.as_json())
        return 0
    tables, reports = Tables(settings, wide=args.output == "wide"), listing.reports
    lines = [*tables.list_workloads(reports, with_namespace=args.all_namespaces)] if reports else []
    if args.workload:
        lines += tables.describe(reports[0])
    else:
        lines += tables.explain(reports)
        lines += tables.list_queues(listing.queues, listing.unqueued)
        lines += tables.list_nodes(listing.node_types or ())
    if text := "\n".join(lines).lstrip("\n"):
        print(text, flush=True)
    if unread := sorted({kind for report in reports for kind in report.unread}):
        _note(f"you may not read these kinds, so a cause may be hidden: {', '.join(unread)}")
    return 0


async def _read(args: argparse.Namespace, settings: Settings, client: Client) -> Listing:
    client.parse = load_without_managed_fields
    client.namespace = namespace = args.namespace or client.namespace
    if args.workload:
        ref = args.workload._replace(namespace=namespace)
        try:
            report = await inspect(client, ref, settings, datetime.now(UTC), partial(read_room_as, client))
        except NotFound as failure:
            raise Failure(str(failure), status=2 if failure.is_forbidden else 1) from None
        return Listing([report], [], [])
    user, scope = await _find_user(client) if args.me else None, None if args.all_namespaces else namespace
    seen = await list_reports(client, scope, settings, datetime.now(UTC), await read_room_as(client), args.queue)
    place = f"in namespace {quoted(scope)}" if scope else "across namespaces"
    if user:
        seen = replace(seen, reports=[report for report in seen.reports if report.user == user])
    if len(seen.unlisted) == len(WORDS):
        raise Failure(f"you may not list any kind of workload {place}. Use -n to name a namespace that you may read.")
    if seen.unlisted:
        unlisted = ", ".join(f"{WORDS[kind]}s" for kind in seen.unlisted)
        _note(f"you may not list these {place}, so any are left out: {unlisted}")
    elif not seen.reports:
        whose = f" of user {quoted(user)}" if user else ""
        where = f" in queue {quoted(args.queue)}" if args.queue else ""
        _note(f"there are no unfinished workloads{whose}{where} {place}")
    return seen


async def _find_user(client: Client) -> str:
    """Ask the API server, because a kubeconfig's name for a user need not be the name that admission sees."""
    review = {"apiVersion": _WHO_AM_I.api_version, "kind": _WHO_AM_I.name, "metadata": {}}
    if not (user := dig(await client.create(_WHO_AM_I, review), "status", "userInfo", "username")):
        raise Failure("the API server does not say who you are. Leave out --me.")
    return str(user)


def _parse_workload(text: str) -> Ref:
    word, _, name = text.partition("/")
    if not name or word.lower() not in _KINDS:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not KIND/NAME, where KIND is {listed(WORDS.values())}")
    return Ref(_KINDS[word.lower()], name)


def _parse_namespace(text: str) -> str:
    if not re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a namespace's name")
    return text


def _note(message: str) -> None:
    print(f"note: {printable(message)}.", file=sys.stderr)
