"""A pytest plugin for running test files side by side with pytest-xdist.

Each worker has its own shared control planes, and runs one whole file at a time. So tests never run at the same time
on one cluster, and the tests of a file run in order.
"""

import os

import pytest

from webhook.sandbox import process

MOST_WORKERS = 8


def pytest_configure(config):
    """Give each worker its own ports, because a port is chosen some time before its server listens on it."""
    if worker := getattr(config, "workerinput", None):
        process.PORTS = process.PORTS[int(worker["workerid"].removeprefix("gw")) :: worker["workercount"]]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use two workers for each core, because a cluster test spends most of its time waiting."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(2 * cores, MOST_WORKERS)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Start with the files that take longest, so that no worker is left to finish one of them alone."""
    if hasattr(config, "workerinput"):
        with_cluster = {item.path for item in items if item.get_closest_marker("cluster")}
        items.sort(key=lambda item: (item.path not in with_cluster, item.path.parent.name != "operations"))
