import pytest

from webhook.pki.certificates import make_authority, make_leaf, read
from webhook.pki.keyring import Keyring, from_a_later_release

OLD, NEW, STRANGER = (make_authority(2_000_000_000, 1000) for _ in range(3))
KEYRING = Keyring(NEW, (OLD.certificate,), make_leaf(OLD, ["hook"], 2_000_000_000, 100))


def test_format_1_is_five_files_with_the_signing_authority_first():
    files = KEYRING.files
    assert set(files) == {"format", "ca.crt", "ca.key", "tls.crt", "tls.key"}
    assert files["format"] == b"1"
    assert read(files["ca.crt"]) == [NEW.certificate, OLD.certificate]
    assert Keyring.from_files(files) == KEYRING


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ({"tls.key": b""}, "it has no tls.key"),
        ({"tls.crt": b"\xff\x00"}, "tls.crt and tls.key: no readable PEM certificate"),
        ({"ca.crt": KEYRING.bundle[:200]}, "ca.crt and ca.key: no readable PEM certificate"),
        ({"ca.key": b"junk"}, "ca.crt and ca.key: the key is not an unencrypted private key"),
        ({"tls.key": STRANGER.key_pem}, "tls.crt and tls.key: the key is not the certificate's"),
        ({"ca.crt": STRANGER.certificate_pem, "ca.key": STRANGER.key_pem}, "no authority in ca.crt signed tls.crt"),
    ],
)
def test_damage_is_named(damage, reason):
    with pytest.raises(ValueError, match=reason):
        Keyring.from_files(KEYRING.files | damage)


@pytest.mark.parametrize(("version", "later"), [(b"1", False), (b"2\n", True), (b"", False), (b"\xff", False)])
def test_only_a_higher_number_is_a_later_format(version, later):
    assert from_a_later_release({"format": version}) is later
