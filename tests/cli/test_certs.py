import io
import time

import pytest

from webhook.cli.main import main
from webhook.pki.certificates import Pair, make_authority, make_leaf, names_in, read, signed_by


def certs(*arguments):
    return main(["certs", *map(str, arguments)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def made(tmp_path, capsys):
    assert certs("make", tmp_path / "set", "-n", "system", "--days", 30, "--host", "10.0.0.1") == 0
    capsys.readouterr()
    return tmp_path / "set"


def test_a_set_is_for_the_service_and_its_keys_are_private(made):
    files = contents(made)
    assert set(files) == {"ca.crt", "ca.key", "tls.crt", "tls.key"}
    leaf = Pair.from_pem(files["tls.crt"], files["tls.key"]).certificate
    assert signed_by(leaf, read(files["ca.crt"])[0])
    assert {"gangkeeper.system.svc", "10.0.0.1"} <= set(names_in(leaf))
    assert [(made / name).stat().st_mode & 0o777 for name in ("ca.key", "tls.key")] == [0o600, 0o600]


def test_nothing_is_overwritten_unasked(made, capsys):
    (made / "ca.crt").unlink()
    before = contents(made)
    assert certs("make", made, "-n", "system") == 2
    assert "already has ca.key, tls.crt, tls.key" in capsys.readouterr().err
    assert contents(made) == before


@pytest.mark.parametrize(("flag", "kept"), [("--renew", {"ca.crt", "ca.key"}), ("--force", set())])
def test_renew_keeps_the_authority_and_force_does_not(made, flag, kept):
    before = contents(made)
    (made / "tls.key").chmod(0o644)
    assert certs("make", made, "-n", "system", flag) == 0
    after = contents(made)
    assert {name for name in after if after[name] == before[name]} == kept
    assert signed_by(read(after["tls.crt"])[0], read(after["ca.crt"])[0])
    assert (made / "tls.key").stat().st_mode & 0o777 == 0o600


def test_renew_keeps_the_names(tmp_path):
    certs("make", tmp_path, "-n", "system", "--host", "127.0.0.1")
    certs("make", tmp_path, "-n", "system", "--renew", "--host", "hooks.example")
    assert {"127.0.0.1", "hooks.example"} <= set(names_in(read(contents(tmp_path)["tls.crt"])[0]))


def test_show_says_when_each_expires_and_fails_within_the_margin(made, capsys):
    assert certs("show", made, "--within", 29) == 0
    shown = capsys.readouterr().out
    assert "in 30 days" in shown
    assert "in 3650 days" in shown
    assert certs("show", made, "--within", 31) == 1


def test_show_reads_a_bundle_from_stdin_and_prints_names_as_text(monkeypatch, capsys):
    authority = make_authority(time.time() - 86400 * 9, 86400 * 90)
    expired = make_leaf(authority, ["\x1b[2Jhook"], time.time() - 86400 * 5, 86400 * 2)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(expired.certificate_pem + authority.certificate_pem)))
    assert certs("show", "-") == 1
    shown = capsys.readouterr().out
    assert "EXPIRED 3 days ago" in shown
    assert "in 81 days" in shown
    assert "\\x1b[2Jhook" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("show {}/tls.key", "no readable PEM certificate"),
        ("show {}/missing", "No such file"),
        ("show {}/..", "has no *.crt file"),
        ("make {}/tls.crt/below -n system", "cannot write to"),
        ("make {}/empty -n system --renew", "cannot read"),
    ],
)
def test_a_bad_path_is_explained(made, capsys, arguments, message):
    assert certs(*(each.format(made) for each in arguments.split())) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--days=0", "--ca-days=999999", "--name=Bad_Name", "--host=é.example"])
def test_a_bad_option_writes_nothing(tmp_path, capsys, option):
    with pytest.raises(SystemExit):
        certs("make", tmp_path, "-n", "system", option)
    assert f'"{option.partition("=")[2]}" is not' in capsys.readouterr().err
    assert not contents(tmp_path)
