"""Manages the webhook's own certificates: one Secret that all replicas share, and the matching `caBundle`.

Every replica runs this, not only the leader, because each needs a certificate before it can be ready. Every write
carries a `resourceVersion`. If two replicas take the same step, one write succeeds and the other replica uses it.
"""

import asyncio
import logging
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from dataclasses import dataclass

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.cluster.store import Source, Store
from webhook.model.kinds import MUTATING_WEBHOOKS, SECRET, VALIDATING_WEBHOOKS, Ref
from webhook.model.shape import fields, text
from webhook.model.tree import Json, dig
from webhook.pki.certificates import service_names
from webhook.pki.keyring import Keyring, from_a_later_release
from webhook.pki.rotation import Policy, choose_recovery, next_step, take

log = logging.getLogger(__name__)

_RETRY = 2.0
_PACE = 0.05  # The least time between passes, so that a conflict with another writer of caBundle is no busy loop.
_VERSION = fields(metadata=fields(name=text, resourceVersion=text))
# With these, Helm still counts a Secret that was made again as part of the release. None changes with an upgrade.
_HELM_KEYS = {
    "labels": ("app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by"),
    "annotations": ("meta.helm.sh/release-name", "meta.helm.sh/release-namespace"),
}


async def keep_certificates(
    client: Client,
    watching: Callable[[Source], AbstractAsyncContextManager[Store]],
    namespace: str,
    name: str,
    values: Json,
    serve: Callable[[bytes, bytes], None],
    on_error: Callable[[], None],
) -> None:
    """Call `serve` with each new certificate and key, until cancelled. Raises ValueError at once for bad values."""
    policy = Policy.from_values(values, service_names(name, namespace))
    configurations = (Ref(MUTATING_WEBHOOKS, name), Ref(VALIDATING_WEBHOOKS, name))
    keeper = _Keeper(client, Ref(SECRET, f"{name}-tls", namespace), configurations, policy, serve)
    changed = asyncio.Event()
    async with AsyncExitStack() as watches:
        # Every call to a webhook with no caBundle fails, so a new one must be filled in before the next poll.
        for kind in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS):
            source = Source(kind, _VERSION, query={"fieldSelector": f"metadata.name={name}"}, metadata_only=True)
            store = await watches.enter_async_context(watching(source))
            store.key_listeners.append(lambda key: changed.set())
        while True:
            changed.clear()
            pause = await keeper.attempt(on_error)
            await asyncio.sleep(_PACE)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await changed.wait()


@dataclass
class _Keeper:
    client: Client
    secret: Ref
    configurations: tuple[Ref, ...]
    policy: Policy
    serve: Callable[[bytes, bytes], None]

    def __post_init__(self) -> None:
        self._keyring: Keyring | None = None  # The last valid keyring that was read or written.
        self._serving = b""
        # When both webhook configurations were first seen with that keyring's bundle, by this process's clock.
        self._published_at: float | None = None
        self._waits_until: float | None = None  # Until then, it leaves lost keys to a replica that remembers them.

    async def attempt(self, on_error: Callable[[], None]) -> float:
        """Reconcile once, and return the seconds to wait before the next pass."""
        try:
            await self._reconcile()
            return self.policy.poll if self._serving else min(self.policy.poll, _RETRY)
        except (ApiError, ValueError) as failure:
            if isinstance(failure, ApiError) and failure.status == 409:
                return 0
            log.error("cannot keep the certificates: %s", failure)
        except Exception:
            log.exception("cannot keep the certificates")
        on_error()
        return min(self.policy.poll, _RETRY)

    async def _reconcile(self) -> None:
        try:
            secret = await self.client.find(self.secret) or await self._make_secret()
        except ApiError:
            # An outage does not count towards a wait, because the other replicas cannot read the Secret either.
            self._published_at = self._waits_until = None
            raise
        files = {name: b64decode(content or "") for name, content in (secret.get("data") or {}).items()}
        if from_a_later_release(files):  # This happens after a rollback. Every format has tls.crt, tls.key and ca.crt.
            self._load(files.get("tls.crt", b""), files.get("tls.key", b""))
            await self._publish(secret)
            raise ValueError(
                f"{self.secret} is in a later release's format, so this release cannot renew it. "
                "Upgrade Gangkeeper, or empty the Secret."
            )
        try:
            self._adopt(Keyring.from_files(files))
        except ValueError as damage:
            if not self._keyring and await self._should_wait_for_others():
                log.info("waiting for a running replica to put keys in %s", self.secret)
                return
            if files or self._keyring:
                log.warning("replacing what is in %s: %s", self.secret, damage)
            secret = await self._advance(secret, lost=True)
        try:
            await self._publish(secret)
        except ApiError:  # The leaf must be renewed even if the webhook configurations cannot be updated.
            await self._advance(secret, lost=False)
            raise
        if (advanced := await self._advance(secret, lost=False)) is not secret:
            await self._publish(advanced)

    async def _make_secret(self) -> Json:
        """Apply an empty Secret. If another replica has just made and filled one, its data stays."""
        release = await self.client.find(self.configurations[0])
        metadata: Json = {"name": self.secret.name, "namespace": self.secret.namespace}
        for part, names in _HELM_KEYS.items():
            metadata[part] = {name: value for name in names if (value := dig(release, "metadata", part, name))}
        secret = await self.client.apply(SECRET, {"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        log.warning("%s did not exist, so it was made again", self.secret)
        return secret

    async def _should_wait_for_others(self) -> bool:
        """A running replica may still serve the lost leaf, and only that one can replace it with no failed call."""
        self._waits_until = self._waits_until or time.monotonic() + 2 * self.policy.poll
        if time.monotonic() >= self._waits_until:
            return False
        entries = dig(await self.client.find(self.configurations[0]), "webhooks") or ()
        return any(dig(entry, "clientConfig", "caBundle") for entry in entries)

    def _adopt(self, keyring: Keyring) -> None:
        if keyring != self._keyring:
            self._keyring, self._published_at = keyring, None

    def _load(self, certificate: bytes, key: bytes) -> None:
        if certificate != self._serving:
            self.serve(certificate, key)
            self._serving = certificate

    async def _advance(self, secret: Json, *, lost: bool) -> Json:
        """Take the rotation step that is due, if any, and serve the leaf. Returns the Secret after that step."""
        now = time.time()
        waited = 0 if self._published_at is None else time.monotonic() - self._published_at
        step = choose_recovery(self._keyring, now) if lost else next_step(self._keyring, self.policy, now, waited)
        try:
            if step:
                keyring = take(step, self._keyring, self.policy, now)
                data = {name: b64encode(content).decode() for name, content in keyring.files.items()}
                secret = await self.client.replace(SECRET, {**secret, "data": data})
                log.info("%s in %s", step.value, self.secret)
                self._adopt(keyring)
        finally:  # A leaf that is due for renewal is still better than none.
            if self._keyring and self._keyring.usable_at(now):
                self._load(self._keyring.leaf.certificate_pem, self._keyring.leaf.key_pem)
        return secret

    async def _publish(self, secret: Json) -> None:
        """Write the Secret's bundle into both webhook configurations. A missing one is filled in when it appears."""
        since, self._published_at = self._published_at, None
        bundle = dig(secret, "data", "ca.crt")
        for ref in self.configurations:
            configuration = await self.client.find(ref) or {}
            entries = configuration.get("webhooks") or []
            if all(dig(entry, "clientConfig", "caBundle") == bundle for entry in entries):
                continue
            # Another replica may have written a newer bundle than ours. Read the Secret again to find out.
            if dig(await self.client.get(self.secret), "data", "ca.crt") != bundle:
                raise ApiError(409, f"{self.secret} has changed")
            patch = {
                "metadata": {"resourceVersion": configuration["metadata"]["resourceVersion"]},
                "webhooks": [{"name": entry["name"], "clientConfig": {"caBundle": bundle}} for entry in entries],
            }
            await self.client.patch(ref, patch, "strategic-merge")
            log.info("set caBundle in %s", ref)
            since = None
        self._published_at = time.monotonic() if since is None else since
