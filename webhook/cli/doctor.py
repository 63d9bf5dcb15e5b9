"""`gangkeeper doctor`."""

import argparse
import re
from collections.abc import Iterator

from webhook.cli.whole_cluster import add_flags, read_cluster, read_given_values, write
from webhook.doctor.examine import Report, examine
from webhook.model import kinds
from webhook.model.finding import counted, quoted
from webhook.model.kinds import Ref


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0, or 1 if there is a problem, or 2 if the cluster cannot be read."
    add_flags(parser)
    parser.add_argument(
        "--kueue-config",
        type=_parse_config_map,
        metavar="NAMESPACE/NAME",
        help="Kueue's ConfigMap (default: the chart value kueue.configMap)",
    )


def run(args: argparse.Namespace) -> int:
    values = read_given_values(args)
    report = read_cluster(args, lambda client: examine(client, values, args.kueue_config))
    problems = [
        {"code": finding.code, "subject": finding.field, "message": finding.problem, "fix": finding.fix}
        for finding in report.problems
    ]
    write(args, {"problems": problems}, _describe(report), report.skipped)
    return 1 if report.problems else 0


def _describe(report: Report) -> Iterator[str]:
    for finding in report.problems:
        yield from (f"{finding.code}: {finding.field}", f"  {finding.problem[:1].upper()}{finding.problem[1:]}")
        yield from (f"  Fix: {finding.fix}", "")
    total = counted(len(report.problems), "problem") if report.problems else "no problems"
    yield f"Found {total}." + (f" Skipped {counted(len(report.skipped), 'item')}." if report.skipped else "")


def _parse_config_map(text: str) -> Ref:
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*", text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not NAMESPACE/NAME")
    namespace, _, name = text.partition("/")
    return Ref(kinds.CONFIG_MAP, name, namespace)
