"""Formats the results, and the conditions that they were measured under, as Markdown."""

import os
import platform
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import orjson

from benchmarks import manifests, peers, upstream
from benchmarks.figures import Row
from webhook import __version__
from webhook.sandbox.process import run
from webhook.sandbox.programs import find_programs

_HEADINGS = ("Measurement", "Gangkeeper", "Against", "Ratio", "Target", "Holds")


def table(rows: Sequence[Row]) -> str:
    lines = [_HEADINGS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def line(row: Row) -> str:
    return f"| {' | '.join(_cells(row))} |"


def _cells(row: Row) -> tuple[str, ...]:
    against = f"{row.against}: {row.theirs or 'not run'}" if row.against else ""
    holds = {True: "yes", False: "**no**", None: "not judged" if row.target else ""}[row.holds]
    return row.what, str(row.ours), against, str(row.ratio or ""), str(row.target or ""), holds


def conditions() -> Iterator[str]:
    """Describe the machine and the programs. Call this first, so that the load average excludes the benchmarks."""
    yield "Figures are medians over rounds, with quartiles. Ratios are taken round by round."
    sizes = {roles: len(orjson.dumps(manifests.jobset("a", "b", roles))) / 1000 for roles in manifests.ROLES}
    jobsets = " and ".join(f"{size:.0f} KB ({roles} roles)" for roles, size in sizes.items())
    yield f"Review CPU is the webhook process's own, for mutate plus validate, on JobSets of {jobsets}."
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0))
    yield f"{cores} cores of {_processor()}, {memory:.0f} GiB, load {os.getloadavg()[0]:.1f} at the start."
    kubernetes = run([find_programs().api_server, "--version"]).stdout.strip()
    absent = peers.absent()
    programs = [f"Gangkeeper {__version__}", f"Python {platform.python_version()}", kubernetes]
    programs += [] if peers.KUEUE in absent else [f"Kueue {upstream.version('kueue')}"]
    programs += [] if peers.KOPF in absent else [f"Kopf {version('kopf')}"]
    yield f"{', '.join(programs)}, on {platform.system()} {platform.machine()}."
    if upstream.crds():
        jobset, volcano, kueue = map(upstream.version, ("jobset", "volcano", "kueue"))
        yield f"The real CRDs of JobSet {jobset}, Volcano {volcano} and Kueue {kueue}."
    else:
        yield (
            f"The sandbox's minimal CRDs, since `${upstream.VARIABLE}` lacks the checkouts of JobSet, Volcano and "
            "Kueue under `src/`. With no schema a create is far faster, so ratios of latency are higher."
        )
    for name, reason in absent.items():
        yield f"{name} was not run: {reason}."


def _processor() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
