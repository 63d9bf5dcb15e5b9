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
from dataclasses import dataclass
from datetime import UTC, datetime

from webhook.cluster.client import Client
from webhook.cluster.errors import ApiError
from webhook.model.kinds import Ref
from webhook.model.tree import Json, annotations_of

log = logging.getLogger(__name__)

_RELEASE_WITHIN = 2.0


async def _log_a_crash(work: Callable[[], Awaitable[None]]) -> None:
    try:
        await work()
    except Exception:
        log.exception("the leader's work crashed")


async def _run_until_either_ends(*jobs: Awaitable[None]) -> None:
    """When one job ends, cancel the other and wait for it. The Lease must not be released while work still runs."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@dataclass
class Candidate:
    """One process in the election. Times are in seconds."""

    client: Client
    lease: Ref
    identity: str
    duration: float = 15
    renew_within: float = 10
    retry: float = 2
    annotations: Callable[[], Json] = dict  # Each renewal also writes these.

    def __post_init__(self) -> None:
        self._seen: Json = {}  # The spec of the Lease as it was last read or written.
        self._seen_at = 0.0  # When that spec was first seen.
        self._safe_until = 0.0  # When the work must stop, unless the Lease is renewed.

    async def lead(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run `work` whenever this process holds the Lease, until cancelled."""
        try:
            while True:
                while not await self._claim():  # noqa: ASYNC110
                    await asyncio.sleep(self.retry)
                log.info("%s now holds %s", self.identity, self.lease)
                await _run_until_either_ends(_log_a_crash(work), self._hold())
                log.warning("%s no longer holds %s", self.identity, self.lease)
                await self._release()
                await asyncio.sleep(2 * self.retry)  # Let another replica try first. It may not have the same problem.
        finally:
            await self._release()

    async def _hold(self) -> None:
        """Keep renewing the Lease. Returns when another replica holds it, or when it was not renewed in time."""
        with suppress(TimeoutError):
            while self._seen.get("holderIdentity") == self.identity:
                async with asyncio.timeout(self._safe_until - time.monotonic()):
                    await asyncio.sleep(self.retry)
                    await self._claim()

    async def _release(self) -> None:
        """Give up the Lease, so that the next leader need not wait. If this fails, the Lease expires later."""
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_RELEASE_WITHIN):
                stored = await self.client.get(self.lease)
                if stored["spec"].get("holderIdentity") == self.identity:
                    await self._write(stored, {**stored["spec"], "holderIdentity": ""})

    async def _claim(self) -> bool:
        """Take the Lease if it is free, or renew it if it is ours. Returns whether this process now holds it."""
        began = time.monotonic()
        try:
            stored = await self.client.find(self.lease)
            # A deleted Lease is not treated as free, because its holder may still be working.
            if stored and stored["spec"] != self._seen:
                self._seen, self._seen_at = stored["spec"], time.monotonic()
            expires = self._seen_at + self._seen.get("leaseDurationSeconds", self.duration)
            if self._seen.get("holderIdentity") not in (None, "", self.identity) and began < expires:
                return False
            await self._write(stored, self._with_claim())
        except ApiError as failure:
            if failure.status != 409:
                log.warning("cannot claim %s: %s", self.lease, failure)
            return False
        self._safe_until = began + self.renew_within
        return time.monotonic() < self._safe_until

    def _with_claim(self) -> Json:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        spec = {**self._seen, "renewTime": now, "leaseDurationSeconds": math.ceil(self.duration)}
        if spec.get("holderIdentity") == self.identity:
            return spec
        transitions = spec.get("leaseTransitions", -1) + 1
        return {**spec, "holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions}

    async def _write(self, stored: Json | None, spec: Json) -> None:
        kind, name, namespace = self.lease
        if stored:
            metadata = {**stored["metadata"], "annotations": annotations_of(stored) | self.annotations()}
            await self.client.replace(kind, {**stored, "metadata": metadata, "spec": spec})
        else:
            metadata = {"name": name, "namespace": namespace, "annotations": self.annotations()}
            manifest = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec}
            await self.client.create(kind, manifest)
        self._seen, self._seen_at = spec, time.monotonic()
