"""A pytest plugin that gives the `cluster` marker to every test that uses a control plane.

`make test-unit` runs the other tests. A test gets the marker if it uses one of the fixtures below, directly or through
another. One that starts a control plane in any other way fails without the marker, with a message that says so.
"""

import os
import tempfile
from pathlib import Path

import pytest

REFUSAL = "This test starts a control plane, so `make test-unit` must skip it. Add @pytest.mark.cluster."

_CLUSTER_FIXTURES = frozenset({"control_plane", "plane", "site", "gangkeeper", "leaderless"})
_STUBS = pytest.StashKey[str]()


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: the test uses a control plane. tests/selection.py adds this marker.")
    folder = tempfile.TemporaryDirectory(prefix="no-cluster-")
    config.add_cleanup(folder.cleanup)
    config.stash[_STUBS] = folder.name
    for name in ("etcd", "kube-apiserver"):
        stub = Path(folder.name, name)
        stub.write_text(f"#!/bin/sh\necho '{REFUSAL}'\nexit 1\n")
        stub.chmod(0o755)


@pytest.hookimpl(tryfirst=True)  # The markers must be there before `-m` selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if not _CLUSTER_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("cluster")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Give a test without the marker servers that refuse to start, in this process and in its children."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("cluster"):
            patch.setenv("KUBEBUILDER_ASSETS", item.config.stash[_STUBS], prepend=os.pathsep)
        return (yield)
