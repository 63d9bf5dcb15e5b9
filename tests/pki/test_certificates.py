from datetime import UTC, datetime
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from webhook.pki.certificates import Pair, expires, issue, make_authority, make_leaf, names_in, service_names

NOW = 2_000_000_000
NAMES = service_names("hook", "system")
AUTHORITY = make_authority(NOW, 1000)


def verify(leaf, name, at=NOW, authority=AUTHORITY):
    policy = PolicyBuilder().store(Store([authority.certificate])).time(datetime.fromtimestamp(at, UTC))
    return policy.build_server_verifier(name).verify(leaf.certificate, [])


def test_a_leaf_passes_strict_verification_for_the_name_that_the_api_server_checks():
    leaf = make_leaf(AUTHORITY, NAMES, NOW, 100)
    assert verify(leaf, x509.DNSName("hook.system.svc")) == [leaf.certificate, AUTHORITY.certificate]
    with pytest.raises(VerificationError):
        verify(leaf, x509.DNSName("hook.other.svc"))
    with pytest.raises(VerificationError):
        verify(leaf, x509.DNSName("hook.system.svc"), authority=make_authority(NOW, 1000))


def test_a_new_leaf_is_valid_to_a_clock_that_is_behind():
    leaf = make_leaf(AUTHORITY, NAMES, NOW, 100)
    assert verify(leaf, x509.DNSName(NAMES[0]), at=NOW - 1800)
    assert (issue(leaf.certificate), expires(leaf.certificate)) == (NOW, NOW + 100)


def test_an_address_is_named_as_an_address():
    leaf = make_leaf(AUTHORITY, ["127.0.0.1", "hook"], NOW, 100)
    assert verify(leaf, x509.IPAddress(ip_address("127.0.0.1")))
    assert names_in(leaf.certificate) == ["hook", "127.0.0.1"]


def test_the_longest_service_name_fits():
    names = service_names("s" * 63, "n" * 63)
    assert verify(make_leaf(AUTHORITY, names, NOW, 100), x509.DNSName(names[0]))


def test_a_leaf_never_outlives_its_authority():
    assert expires(make_leaf(AUTHORITY, NAMES, NOW, 5000).certificate) == NOW + 1000


def test_a_pair_does_not_show_its_key():
    pair = Pair.from_pem(AUTHORITY.certificate_pem, AUTHORITY.key_pem)
    assert pair == AUTHORITY
    assert "PrivateKey" not in repr(pair)
