"""Your own certificates, set up and renewed as certs/README.md and docs/certificates.md say."""

import secrets
import shlex
import shutil
import ssl
from base64 import b64decode
from operator import gt
from pathlib import Path

import pytest
import yaml

from tests.cluster import eventually
from tests.operations.site import deployed
from tests.operations.stream import Stream
from webhook.cli.main import main
from webhook.model.kinds import SECRET, Ref
from webhook.sandbox.release import upgrade_chart

NAMESPACE = "gangkeeper-system"
EXAMPLE = Path(__file__).parents[2] / "certs/provided/values.yaml"


def make(folder, *flags):
    assert main(["certs", "make", str(folder), "-n", NAMESPACE, *flags]) == 0
    return folder


def values(*folders):
    example = yaml.safe_load(EXAMPLE.read_text())
    example["tls"]["provided"]["caBundle"] = "".join((folder / "ca.crt").read_text() for folder in folders)
    return example


def mount(site, folder):
    """Updates each replica's volume as the kubelet does: all files at once, by one symbolic link."""
    for replica in site.replicas:
        volume = replica.root / "etc/gangkeeper/tls"
        version = shutil.copytree(folder, volume / f"..{secrets.token_hex(4)}")
        links = {"..data": version.name, "tls.crt": "..data/tls.crt", "tls.key": "..data/tls.key"}
        for name, target in links.items():
            (volume / "..next").symlink_to(target)
            (volume / "..next").replace(volume / name)


def run_the_printed_command(plane, printed):
    render, apply = (shlex.split(each) for each in printed[printed.index("kubectl ") :].replace("\\\n", "").split("|"))
    plane.kubectl(*apply[1:], stdin=plane.kubectl(*render[1:]).stdout)


def all_serve(site, folder):
    served = {ssl.get_server_certificate(("127.0.0.1", replica.port)) for replica in site.replicas}
    return served == {(folder / "tls.crt").read_text()}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return make(tmp_path_factory.mktemp("first"))


@pytest.fixture(scope="module")
def site(plane, first):
    plane.kubectl("create", "namespace", NAMESPACE)
    pair = (f"--cert={first / 'tls.crt'}", f"--key={first / 'tls.key'}")
    plane.kubectl("--namespace", NAMESPACE, "create", "secret", "tls", "gangkeeper-provided", *pair)
    with deployed(plane, values(first)) as running:
        yield running


def test_a_renewed_certificate_is_served_with_no_restart_and_no_failed_create(site, first, capsys):
    make(first, "--renew")
    run_the_printed_command(site.plane, capsys.readouterr().out)
    stored = site.cluster.get(Ref(SECRET, "gangkeeper-provided", NAMESPACE))["data"]
    assert b64decode(stored["tls.crt"]) == (first / "tls.crt").read_bytes()
    with Stream(site, reconnect=True) as stream:
        mount(site, first)
        eventually(lambda: all_serve(site, first), interval=0.2)
    assert stream.failures == []


def test_a_mismatched_pair_is_logged_and_the_old_one_is_still_served(site, first, tmp_path):
    (make(tmp_path) / "tls.key").write_bytes((first / "tls.key").read_bytes())

    def complaints():
        return [replica.log.read_text().count("does not belong") for replica in site.replicas]

    before = complaints()
    with Stream(site, reconnect=True) as stream:
        mount(site, tmp_path)
        eventually(lambda: all(map(gt, complaints(), before)))
    assert stream.failures == []
    assert all_serve(site, first)


def test_a_new_ca_works_only_once_it_is_in_the_bundle(site, first, tmp_path):
    """The first half also shows that a stream which reconnects does notice a wrong certificate."""
    with Stream(site, reconnect=True) as stream:
        mount(site, make(tmp_path))
        eventually(lambda: stream.failures and all_serve(site, tmp_path), interval=0.2)
        assert "certificate signed by unknown authority" in stream.failures[0]
        upgrade_chart(site.release, values(first, tmp_path))
        stream.wait_for(3)
