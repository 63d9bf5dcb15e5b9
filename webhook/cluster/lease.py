"""Leader election with a Lease.

The clocks of nodes differ, so the timestamps in a Lease are never compared with ours. A Lease counts as expired when
this process has seen it stay unchanged for its whole duration. A leader that cannot renew the Lease stops its work
before that time is up.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.model.kinds import Ref
from webhook.model.tree import Json, annotations_of

log = logging.getLogger(__name__)

_RELEASE_WITHIN = 2.0


async def lead(
    client: Client,
    lease: Ref,
    identity: str,
    work: Callable[[], Awaitable[None]],
    *,
    duration: float = 15,
    renew_within: float = 10,
    retry: float = 2,
    annotations: Callable[[], Json] = dict,
) -> None:
    """Run `work` whenever this process holds the Lease, until cancelled. Each renewal also writes `annotations`."""
    candidate = _Candidate(client, lease, identity, duration, renew_within, retry, annotations)
    try:
        while True:
            await candidate.campaign()
            log.info("%s now holds %s", identity, lease)
            await _until_either_ends(_logging_a_crash(work), candidate.hold())
            log.warning("%s no longer holds %s", identity, lease)
            await candidate.release()
            await asyncio.sleep(2 * retry)  # Let another replica try first, since it may not have the same problem.
    finally:
        await candidate.release()


async def _logging_a_crash(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception:
        log.exception("the leader's work crashed")


async def _until_either_ends(*jobs: Awaitable[None]) -> None:
    """When one job ends, cancel the other and wait for it. The Lease must not be released while work still runs."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class _Candidate:
    def __init__(
        self,
        client: Client,
        lease: Ref,
        identity: str,
        duration: float,
        renew_within: float,
        retry: float,
        annotations: Callable[[], Json],
    ) -> None:
        self._client = client
        self._lease = lease
        self._identity = identity
        self._duration = duration
        self._renew_within = renew_within
        self._retry = retry
        self._annotations = annotations
        self._seen: Json = {}  # The spec of the Lease as it was last read or written.
        self._seen_at = 0.0  # When that spec was first seen.
        self._safe_until = 0.0  # When the work must stop, unless the Lease is renewed.

    async def campaign(self) -> None:
        while not await self._claim():  # noqa: ASYNC110
            await asyncio.sleep(self._retry)

    async def hold(self) -> None:
        """Keep renewing the Lease. Returns when another replica holds it, or when it was not renewed in time."""
        with suppress(TimeoutError):
            while self._seen.get("holderIdentity") == self._identity:
                async with asyncio.timeout(self._safe_until - time.monotonic()):
                    await asyncio.sleep(self._retry)
                    await self._claim()

    async def release(self) -> None:
        """Give up the Lease, so that the next leader need not wait. If this fails, the Lease expires later."""
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_RELEASE_WITHIN):
                stored = await self._client.get(self._lease)
                if stored["spec"].get("holderIdentity") == self._identity:
                    await self._write(stored, {**stored["spec"], "holderIdentity": ""})

    async def _claim(self) -> bool:
        """Take the Lease if it is free, or renew it if it is ours. Returns whether this process now holds it."""
        began = time.monotonic()
        try:
            stored = await self._client.find(self._lease)
            # A deleted Lease is not treated as free, because its holder may still be working.
            if stored and stored["spec"] != self._seen:
                self._seen, self._seen_at = stored["spec"], time.monotonic()
            expires = self._seen_at + self._seen.get("leaseDurationSeconds", self._duration)
            if self._seen.get("holderIdentity") not in (None, "", self._identity) and began < expires:
                return False
            await self._write(stored, self._with_claim())
        except ApiError as failure:
            if failure.status != 409:
                log.warning("cannot claim %s: %s", self._lease, failure)
            return False
        self._safe_until = began + self._renew_within
        return time.monotonic() < self._safe_until

    def _with_claim(self) -> Json:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = {**self._seen, "renewTime": now, "leaseDurationSeconds": math.ceil(self._duration)}
        if spec.get("holderIdentity") == self._identity:
            return spec
        transitions = spec.get("leaseTransitions", -1) + 1
        return {**spec, "holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}

    async def _write(self, stored: Json | None, spec: Json) -> None:
        kind, name, namespace = self._lease
        if stored:
            metadata = {**stored["metadata"], "annotations": annotations_of(stored) | self._annotations()}
            await self._client.replace(kind, {**stored, "metadata": metadata, "spec": spec})
        else:
            metadata = {"name": name, "namespace": namespace, "annotations": self._annotations()}
            await self._client.create(
                kind, {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}
            )
        self._seen, self._seen_at = spec, time.monotonic()
