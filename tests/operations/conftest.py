import pytest

from webhook.sandbox import crds
from webhook.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    """These tests break things, so each module has a cluster to itself."""
    with ControlPlane(tmp_path_factory.mktemp("operations"), crds=(*crds.JOB_SET, *crds.TRAINER, *crds.VOLCANO)) as own:
        yield own
