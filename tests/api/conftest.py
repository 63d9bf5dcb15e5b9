import pytest

from tests.api.harness import serving


@pytest.fixture(scope="session")
def api(control_plane, tmp_path_factory):
    """An API that was started with the administrator's kubeconfig. No caller may ever get those rights."""
    with serving(tmp_path_factory.mktemp("api"), f"--kubeconfig={control_plane.kubeconfig}") as server:
        yield server


@pytest.fixture
def admin(api, control_plane):
    with api.rest(control_plane.token) as http:
        yield http


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()
