import asyncio
import ssl
import time
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from tests.cluster import eventually
from tests.operations.background import Background
from webhook.pki.certificates import expires, make_authority, make_leaf
from webhook.server.tls import ServingCertificate, follow_files

AUTHORITY = make_authority(time.time(), 86400)
FIRST, SECOND = (make_leaf(AUTHORITY, ["hook"], time.time(), lifetime) for lifetime in (7200, 9000))
EXPIRED = make_leaf(AUTHORITY, ["hook"], time.time() - 100, 10)
ENCRYPTED = SECOND.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"secret"))


def served(certificate, name="hook"):
    """The PEM that a new, verifying client is shown."""
    trust = ssl.create_default_context(cadata=AUTHORITY.certificate_pem.decode())
    trust.check_hostname = name is not None
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = trust.wrap_bio(down, up, server_hostname=name)
    server = certificate.context.wrap_bio(up, down, server_side=True)
    for side in (client, server) * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return ssl.DER_cert_to_PEM_cert(client.getpeercert(binary_form=True)).encode()


@pytest.mark.parametrize("name", ["hook", None])
def test_new_connections_get_the_newest_pair_whether_or_not_they_name_the_server(name):
    certificate = ServingCertificate()
    assert (certificate.loaded.is_set(), certificate.expires) == (False, None)
    for pair in FIRST, SECOND:
        certificate.load(pair.certificate_pem, pair.key_pem)
        assert served(certificate, name) == pair.certificate_pem
        assert (certificate.loaded.is_set(), certificate.expires) == (True, expires(pair.certificate))


BAD = {
    "does not belong to the certificate": (SECOND.certificate_pem, FIRST.key_pem),
    "no readable PEM certificate": (SECOND.certificate_pem[:300], SECOND.key_pem),
    "not an unencrypted private key": (SECOND.certificate_pem, ENCRYPTED),
    "private key in PEM": (SECOND.certificate_pem, b""),
    "the certificate expired at": (EXPIRED.certificate_pem, EXPIRED.key_pem),
}


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_pair_is_refused_and_the_old_one_stays(reason):
    certificate = ServingCertificate()
    certificate.load(FIRST.certificate_pem, FIRST.key_pem)
    with pytest.raises(ValueError, match=reason):
        certificate.load(*BAD[reason])
    assert served(certificate) == FIRST.certificate_pem
    assert certificate.expires == expires(FIRST.certificate)


def test_files_are_followed_through_a_half_written_pair(tmp_path, caplog):
    certificate = ServingCertificate()
    (tmp_path / "tls.crt").write_bytes(FIRST.certificate_pem)
    (tmp_path / "tls.key").write_bytes(FIRST.key_pem)
    with Background(lambda: follow_files(tmp_path, certificate, interval=0.01)):
        eventually(certificate.loaded.is_set)
        (tmp_path / "tls.crt").write_bytes(SECOND.certificate_pem)
        eventually(lambda: "does not belong" in caplog.text)
        assert served(certificate) == FIRST.certificate_pem
        (tmp_path / "tls.key").write_bytes(SECOND.key_pem)
        eventually(lambda: served(certificate) == SECOND.certificate_pem)


def test_a_folder_that_is_unusable_at_the_start_is_an_error(tmp_path):
    with pytest.raises(ValueError, match=r"cannot serve tls\.crt and tls\.key from .*No such file"):
        asyncio.run(follow_files(tmp_path, ServingCertificate()))
