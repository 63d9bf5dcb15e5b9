"""The `gangkeeper check` command.

The Kubernetes client and the table library are slow to import, so the client and each output format are
imported only when they are needed.
"""

import argparse
import gc
import sys
from functools import partial

from webhook.cli.failure import Failure
from webhook.cli.output import print_json, print_yaml
from webhook.cli.values import read_values
from webhook.model.cache import Cache
from webhook.model.finding import counted, listed, printable
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.offline.documents import Unreadable
from webhook.offline.files import Input, read_input
from webhook.offline.report import Report, reports_for
from webhook.offline.state import FileCache, as_in_a_cluster, is_state
from webhook.policy.defaults import MODE
from webhook.policy.namespace import DISABLED

# All that is read stays in use to the end, so each garbage collection would walk through it in vain.
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if nothing is refused, 1 if anything is, 2 if any input cannot be read."
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="YAML or JSON files, folders of them, or - for standard input")
    add("--state", action="append", default=[], metavar="FILE", help="all of the cluster's queues, classes and so on")
    add("--cluster", action="store_true", help="read those from the cluster of the current kubeconfig")
    add("--kubeconfig", metavar="FILE", help="the kubeconfig to use; implies --cluster")
    add("--context", metavar="NAME", help="the kubeconfig's context to use; implies --cluster")
    add("--values", metavar="FILE", help="the chart's values")
    add("--mode", type=str.lower, choices=("enforce", "warn", "audit", "disabled"), help="override namespaces' modes")
    add("--strict", action="store_true", help="also exit with 1 for a warning, an unrendered chart, or no workload")
    add(
        "-n",
        "--namespace",
        type=printable,
        help="for objects that name none (default: the kubeconfig's with --cluster, else default)",
    )
    add("-o", "--output", choices=("table", "json", "yaml", "github", "sarif"), default="table")


def run(args: argparse.Namespace) -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _, settings = read_values(args.values)
    uses_cluster = args.cluster or args.kubeconfig or args.context
    given, state = read_input(args.files), read_input(args.state)
    try:
        if state.unreadable:  # With part of the state missing, the answers would be wrong.
            raise state.unreadable[0]
        if uses_cluster:
            reports = _against_cluster(args, given, state, settings)
        else:
            reports = _reports(args, given, state, settings, args.namespace or "default", None)
    except Unreadable as failure:
        reports = []
        given.unreadable.append(failure)

    unreadable = list({str(failure): failure for failure in given.unreadable}.values())
    unchecked = [*(given.unrendered if args.strict else ()), *unreadable]
    if reports or not unreadable:
        _note_unchecked(args, given, state, reports)
    if reports or not unreadable or args.output in ("github", "sarif"):
        _print(reports, unchecked, args.output)
    if unchecked:
        sys.stdout.flush()
        print("\n".join(f"gangkeeper: {printable(str(failure))}" for failure in unchecked), file=sys.stderr)
        return 2 if unreadable else 1
    if args.strict and not reports:
        raise Failure("the input has no workload to check, and --strict requires one.", status=1)
    if args.strict and args.mode != DISABLED and not any(report.is_governed for report in reports):
        raise Failure("no workload in the input is governed, and --strict requires one that is checked.", status=1)
    return int(any(report.result.errors or (args.strict and report.result.warnings) for report in reports))


def _reports(
    args: argparse.Namespace, given: Input, state: Input, settings: Settings, namespace: str, cluster: Cache | None
) -> list[Report]:
    """A malformed cluster object in the input is added to `given.unreadable`."""
    cache = FileCache(as_in_a_cluster(state.manifests, namespace), whole=bool(args.state), cluster=cluster)
    for manifest in as_in_a_cluster(given.manifests, namespace):
        try:
            cache.apply(manifest, settings[MODE])
        except Unreadable as unreadable:
            given.unreadable.append(unreadable)
    return reports_for(given.manifests, namespace, cache, settings, args.mode)


def _against_cluster(args: argparse.Namespace, given: Input, state: Input, settings: Settings) -> list[Report]:
    import asyncio

    from webhook.cluster.errors import ApiError, NoCluster
    from webhook.offline.against_cluster import CheckingClient

    async def read() -> list[Report]:
        async with await CheckingClient.connect(args.kubeconfig, args.context) as client:
            make_reports = partial(_reports, args, given, state, settings, args.namespace or client.namespace)
            reports, unread = await client.check(make_reports, [*state.manifests, *given.manifests], args.mode)
        if unread:
            _note(f"you may not read these, so only a dry run can check them: {', '.join(sorted(map(str, unread)))}")
        return reports

    try:
        return asyncio.run(read())
    except (NoCluster, ApiError) as failure:
        raise Failure(str(failure)) from None


def _note_unchecked(args: argparse.Namespace, given: Input, state: Input, reports: list[Report]) -> None:
    if not (args.state or args.cluster or args.kubeconfig or args.context):
        _note("with neither --state nor --cluster, queues, classes and runtimes that are not in the input go unchecked")
    for unrendered in () if args.strict else given.unrendered:
        _note(str(unrendered))
    if files := [failure.file for failure in state.unrendered]:
        _note(f"the state lacks what these would render: {listed(files, 'and')}")
    if files := list(dict.fromkeys((*given.skipped_files, *state.skipped_files))):
        _note(f"skipped {counted(len(files), 'file')} with no Kubernetes manifest: {listed(files, 'and')}")
    elif not (given.manifests or given.unrendered):
        _note("the input is empty")
    checked = {id(report.manifest) for report in reports}
    if others := [manifest.obj for manifest in given.manifests if id(manifest) not in checked]:
        used = sum(map(is_state, others))
        _note(f"skipped {counted(len(others), 'object')} of other kinds" + f" ({used} read as state)" * bool(used))
    if not args.mode and (count := sum(not report.is_governed for report in reports)):
        _note(f"did not check {counted(count, 'workload')} that Gangkeeper does not govern. See --mode")


def _print(reports: list[Report], unchecked: list[Unreadable], output: str) -> None:
    if output == "table":
        from webhook.offline.table import print_table

        print_table(reports)
    elif output == "github":
        from webhook.offline.github import annotations

        sys.stdout.buffer.writelines(line.encode() for line in annotations(reports, unchecked))
    elif output == "sarif":
        from webhook.offline.sarif import sarif_log

        print_json(sarif_log(reports, unchecked))
    else:
        document: Json = {"results": [report.as_json() for report in reports]}
        if unchecked:
            document["unchecked"] = [
                {"file": source.file, "line": source.line, "cause": source.cause} for source in unchecked
            ]
        (print_yaml if output == "yaml" else print_json)(document)


def _note(message: str) -> None:
    print(f"note: {printable(message)}.", file=sys.stderr)
