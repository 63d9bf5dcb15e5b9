"""The `gangkeeper check` command.

The Kubernetes client and the table library are slow to import, so each is imported only when it is needed.
"""

import argparse
import sys

from webhook.cli.failure import Failure
from webhook.cli.output import print_json, print_yaml
from webhook.cli.values import read_values
from webhook.model.cache import Cache
from webhook.model.finding import counted, listed, printable
from webhook.model.settings import Settings
from webhook.offline import github
from webhook.offline.documents import Unreadable
from webhook.offline.files import Input, read_input
from webhook.offline.report import Report, reports_for
from webhook.offline.results import in_namespace
from webhook.offline.sarif import sarif_log
from webhook.offline.state import FileCache, as_in_a_cluster, is_state


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if all is allowed, 1 if anything is refused, 2 if the input cannot be read."
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="YAML or JSON files, folders of them, or - for standard input")
    add("--state", action="append", default=[], metavar="FILE", help="all of the cluster's queues, classes and so on")
    add("--cluster", action="store_true", help="read those from the cluster of the current kubeconfig")
    add("--kubeconfig", metavar="FILE", help="the kubeconfig to use; implies --cluster")
    add("--context", metavar="NAME", help="the kubeconfig's context to use; implies --cluster")
    add("--values", metavar="FILE", help="the chart's values")
    add("--mode", type=str.lower, choices=("enforce", "warn", "audit", "disabled"), help="override namespaces' modes")
    add("--strict", action="store_true", help="also exit with 1 for a warning, or if the input has no workload")
    add(
        "-n",
        "--namespace",
        type=printable,
        help="for objects that name none (default: the kubeconfig's with --cluster, else default)",
    )
    add("-o", "--output", choices=("table", "json", "yaml", "github", "sarif"), default="table")


def run(args: argparse.Namespace) -> int:
    _, settings = read_values(args.values)
    uses_cluster = args.cluster or args.kubeconfig or args.context
    try:
        given, state = read_input(args.files), read_input(args.state)
        if uses_cluster:
            reports = _against_cluster(args, given, state, settings)
        else:
            reports = _reports(args, given, state, settings, args.namespace or "default", None)
    except Unreadable as unreadable:
        if args.output == "github":
            sys.stdout.buffer.write(github.annotation_of(unreadable).encode())
        raise Failure(str(unreadable)) from None

    if not (args.state or uses_cluster):
        _note("with neither --state nor --cluster, queues, classes and runtimes that are not in the input go unchecked")
    _note_skipped(given, state, reports)
    _print(reports, args.output)
    if args.strict and not reports:
        raise Failure("the input has no workload to check, and --strict requires one.", status=1)
    return int(any(each.result.errors or (args.strict and each.result.warnings) for each in reports))


def _reports(
    args: argparse.Namespace, given: Input, state: Input, settings: Settings, namespace: str, cluster: Cache | None
) -> list[Report]:
    manifests = (*as_in_a_cluster(state.manifests), *as_in_a_cluster(given.manifests))
    everything = (each._replace(obj=in_namespace(each.obj, namespace)) for each in manifests)
    cache = FileCache(everything, whole=bool(args.state), cluster=cluster)
    return reports_for(given.manifests, namespace, cache, settings, args.mode)


def _against_cluster(args: argparse.Namespace, given: Input, state: Input, settings: Settings) -> list[Report]:
    import asyncio

    from webhook.cluster.client import ApiError, Client, NoCluster
    from webhook.cluster.snapshot import Snapshot

    async def read() -> list[Report]:
        async with await Client.connect(args.kubeconfig, args.context) as client:
            snapshot, namespace = Snapshot(client), args.namespace or client.namespace
            reports = await snapshot.settle(lambda: _reports(args, given, state, settings, namespace, snapshot))
        if snapshot.unread:
            _note(f"you may not read these, so they went unchecked: {', '.join(sorted(map(str, snapshot.unread)))}")
        return reports

    try:
        return asyncio.run(read())
    except (NoCluster, ApiError) as failure:
        raise Failure(str(failure)) from None


def _note_skipped(given: Input, state: Input, reports: list[Report]) -> None:
    if files := list(dict.fromkeys((*given.skipped_files, *state.skipped_files))):
        _note(f"skipped {counted(len(files), 'file')} with no Kubernetes manifest: {listed(files, 'and')}")
    elif not given.manifests:
        _note("the input is empty")
    checked = {id(report.manifest) for report in reports}
    if others := [each.obj for each in given.manifests if id(each) not in checked]:
        used = sum(map(is_state, others))
        _note(f"skipped {counted(len(others), 'object')} of other kinds" + f" ({used} read as state)" * bool(used))


def _print(reports: list[Report], output: str) -> None:
    if output == "table":
        from webhook.offline.table import print_table

        print_table(reports)
    elif output == "github":
        sys.stdout.buffer.writelines(line.encode() for line in github.annotations(reports))
    elif output == "sarif":
        print_json(sarif_log(reports))
    else:
        (print_yaml if output == "yaml" else print_json)({"results": [each.as_json() for each in reports]})


def _note(message: str) -> None:
    print(f"note: {printable(message)}.", file=sys.stderr)
