"""`make test-unit` leaves out every test that uses a control plane, and no other test can start one."""

import subprocess
import sys

from tests.selection import REFUSAL


def test_a_test_is_marked_through_its_fixtures(cluster, request):
    assert request.node.get_closest_marker("cluster")


def test_a_test_without_the_marker_cannot_start_a_control_plane():
    sandbox = subprocess.run([sys.executable, "-m", "webhook", "sandbox"], capture_output=True, text=True)
    assert sandbox.returncode == 1
    assert REFUSAL in sandbox.stderr
