"""Whether the API server trusts the serving certificate, and for how much longer.

Most people may not read Secrets. For them, the leader's Lease says when the certificate expires, and the dry run shows
whether the API server trusts it.
"""

from base64 import b64decode
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from cryptography import x509

from webhook.cluster.installation import Installation
from webhook.cluster.inventory import Inventory
from webhook.doctor.release import logs
from webhook.model import codes, doctor_codes, keys, kinds
from webhook.model.cache import ABSENT
from webhook.model.finding import Finding, error, warning
from webhook.model.kinds import Ref
from webhook.model.tree import dig
from webhook.pki.certificates import expires, read, signed_by
from webhook.pki.rotation import Policy

_WEEK = 7 * 86400
_SERVING = "the serving certificate"
# What to do, by `tls.mode`, where the replicas do not do it themselves.
_FIXES = {
    ("write", "provided"): "Run `helm upgrade` with the certificate's CA in tls.provided.caBundle.",
    ("write", "certManager"): "Make sure that cert-manager's CA injector runs, and that the issuer fills in ca.crt.",
    ("make", "provided"): "Create it again, with `kubectl create secret tls`.",
    ("make", "certManager"): "See why cert-manager has not made it, in the status of the release's Certificates.",
    ("renew", "provided"): "Renew it. `gangkeeper certs make --renew` renews a serving certificate that it made.",
    ("renew", "certManager"): "See why cert-manager has not renewed it, in the status of the release's Certificates.",
}


async def check(inventory: Inventory, installation: Installation, now: float) -> list[Finding]:
    release = installation.releases[0]
    ref = Ref(kinds.SECRET, _name_secret(installation), release.namespace)
    secret = await inventory.read(ref)
    chain = _decode_certificates(dig(secret, "data", "tls.crt"))
    lease = await inventory.read(release.ref(kinds.LEASE))
    end = expires(chain[0]) if chain else _parse_time(dig(lease, "metadata", "annotations", keys.CERTIFICATE_EXPIRES))
    findings = [*_check_bundles(installation, chain, now)]
    if secret is ABSENT and installation.values is not None:  # Without the values, the Secret's name is a guess.
        problem = "it does not exist, so no new replica can become ready."
        findings.append(error(doctor_codes.REPLICAS_NOT_READY, str(ref), problem, advise("make", installation)))
    if end is None:
        return [*findings, warning(codes.UNCHECKED, _SERVING, "neither the Lease nor the Secret says when it expires.")]
    return [*findings, *_check_expiry(_SERVING, "it", end, installation, now)]


def advise(task: Literal["write", "make", "renew"], installation: Installation) -> str:
    """Say how to have the `caBundle` written, the Secret made or a certificate renewed. That depends on who does it."""
    by_replicas = f"The replicas {task} it themselves. See why not in {logs(installation.releases[0])}."
    return _FIXES.get((task, _read_mode(installation)), by_replicas)


def _check_bundles(installation: Installation, chain: list[x509.Certificate], now: float) -> Iterator[Finding]:
    for kind, configuration in installation.configurations.items():
        subject = str(installation.releases[0].ref(kind))
        bundles = (dig(webhook, "clientConfig", "caBundle") for webhook in dig(configuration, "webhooks") or ())
        for trusted in map(_decode_certificates, dict.fromkeys(bundles)):
            signers = (ca for ca in trusted if not chain or ca in chain or any(signed_by(link, ca) for link in chain))
            if ends := list(map(expires, signers)):
                yield from _check_expiry(subject, "the CA in its caBundle", max(ends), installation, now)
            else:
                fault = "did not sign the serving certificate" if trusted else "holds no certificate"
                problem = f"its caBundle {fault}, so the API server cannot call the webhook."
                yield error(doctor_codes.CA_BUNDLE_MISMATCH, subject, problem, advise("write", installation))


def _check_expiry(subject: str, what: str, end: float, installation: Installation, now: float) -> Iterator[Finding]:
    if end - now >= _find_margin(installation):
        return
    when = f"{'expires' if end > now else 'expired'} on {datetime.fromtimestamp(end, UTC):%Y-%m-%d at %H:%M} UTC"
    problem = f"{what} {when}. From then on, no call reaches the webhook."
    yield error(doctor_codes.CERTIFICATE_EXPIRING, subject, problem, advise("renew", installation))


def _find_margin(installation: Installation) -> float:
    """A week, unless the replicas issue certificates so short-lived that a healthy one comes that close to its end."""
    try:
        policy = Policy.from_values(installation.values or {}, ())
    except ValueError:
        return _WEEK
    shortest = min(policy.leaf_lifetime, policy.authority_lifetime)
    return min(_WEEK, shortest / 6) if _read_mode(installation) == "selfManaged" else _WEEK


def _name_secret(installation: Installation) -> str:
    """These are the names in the chart's _tls.tpl."""
    name, values = installation.releases[0].name, installation.values
    names = {"provided": str(dig(values, "tls", "provided", "secretName")), "certManager": f"{name}-issued-tls"}
    return names.get(_read_mode(installation), f"{name}-tls")


def _read_mode(installation: Installation) -> str:
    return str(dig(installation.values, "tls", "mode") or "selfManaged")


def _decode_certificates(encoded: str | None) -> list[x509.Certificate]:
    try:
        return read(b64decode(encoded or ""))
    except ValueError:
        return []


def _parse_time(text: str | None) -> float | None:
    try:
        return datetime.strptime(text or "", "%Y-%m-%dT%H:%M:%S%z").timestamp()
    except ValueError:
        return None
