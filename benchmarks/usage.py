"""Reads the CPU time and memory of another process on Linux."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.figures import InvalidMeasurement
from webhook.sandbox.process import PATIENCE, Command, environment


def cpu_seconds(pid: int) -> float:
    """Return the CPU time of all its threads, to the nanosecond. /proc/PID/stat counts only in ticks of 10 ms."""
    clock = ctypes.c_int()
    if failure := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(failure, os.strerror(failure))
    return time.clock_gettime(clock.value)


def cpu_seconds_at_rest(pid: int) -> float:
    """Wait until the process uses almost no CPU for 50 ms, and return its CPU time before those."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        before = cpu_seconds(pid)
        time.sleep(0.05)
        if cpu_seconds(pid) - before < 0.001:
            return before
    raise InvalidMeasurement(f"process {pid} was still busy after {PATIENCE:g} s")


def installed_python(folder: Path) -> Command:
    """An installed program has its bytecode. Its first run writes that here, even under PYTHONDONTWRITEBYTECODE."""
    return [sys.executable, "-E", "-X", f"pycache_prefix={folder / 'bytecode'}"]


def run_for_cpu(command: Command, folder: Path | None = None) -> tuple[float, bytes]:
    """Run a command in a folder, and return its CPU seconds and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, capture_output=True, cwd=folder, env=environment(), timeout=PATIENCE)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise InvalidMeasurement(f"a command exited with {done.returncode}: {done.stderr.decode(errors='replace')}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def rss_megabytes(pid: int, *, peak: bool = False) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM" if peak else "VmRSS"].split()[0]) * 1024 / 1e6


def is_idle(pid: int) -> bool:
    """Whether the process uses almost no CPU during the next second."""
    before = cpu_seconds(pid)
    time.sleep(1)
    return cpu_seconds(pid) - before < 0.03
