"""A serving certificate that can be replaced while the server runs."""

import asyncio
import logging
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Self

from webhook.model.tree import Json, dig
from webhook.pki import certificates

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ClientCertificate:
    """The certificate that the API server must send with a review."""

    ca_bundle: str
    common_name: str

    @classmethod
    def from_values(cls, values: Json) -> Self | None:
        """Return None if the values require no certificate. Raises ValueError if they are unusable."""
        ca_bundle, common_name = (dig(values, "tls", "client", key) for key in ("caBundle", "commonName"))
        if not ca_bundle and not common_name:
            return None
        if not (ca_bundle and common_name):
            raise ValueError("tls.client.caBundle and tls.client.commonName go together")
        try:
            return cls(certificates.pem(certificates.read(str(ca_bundle).encode())).decode(), str(common_name))
        except ValueError as cause:
            raise ValueError(f"tls.client.caBundle: {cause}") from cause


class ServingCertificate:
    """Holds the certificate that new connections get.

    Each certificate gets its own SSLContext, because a failed load into the one in use would break every handshake.
    """

    def __init__(self, client: ClientCertificate | None = None) -> None:
        self.client = client
        self.context = _make_context(client)
        self.context.sni_callback = self._choose  # Called for every handshake, with or without a server name.
        self.expires: float | None = None
        self.loaded = asyncio.Event()
        self._newest: ssl.SSLContext | None = None

    def load(self, cert_pem: bytes, key_pem: bytes) -> None:
        """Serve this pair to new connections. Raises ValueError if it is unusable, and keeps the previous pair."""
        leaf = certificates.read(cert_pem)[0]
        until = f"{leaf.not_valid_after_utc:%Y-%m-%d %H:%M:%S} UTC"
        if certificates.expires(leaf) <= time.time():
            raise ValueError(f"the certificate expired at {until}")
        self._newest = _load_pair(_make_context(self.client), cert_pem, key_pem)
        self.expires = certificates.expires(leaf)
        self.loaded.set()
        log.info("serving certificate %x, which expires at %s", leaf.serial_number, until)

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, name: str | None, context: object) -> None:
        if self._newest:
            connection.context = self._newest


async def follow_files(folder: Path, certificate: ServingCertificate, *, interval: float = 1) -> None:
    """Serve the folder's tls.crt and tls.key as they change. Raises ValueError if they are unusable at the start.

    This compares contents and not modification times, because the kubelet updates a Secret by swapping a symlink.
    """
    serving, complaint = None, None
    while True:
        try:
            pair = await asyncio.to_thread(_read_pair, folder)
            if pair != serving:
                certificate.load(*pair)
            serving, complaint = pair, None
        except (OSError, ValueError) as cause:
            message = f"cannot serve tls.crt and tls.key from {folder}: {cause}"
            if serving is None:
                raise ValueError(message) from cause
            if message != complaint:
                log.error("%s; the previous certificate stays", message)
            complaint = message
        await asyncio.sleep(interval)


def _read_pair(folder: Path) -> tuple[bytes, bytes]:
    return (folder / "tls.crt").read_bytes(), (folder / "tls.key").read_bytes()


def _make_context(client: ClientCertificate | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if client:
        context.verify_mode = ssl.CERT_OPTIONAL  # The kubelet's probes and Prometheus send none.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The CA need not be a root.
        context.load_verify_locations(cadata=client.ca_bundle)
    return context


def _load_pair(context: ssl.SSLContext, cert_pem: bytes, key_pem: bytes) -> ssl.SSLContext:
    with NamedTemporaryFile(buffering=0) as file:  # `ssl` reads keys only from files.
        file.write(cert_pem + b"\n" + key_pem)
        try:
            context.load_cert_chain(file.name, password="")  # With no password given, OpenSSL would prompt for one.
        except ssl.SSLError as cause:
            if cause.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                raise ValueError("the key does not belong to the certificate") from cause
            if cause.reason and cause.reason.endswith(("TOO_SMALL", "TOO_WEAK")):
                raise ValueError(f"the certificate is too weak for OpenSSL ({cause.reason})") from cause
            raise ValueError("the key is not an unencrypted private key in PEM") from cause
    return context
