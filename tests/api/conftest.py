import pytest

from tests.api.harness import serving


@pytest.fixture(scope="session")
def api(control_plane, tmp_path_factory):
    """Started with the administrator's kubeconfig, whose rights no caller may ever get."""
    with serving(tmp_path_factory.mktemp("api"), f"--kubeconfig={control_plane.kubeconfig}") as server:
        yield server


@pytest.fixture
def admin(api, control_plane):
    with api.rest(control_plane.token) as http:
        yield http


@pytest.fixture
def namespace(cluster):
    return cluster.namespace()
