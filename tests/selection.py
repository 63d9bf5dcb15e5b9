"""A pytest plugin that gives the `cluster` marker to every test that uses a control plane.

`make test-unit` runs the other tests. Nobody has to write the marker: a test gets it if the test, one of its fixtures,
or a function that they call mentions `ControlPlane`. The one exception is a test that starts a control plane in
another process, such as `gangkeeper sandbox`. Without the marker it fails, with a message that says what to add.
"""

import inspect
import os
import tempfile
from functools import cache
from pathlib import Path

import pytest

from webhook.sandbox.control_plane import ControlPlane

REFUSAL = "This test starts a control plane, so `make test-unit` must skip it. Add @pytest.mark.cluster."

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
        fixtures = [each.func for overrides in item._fixtureinfo.name2fixturedefs.values() for each in overrides]
        if any(map(mentions_control_plane, [item.function, *fixtures])):
            item.add_marker("cluster")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Give a test without the marker servers that refuse to start, in this process and in its children."""
    with pytest.MonkeyPatch.context() as patch:
        if not item.get_closest_marker("cluster"):
            patch.setenv("KUBEBUILDER_ASSETS", item.config.stash[_STUBS], prepend=os.pathsep)
        return (yield)


@cache
def mentions_control_plane(function):
    """Whether the function names `ControlPlane`, itself or through other functions and classes of the tests."""
    seen, pending = set(), [function]
    while pending:
        each = inspect.unwrap(pending.pop())
        if inspect.isclass(each) and issubclass(each, ControlPlane):
            return True
        if each not in seen and each.__module__.partition(".")[0] != "webhook":
            seen.add(each)
            pending += _referenced_by(each)
    return False


def _referenced_by(definition):
    """The methods of a class, or the functions and classes of this project that a function names."""
    if inspect.isclass(definition):
        return [member for member in vars(definition).values() if inspect.isfunction(member)]
    names, scope = _names_in(definition.__code__), definition.__globals__
    named = [scope.get(name) for name in names]
    named += [vars(module).get(name) for module in named if inspect.ismodule(module) for name in names]
    return [
        each
        for each in named
        if (inspect.isfunction(each) or inspect.isclass(each))
        and str(each.__module__).partition(".")[0] in ("tests", "webhook", "benchmarks")
    ]


def _names_in(code):
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if inspect.iscode(inner)))
