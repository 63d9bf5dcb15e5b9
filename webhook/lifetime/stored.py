"""What Gangkeeper writes on a workload about its life, so that a new leader can carry on.

It is one annotation, which holds JSON, and a label while the workload is held suspended. A release may add fields to
the annotation. It raises `version` only if an earlier release would misread it.
"""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from webhook.admission.hold import HOLD, LIFETIME
from webhook.lifetime.pods import created_at
from webhook.model.tree import Json, dig

VERSION = 1
_CLOCKS_DIFFER_BY = 300  # At most, between a leader and the API server.

Count = Annotated[int, Meta(ge=0, lt=2**40)]


class Lifetime(Struct, frozen=True, rename="camel", omit_defaults=True):
    """Times are in whole seconds since 1970, and 0 stands for none."""

    version: int
    uid: str  # An annotation that was copied from another object counts for nothing.

    run_seconds: Count = 0  # The length of the runs that have ended.
    running_since: Count = 0  # When the present run began.
    ran_until: Count = 0  # When the last run ended, so that no second is counted twice.
    stopped_at: Count = 0  # When it was stopped at its time limit.

    broken_since: Count = 0
    rival: str = ""  # If it is broken over a ResourceQuota, this is the oldest workload that holds part of that.
    requeues: Count = 0  # The number in a row.
    requeued_at: Count = 0
    resumed_at: Count = 0
    generation: Count = 1  # The `metadata.generation` that it had when its pods were last made anew.


class UnreadableLifetime(Exception):
    """Such a workload is neither stopped nor requeued."""


def read_lifetime(obj: Json) -> Lifetime:
    """Raise UnreadableLifetime if the annotation is malformed, or is from a release that this one cannot follow."""
    empty = Lifetime(VERSION, obj["metadata"]["uid"])
    if (text := dig(obj, *LIFETIME)) is None:
        return empty
    try:
        lifetime = msgspec.json.decode(text, type=Lifetime)
    except (msgspec.MsgspecError, RecursionError):
        raise UnreadableLifetime("it is malformed") from None
    if lifetime.uid != empty.uid:
        return empty
    if lifetime.version != VERSION:
        raise UnreadableLifetime("another release of Gangkeeper wrote it")
    earliest = created_at(obj) - _CLOCKS_DIFFER_BY
    run_began = lifetime.running_since or lifetime.ran_until
    if (run_began or lifetime.run_seconds) and run_began - lifetime.run_seconds < earliest:
        raise UnreadableLifetime("it counts more time than the job has existed")
    if 0 < lifetime.broken_since < earliest:
        raise UnreadableLifetime("it has a time from before the job existed")
    return lifetime


def write_lifetime(lifetime: Lifetime) -> str:
    return msgspec.json.encode(lifetime).decode()


def read_hold(obj: Json) -> str | None:
    """Return why Gangkeeper holds the workload suspended: `REQUEUE`, `TIME_LIMIT`, or None if it does not."""
    reason: str | None = dig(obj, *HOLD)
    return reason
