from concurrent.futures import ThreadPoolExecutor

import pytest

from webhook.sandbox import programs
from webhook.sandbox.process import SandboxError

SERVERS = ("etcd", "kube-apiserver", "kube-controller-manager")
CLIENTS = ("kubectl", "helm")


def executables(folder, names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).touch(0o755)


@pytest.fixture
def installs(tmp_path, monkeypatch):
    """Simulate a machine with none of the programs, and return the list of installs. Nothing is downloaded."""
    made = []

    async def install(prefix):
        made.append(prefix)
        executables(prefix / "bin", SERVERS + CLIENTS)

    monkeypatch.setattr(programs, "_install", install)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "assets"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return made


def test_nothing_is_installed_when_the_machine_has_every_program(tmp_path, installs):
    executables(tmp_path / "assets", SERVERS)
    executables(tmp_path / "bin", SERVERS + CLIENTS)
    found = programs.find_programs()
    assert (found.etcd, found.helm, installs) == (tmp_path / "assets/etcd", tmp_path / "bin/helm", [])


@pytest.mark.parametrize(("assets", "path"), [(("kube-scheduler",), ()), ((), ("kube-scheduler",))])
def test_only_a_scheduler_beside_the_api_server_is_used_and_none_is_installed(tmp_path, installs, assets, path):
    executables(tmp_path / "assets", SERVERS + assets)
    executables(tmp_path / "bin", CLIENTS + path)
    assert programs.find_programs().scheduler == (tmp_path / "assets/kube-scheduler" if assets else None)
    assert installs == []


def test_the_installed_kubectl_is_preferred_to_one_on_the_path(tmp_path, installs):
    executables(tmp_path / "bin", ["kubectl"])
    assert programs.find_programs().kubectl == installs[0] / "bin/kubectl"


def test_concurrent_callers_install_only_once(installs):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: programs.find_programs(), range(4)))
    assert len(found) == len(installs) == 1


def test_a_failed_install_names_an_alternative_and_is_tried_again(installs, monkeypatch):
    async def fail(prefix):
        executables(prefix / "bin", SERVERS + CLIENTS)
        raise RuntimeError("connection reset")

    with monkeypatch.context() as broken:
        broken.setattr(programs, "_install", fail)
        with pytest.raises(SandboxError, match=r"connection reset\n.*KUBEBUILDER_ASSETS"):
            programs.find_programs()
    assert programs.find_programs().etcd == installs[0] / "bin/etcd"
