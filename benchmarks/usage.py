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


def is_idle(pid: int, *, seconds: float = 1, share: float = 0.03) -> bool:
    """Whether the process uses less than this share of a core during the next seconds."""
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return cpu_seconds(pid) - before < share * seconds
