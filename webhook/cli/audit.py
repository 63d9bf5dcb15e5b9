"""`gangkeeper audit`."""

import argparse

from webhook.audit import table
from webhook.audit.collect import Audit, CannotAudit, audit
from webhook.cli.failure import Failure
from webhook.cli.whole_cluster import add_flags, read_cluster, read_given_values, write
from webhook.cluster.client import Client

_ENFORCE_MAY_ACT = "enforce may still change or refuse something"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 1 if enforce would change or refuse something, or if --dependents lists something, "
        "else 2 if anything was unread, else 0."
    )
    scope = parser.add_mutually_exclusive_group().add_argument
    scope("-n", "--namespace", help="default: the kubeconfig's")
    scope("-A", "--all-namespaces", action="store_true")
    parser.add_argument(
        "--dependents", action="store_true", help="list what still depends on Gangkeeper, before or after an uninstall"
    )
    add_flags(parser)


def run(args: argparse.Namespace) -> int:
    if args.namespace == "":
        raise Failure("the namespace's name is empty. Use -A for all namespaces.")

    values = read_given_values(args)

    async def read(client: Client) -> Audit:
        client.namespace = args.namespace or client.namespace
        scope = None if args.all_namespaces else client.namespace
        return await audit(client, scope, values, dependents=args.dependents)

    try:
        result = read_cluster(args, read)
    except CannotAudit as failure:
        raise Failure(str(failure)) from None
    findings = [
        group._asdict() | {"objects": [member._asdict() for member in group.objects]} for group in result.groups
    ]
    lines = table.lines(result, dependents=args.dependents)
    write(args, {"audited": result.audited, "findings": findings}, lines, result.skipped)
    if any(group.action != "warn" for group in result.groups):
        return 1
    if not result.is_complete:
        risk = "something may still depend on Gangkeeper" if args.dependents else _ENFORCE_MAY_ACT
        raise Failure(f"the audit is incomplete, so {risk}. See what was skipped.")
    return 0
