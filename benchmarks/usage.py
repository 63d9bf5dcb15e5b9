"""Reads the CPU time and memory of another process on Linux."""

import ctypes
import os
import time
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """Return the CPU time of all its threads, to the nanosecond. /proc/PID/stat counts only in ticks of 10 ms."""
    clock = ctypes.c_int()
    if failure := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(failure, os.strerror(failure))
    return time.clock_gettime(clock.value)


def rss_megabytes(pid: int, *, peak: bool = False) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM" if peak else "VmRSS"].split()[0]) * 1024 / 1e6


def is_idle(pid: int) -> bool:
    """Whether the process uses almost no CPU during the next second."""
    before = cpu_seconds(pid)
    time.sleep(1)
    return cpu_seconds(pid) - before < 0.03
