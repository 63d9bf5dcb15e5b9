"""`make test-unit` leaves out every test that uses a control plane, and no other test can start one."""

import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.selection import REFUSAL, mentions_control_plane
from webhook.sandbox import control_plane
from webhook.sandbox.control_plane import ControlPlane


def directly():
    return ControlPlane()


def through_its_module():
    return control_plane.ControlPlane()


def in_a_nested_function():
    return lambda: ControlPlane()


@contextmanager
def through_another_function():
    yield directly()


class Site:
    def start(self):
        return through_another_function()


def through_a_class():
    return Site()


def recursive():
    return recursive()


@pytest.mark.parametrize("function", [directly, through_its_module, in_a_nested_function, through_a_class])
def test_a_control_plane_is_found_however_it_is_reached(function):
    assert mentions_control_plane(function)


def test_a_function_that_reaches_no_control_plane_is_not_marked():
    assert not mentions_control_plane(recursive)


def test_a_test_is_marked_through_its_fixtures(cluster, request):
    assert request.node.get_closest_marker("cluster")


def test_a_test_without_the_marker_cannot_start_a_control_plane():
    sandbox = subprocess.run([sys.executable, "-m", "webhook", "sandbox"], capture_output=True, text=True)
    assert sandbox.returncode == 1
    assert REFUSAL in sandbox.stderr
