"""The certificates and keys in the self-managed Secret.

Later releases must be able to read this format. See docs/certificates.md.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from cryptography import x509

from webhook.pki.certificates import Pair, expires, pem, read, signed_by

FORMAT = 1


@dataclass(frozen=True, slots=True)
class Keyring:
    authority: Pair  # The newest CA. It signs every new leaf.
    retiring: tuple[x509.Certificate, ...]  # Older CAs that are still trusted.
    leaf: Pair

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        """Read the Secret's files. Raises ValueError with the reason if one is missing or they do not match."""
        if missing := [name for name in ("ca.crt", "ca.key", "tls.crt", "tls.key") if not files.get(name)]:
            raise ValueError(f"it has no {', '.join(missing)}")
        authority, leaf = _read_pair(files, "ca"), _read_pair(files, "tls")
        trusted = read(files["ca.crt"])
        if not any(signed_by(leaf.certificate, authority) for authority in trusted):
            raise ValueError("no authority in ca.crt signed tls.crt")
        return cls(authority, tuple(trusted[1:]), leaf)

    @property
    def files(self) -> dict[str, bytes]:
        return {
            "format": str(FORMAT).encode(),
            "ca.crt": self.bundle,
            "ca.key": self.authority.key_pem,
            "tls.crt": self.leaf.certificate_pem,
            "tls.key": self.leaf.key_pem,
        }

    @property
    def bundle(self) -> bytes:
        """The `caBundle` for the webhook configurations: every CA that the API server must trust."""
        return pem([self.authority.certificate, *self.retiring])

    def usable_at(self, now: float) -> bool:
        return now < expires(self.leaf.certificate)


def from_a_later_release(files: Mapping[str, bytes]) -> bool:
    version = files.get("format", b"").strip()
    return version.isdigit() and len(version) < 10 and int(version) > FORMAT


def _read_pair(files: Mapping[str, bytes], stem: str) -> Pair:
    try:
        return Pair.from_pem(files[f"{stem}.crt"], files[f"{stem}.key"])
    except ValueError as cause:
        raise ValueError(f"{stem}.crt and {stem}.key: {cause}") from cause
