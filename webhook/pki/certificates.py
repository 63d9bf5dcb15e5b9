"""Makes and reads a certificate authority (CA) and the serving certificates that it signs.

A serving certificate is also called a leaf. All times are Unix times.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

# A new certificate must already be valid to an API server whose clock is behind ours.
_BACKDATED = 3600


@dataclass(frozen=True, slots=True)
class Pair:
    """A certificate and its private key."""

    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey = field(compare=False, repr=False)

    @classmethod
    def from_pem(cls, certificate_pem: bytes, key_pem: bytes) -> Self:
        """Read the first certificate and its key. Raises ValueError unless the key is the certificate's ECDSA key."""
        certificate = read(certificate_pem)[0]
        try:
            key = serialization.load_pem_private_key(key_pem, None)
            if isinstance(key, ec.EllipticCurvePrivateKey) and key.public_key() == certificate.public_key():
                return cls(certificate, key)
        except (ValueError, TypeError, UnsupportedAlgorithm) as cause:
            raise ValueError("the key is not an unencrypted private key in PEM") from cause
        raise ValueError("the key is not the certificate's ECDSA key")

    @property
    def certificate_pem(self) -> bytes:
        return pem([self.certificate])

    @property
    def key_pem(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


def service_names(service: str, namespace: str) -> tuple[str, ...]:
    """Return the DNS names of a Service. The API server checks only the first, whatever the cluster's domain is."""
    return f"{service}.{namespace}.svc", f"{service}.{namespace}", service


def make_authority(now: float, lifetime: float) -> Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    # Each CA gets a different name, because some clients try only the first trusted CA whose name matches.
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest[:4]
    subject = _make_name(f"gangkeeper-ca-{identifier.hex()}")
    certificate = (
        _draft(subject, key, now, now + lifetime)
        .issuer_name(subject)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_key_usage(signs_certificates=True), critical=True)
    )
    return Pair(certificate.sign(key, hashes.SHA256()), key)


def make_leaf(authority: Pair, names: Sequence[str], now: float, lifetime: float, *, for_clients: bool = False) -> Pair:
    """Make a serving certificate for these DNS names and IP addresses. It never expires later than its CA.

    With `for_clients`, a client can also use it to prove who it is.
    """
    purposes = [ExtendedKeyUsageOID.SERVER_AUTH, *([ExtendedKeyUsageOID.CLIENT_AUTH] if for_clients else ())]
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(_make_name("gangkeeper"), key, now, min(now + lifetime, expires(authority.certificate)))
        .issuer_name(authority.certificate.subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_key_usage(signs_certificates=False), critical=True)
        .add_extension(x509.ExtendedKeyUsage(purposes), critical=False)
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, names)), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key()), critical=False)
    )
    return Pair(certificate.sign(authority.key, hashes.SHA256()), key)


def read(text: bytes) -> list[x509.Certificate]:
    """Every certificate in some PEM text. Raises ValueError if there is none, or a damaged one."""
    try:
        return x509.load_pem_x509_certificates(text)
    except (ValueError, x509.InvalidVersion) as cause:
        raise ValueError("no readable PEM certificate was found") from cause


def pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in certificates)


def issue(certificate: x509.Certificate) -> float:
    """Return when one of our certificates was made, which is later than its backdated start."""
    return certificate.not_valid_before_utc.timestamp() + _BACKDATED


def expires(certificate: x509.Certificate) -> float:
    return certificate.not_valid_after_utc.timestamp()


def names_in(certificate: x509.Certificate) -> list[str]:
    """The DNS names and IP addresses that a certificate is valid for."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType, ValueError):
        return []
    return [*names.get_values_for_type(x509.DNSName), *map(str, names.get_values_for_type(x509.IPAddress))]


def signed_by(certificate: x509.Certificate, authority: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, now: float, until: float) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(int(now) - _BACKDATED, UTC))
        .not_valid_after(datetime.fromtimestamp(int(until), UTC))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _make_name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _alternative_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _key_usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
