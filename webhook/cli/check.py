"""`gangkeeper check`. It imports the Kubernetes client and the table library only when it needs them."""

import argparse
import sys

import orjson

from webhook.cli.failure import Failure
from webhook.cli.values import read_values
from webhook.model.cache import Cache
from webhook.model.finding import counted, printable
from webhook.model.kinds import kind_of
from webhook.model.settings import Settings
from webhook.offline.files import Manifest, Unreadable, read_manifests
from webhook.offline.results import Result, in_namespace, results_for
from webhook.offline.state import FileCache, is_state
from webhook.workloads import READERS

_LARGEST_INDENTED = 2**20  # Indenting can make a report a hundred times larger, and nobody reads this much.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if all is allowed, 1 if anything is refused, 2 if the input cannot be read."
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="YAML or JSON files, folders of them, or - for standard input")
    add("--state", action="append", default=[], metavar="FILE", help="all of the cluster's queues, classes and so on")
    add("--cluster", action="store_true", help="read those from the cluster of the current kubeconfig")
    add("--values", metavar="FILE", help="the chart's values")
    add("--mode", type=str.lower, choices=("enforce", "warn", "audit", "disabled"), help="override namespaces' modes")
    add("--strict", action="store_true", help="exit with 1 for warnings too")
    add("-n", "--namespace", help="for objects that name none (default: the kubeconfig's with --cluster, else default)")
    add("-o", "--output", choices=("table", "json", "yaml"), default="table")


def run(args: argparse.Namespace) -> int:
    _, settings = read_values(args.values)
    try:
        manifests, state = read_manifests(args.files), read_manifests(args.state)
        if args.cluster:
            results = _against_cluster(args, manifests, state, settings)
        else:
            results = _results(args, manifests, state, settings, args.namespace or "default", None)
    except Unreadable as unreadable:
        raise Failure(str(unreadable)) from None

    if not (args.state or args.cluster):
        _note("with neither --state nor --cluster, queues, classes and runtimes that are not in the input go unchecked")
    if not manifests:
        _note("the input is empty")
    if skipped := [each.obj for each in manifests if kind_of(each.obj) not in READERS]:
        used = sum(map(is_state, skipped))
        _note(f"skipped {counted(len(skipped), 'object')} of other kinds" + f" ({used} read as state)" * bool(used))
    _print(results, args.output)
    return int(any(result.errors or (args.strict and result.warnings) for result in results))


def _results(
    args: argparse.Namespace,
    manifests: list[Manifest],
    state: list[Manifest],
    settings: Settings,
    namespace: str,
    cluster: Cache | None,
) -> list[Result]:
    everything = (each._replace(obj=in_namespace(each.obj, namespace)) for each in (*state, *manifests))
    cache = FileCache(everything, whole=bool(args.state), cluster=cluster)
    return results_for(manifests, namespace, cache, settings, args.mode)


def _against_cluster(
    args: argparse.Namespace, manifests: list[Manifest], state: list[Manifest], settings: Settings
) -> list[Result]:
    import asyncio

    from webhook.cluster.client import ApiError, Client, NoCluster
    from webhook.cluster.snapshot import Snapshot

    async def read() -> list[Result]:
        async with await Client.connect() as client:
            snapshot, namespace = Snapshot(client), args.namespace or client.namespace
            results = await snapshot.settle(lambda: _results(args, manifests, state, settings, namespace, snapshot))
        if snapshot.unread:
            _note(f"you may not read these, so they went unchecked: {', '.join(sorted(map(str, snapshot.unread)))}")
        return results

    try:
        return asyncio.run(read())
    except (NoCluster, ApiError) as failure:
        raise Failure(str(failure)) from None


def _print(results: list[Result], output: str) -> None:
    if output == "table":
        from webhook.offline.table import print_table

        print_table(results)
        return
    report = {"results": [result.as_json() for result in results]}
    text = orjson.dumps(report, option=orjson.OPT_APPEND_NEWLINE)
    if output == "yaml":
        import yaml

        # Parsed again, so that shared values are not written as aliases.
        yaml.safe_dump(orjson.loads(text), sys.stdout.buffer, encoding="utf-8", sort_keys=False)
    elif len(text) > _LARGEST_INDENTED:
        sys.stdout.buffer.write(text)
    else:
        sys.stdout.buffer.write(orjson.dumps(report, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2))


def _note(message: str) -> None:
    print(f"note: {printable(message)}.", file=sys.stderr)
