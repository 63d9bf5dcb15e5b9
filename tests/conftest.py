"""The real control planes that the tests share. Each starts when the first test asks for it."""

import pytest
from hypothesis import HealthCheck, settings

from tests.cluster import Cluster
from tests.gangkeeper import installed
from webhook.model import keys
from webhook.sandbox.control_plane import ControlPlane

pytest_plugins = ["tests.parallel", "tests.selection"]

# Use the same examples on every run, and never fail a test because the machine is busy.
settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    """A cluster with every CRD and no Gangkeeper."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="session")
def cluster(control_plane):
    """The administrator's client for `control_plane`."""
    with Cluster(control_plane) as client:
        yield client


@pytest.fixture(scope="session")
def gangkeeper(tmp_path_factory):
    """Another cluster, with the chart's defaults, one replica and Volcano's `default` queue. Never stop it."""
    with ControlPlane(tmp_path_factory.mktemp("gangkeeper")) as plane, installed(plane) as running:
        yield running


@pytest.fixture
def admin(gangkeeper):
    """The administrator's client for `gangkeeper`."""
    return gangkeeper.cluster


@pytest.fixture
def ns(admin):
    """The name of a new namespace in `gangkeeper`, with the mode `enforce`."""
    return admin.namespace({keys.MODE: "enforce"})
