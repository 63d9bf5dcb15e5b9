"""`python -m benchmarks` prints the table to standard output, and each row to standard error as it comes."""

import argparse
import sys
import time
import traceback

from benchmarks import report
from benchmarks.figures import InvalidMeasurement, Row
from benchmarks.measurements import burst, check, heavy, members, nodes, pods, reviews, scale
from webhook.sandbox.process import SandboxError

MEASUREMENTS = {
    "reviews": reviews,
    "pods": pods,
    "burst": burst,
    "check": check,
    "heavy": heavy,
    "scale": scale,
    "nodes": nodes,
    "members": members,
}


def main() -> int:
    args = _parser().parse_args()
    if sys.platform != "linux":
        sys.exit("The benchmarks read other processes' CPU time and memory, which they can do only on Linux.")
    notes = list(report.conditions())
    if args.quick:
        notes.append("A quick run: few rounds, and a tenth of the stored objects.")
    rows: list[Row] = []
    failed, first_started = False, time.monotonic()
    for name in args.only:
        started = time.monotonic()
        print(f"Measuring {name}...", file=sys.stderr, flush=True)
        try:
            for row in MEASUREMENTS[name].measure(args.quick):
                rows.append(row)  # One at a time, so that a later failure does not lose it.
                print(report.line(row), file=sys.stderr, flush=True)
        except Exception as failure:  # Keep the results of the other measurements, which took minutes.
            failed = True
            print(
                failure if isinstance(failure, InvalidMeasurement | SandboxError) else traceback.format_exc(),
                file=sys.stderr,
            )
            notes.append(f"**`{name}` failed**: " + str(failure).partition("\n")[0])
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    notes.append(f"The run took {(time.monotonic() - first_started) / 60:.1f} minutes.")
    print(report.table(rows), "", *(f"- {note}" for note in notes), sep="\n")
    return 2 if failed else int(any(row.holds is False for row in rows))


def _parser() -> argparse.ArgumentParser:
    listing = (f"  {name:9}{(module.__doc__ or '').splitlines()[0]}" for name, module in MEASUREMENTS.items())
    status = "Exit status: 0 if no target is missed, 1 if one is, 2 if a measurement failed."
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Measure what Gangkeeper costs, on loopback, and print a Markdown table.",
        epilog="\n".join(["measurements:", *listing, "", status]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=MEASUREMENTS, default=list(MEASUREMENTS), metavar="NAME", help="run just these")
    add("--quick", action="store_true", help="fewer rounds, and a tenth of the stored objects")
    return parser


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
