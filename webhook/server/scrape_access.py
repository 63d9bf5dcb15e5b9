"""Asks Kubernetes whether the sender of a scrape may see the metrics of usage.

Anyone can send a made-up token, and each check costs calls to the API server. So unknown tokens are checked one at a
time with a pause before each, and an IP address has only one place in that line.
"""

import asyncio
import logging
import time
from hashlib import sha256

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.model.kinds import Kind
from webhook.model.tree import Json, dig

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.25
TRUSTED_SECONDS = 60.0  # A token that has passed is not checked again for this long.

_REMEMBERED_SECONDS = 3600.0  # For this long, its next check does not wait in the line.
_WAIT_SECONDS = 3.0  # The scrape then gets the other metrics. The check goes on, for the sake of the next scrape.
_TOKEN_REVIEW = Kind("authentication.k8s.io", ("v1",), "TokenReview", "tokenreviews", namespaced=False)
_ACCESS_REVIEW = Kind("authorization.k8s.io", ("v1",), "SubjectAccessReview", "subjectaccessreviews", namespaced=False)


class ScrapeAccess:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._passed_at: dict[bytes, float] = {}  # By the token's digest.
        self._checks: dict[str, asyncio.Task[None]] = {}  # By the sender's address.
        self._line = asyncio.Lock()

    async def allows(self, authorization: str, address: str) -> bool:
        """Return whether an Authorization header holds a bearer token that may get the non-resource URL /metrics."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            return False
        digest = sha256(token.encode()).digest()
        if self._has_passed(digest, TRUSTED_SECONDS):
            return True
        if address not in self._checks:
            self._checks[address] = asyncio.create_task(self._check(token, digest))
            self._checks[address].add_done_callback(lambda _: self._checks.pop(address))
        await asyncio.wait([self._checks[address]], timeout=_WAIT_SECONDS)
        return self._has_passed(digest, TRUSTED_SECONDS)

    def _has_passed(self, digest: bytes, within: float) -> bool:
        return digest in self._passed_at and time.monotonic() - self._passed_at[digest] < within

    async def _check(self, token: str, digest: bytes) -> None:
        try:
            if self._passed_at.pop(digest, None):
                is_allowed = await self._ask_api_server(token)
            else:
                async with self._line:
                    await asyncio.sleep(PAUSE_SECONDS)
                    is_allowed = await self._ask_api_server(token)
        except ApiError as failure:
            log.warning("cannot check the token of a scrape, so it gets no metrics of usage: %s", failure)
            return
        if is_allowed:
            recent = {key: at for key, at in self._passed_at.items() if self._has_passed(key, _REMEMBERED_SECONDS)}
            self._passed_at = recent | {digest: time.monotonic()}

    async def _ask_api_server(self, token: str) -> bool:
        identity = await self._review(_TOKEN_REVIEW, {"token": token})
        if not dig(identity, "status", "authenticated"):
            return False
        user = identity["status"]["user"]
        subject = {"user": user.get("username"), **{key: user.get(key) for key in ("uid", "groups", "extra")}}
        request = {"nonResourceAttributes": {"verb": "get", "path": "/metrics"}}
        return dig(await self._review(_ACCESS_REVIEW, subject | request), "status", "allowed") is True

    async def _review(self, kind: Kind, spec: Json) -> Json:
        review = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {}, "spec": spec}
        return await self._client.create(kind, review)
