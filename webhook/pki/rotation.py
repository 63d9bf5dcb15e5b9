"""When each certificate is replaced, and in what order.

The API server and the replicas learn of a change at different moments, so an authority is replaced in three steps.
After each, everything that any replica may be serving is trusted by every bundle that an API server may be using.
The keyring itself shows which step comes next, so any replica can take it.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

from cryptography import x509

from webhook.model.tree import Json, dig
from webhook.pki.certificates import expires, issued, make_authority, make_leaf, names_in, signed_by
from webhook.pki.keyring import Keyring

_RENEW_AT = 2 / 3
_LIFETIMES = range(10, 100 * 365 * 86400 + 1)


class Step(Enum):
    START = "made a certificate authority and a serving certificate"
    ADD_AUTHORITY = "added a new certificate authority beside the old"
    ISSUE_LEAF = "issued a new serving certificate"
    DROP_RETIRING = "dropped the old certificate authority"


@dataclass(frozen=True, slots=True)
class Policy:
    names: tuple[str, ...]
    authority_lifetime: int
    leaf_lifetime: int

    @classmethod
    def from_values(cls, values: Json, names: tuple[str, ...]) -> Self:
        """Raises ValueError for a lifetime that cannot work."""
        return cls(
            names,
            _lifetime(values, "caLifetimeSeconds", 315_360_000),
            _lifetime(values, "leafLifetimeSeconds", 7_776_000),
        )

    @property
    def overlap(self) -> float:
        """How long a step is given to reach everyone. Two fit in the last third of either lifetime."""
        return min(self.authority_lifetime / 8, self.leaf_lifetime / 8, 600)

    @property
    def poll(self) -> float:
        """How often a replica reads the Secret: several times in each overlap."""
        return min(self.overlap / 5, 10)


def next_step(keyring: Keyring | None, policy: Policy, now: float, published_for: float) -> Step | None:
    """What to do now, if anything. The registrations have held this keyring's bundle for `published_for` seconds."""
    if keyring is None or expires(keyring.authority.certificate) <= now:
        return Step.START
    authority, leaf = keyring.authority.certificate, keyring.leaf.certificate
    settled = published_for >= policy.overlap
    if not keyring.usable_at(now) or policy.names[0] not in names_in(leaf):
        return Step.ISSUE_LEAF  # Nobody accepts this one, so there is nothing to wait for.
    if not signed_by(leaf, authority):
        return Step.ISSUE_LEAF if settled else None
    if _due(leaf, policy.leaf_lifetime, now):
        return Step.ISSUE_LEAF  # Before a new authority, so that the leaf lasts through the overlap.
    if keyring.retiring and settled:
        return Step.DROP_RETIRING
    return Step.ADD_AUTHORITY if _due(authority, policy.authority_lifetime, now) else None


def take(step: Step, keyring: Keyring | None, policy: Policy, now: float) -> Keyring:
    if step is Step.START or keyring is None:
        authority = make_authority(now, policy.authority_lifetime)
        return Keyring(authority, (), make_leaf(authority, policy.names, now, policy.leaf_lifetime))
    if step is Step.ADD_AUTHORITY:
        trusted = (keyring.authority.certificate, *keyring.retiring)
        retiring = tuple(each for each in trusted if expires(each) > now)
        return Keyring(make_authority(now, policy.authority_lifetime), retiring, keyring.leaf)
    if step is Step.ISSUE_LEAF:
        return replace(keyring, leaf=make_leaf(keyring.authority, policy.names, now, policy.leaf_lifetime))
    return replace(keyring, retiring=())


def recovery(remembered: Keyring | None, now: float) -> Step:
    """What to do about a Secret that has lost its keys.

    Someone may have emptied it because they leaked, so they are not simply put back. But while replicas serve the
    old leaf it can bridge an ordinary rotation, and no request fails.
    """
    return Step.ADD_AUTHORITY if remembered and remembered.usable_at(now) else Step.START


def _due(certificate: x509.Certificate, lifetime: int, now: float) -> bool:
    """A lifetime that has been shortened in the values applies to the certificates that exist too."""
    return now - issued(certificate) >= _RENEW_AT * min(lifetime, expires(certificate) - issued(certificate))


def _lifetime(values: Json, key: str, default: int) -> int:
    given = dig(values, "tls", "selfManaged", key)
    if given is None:
        return default
    if type(given) not in (int, float) or not _LIFETIMES[0] <= given <= _LIFETIMES[-1]:  # Helm may write 3.1536e+08.
        raise ValueError(f"tls.selfManaged.{key} must be from {_LIFETIMES[0]} to {_LIFETIMES[-1]}, not {given!r}")
    return int(given)
