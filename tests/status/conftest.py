import pytest

from tests.status.scene import Scene
from webhook.model import keys


@pytest.fixture
def scene(gangkeeper):
    """A namespace that Gangkeeper governs."""
    made = Scene(gangkeeper.cluster, {keys.MODE: "enforce"})
    yield made
    made.clear()


@pytest.fixture
def bare(cluster):
    """A namespace in a cluster with no Gangkeeper."""
    made = Scene(cluster)
    yield made
    made.clear()
