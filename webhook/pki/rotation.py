"""Decides when each certificate is replaced, and in what order.

The API server and the replicas learn of a change at different moments. So a CA is replaced in three steps: add the new
CA to the bundle, issue a leaf from it, and remove the old CA. After each step, every bundle that an API server may
still use trusts every leaf that a replica may still serve.

The next step follows from the keyring alone, so any replica can take it.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Self

from cryptography import x509

from webhook.model.tree import Json, dig
from webhook.pki.certificates import expires, issue, make_authority, make_leaf, names_in, signed_by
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
            _read_lifetime(values, "caLifetimeSeconds", 315_360_000),
            _read_lifetime(values, "leafLifetimeSeconds", 7_776_000),
        )

    @property
    def overlap(self) -> float:
        """The seconds to wait for a step to reach everyone. Two such waits fit in the last third of a lifetime."""
        return min(self.authority_lifetime / 8, self.leaf_lifetime / 8, 600)

    @property
    def poll(self) -> float:
        """The seconds between two reads of the Secret. A replica reads it several times in each overlap."""
        return min(self.overlap / 5, 10)


def next_step(keyring: Keyring | None, policy: Policy, now: float, published_for: float) -> Step | None:
    """Return the step that is due now, or None.

    `published_for` is how many seconds the webhook configurations have held this keyring's bundle.
    """
    if keyring is None or expires(keyring.authority.certificate) <= now:
        return Step.START
    authority, leaf = keyring.authority.certificate, keyring.leaf.certificate
    settled = published_for >= policy.overlap
    if not keyring.usable_at(now) or policy.names[0] not in names_in(leaf):
        return Step.ISSUE_LEAF  # No client accepts the current leaf, so there is no reason to wait.
    if not signed_by(leaf, authority):
        return Step.ISSUE_LEAF if settled else None
    if _is_due(leaf, policy.leaf_lifetime, now):
        return Step.ISSUE_LEAF  # Renew the leaf before the CA, so that the leaf lasts through the overlap.
    if keyring.retiring and settled:
        return Step.DROP_RETIRING
    return Step.ADD_AUTHORITY if _is_due(authority, policy.authority_lifetime, now) else None


def take(step: Step, keyring: Keyring | None, policy: Policy, now: float) -> Keyring:
    if step is Step.START or keyring is None:
        authority = make_authority(now, policy.authority_lifetime)
        return Keyring(authority, (), make_leaf(authority, policy.names, now, policy.leaf_lifetime))
    if step is Step.ADD_AUTHORITY:
        trusted = (keyring.authority.certificate, *keyring.retiring)
        retiring = tuple(authority for authority in trusted if expires(authority) > now)
        return Keyring(make_authority(now, policy.authority_lifetime), retiring, keyring.leaf)
    if step is Step.ISSUE_LEAF:
        return replace(keyring, leaf=make_leaf(keyring.authority, policy.names, now, policy.leaf_lifetime))
    return replace(keyring, retiring=())


def choose_recovery(remembered: Keyring | None, now: float) -> Step:
    """Return the step to take when the Secret has lost its keys.

    The old keys are not written back, because someone may have removed them after a leak. If the old leaf is still
    valid, the replicas serve it during an ordinary CA rotation, and no request fails.
    """
    return Step.ADD_AUTHORITY if remembered and remembered.usable_at(now) else Step.START


def _is_due(certificate: x509.Certificate, lifetime: int, now: float) -> bool:
    """Whether it is time to renew. A lifetime that was shortened in the values also applies to old certificates."""
    return now - issue(certificate) >= _RENEW_AT * min(lifetime, expires(certificate) - issue(certificate))


def _read_lifetime(values: Json, key: str, default: int) -> int:
    given = dig(values, "tls", "selfManaged", key)
    if given is None:
        return default
    if type(given) not in (int, float) or not _LIFETIMES[0] <= given <= _LIFETIMES[-1]:  # Helm may write 3.1536e+08.
        raise ValueError(f"tls.selfManaged.{key} must be from {_LIFETIMES[0]} to {_LIFETIMES[-1]}, not {given!r}")
    return int(given)
