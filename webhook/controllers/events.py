"""The recorder that names, paces and writes every Event. It works in the background, and never delays a reconcile.

The API server deletes an Event after an hour. An Event is renewed by writing a new one, so Gangkeeper needs no right
to change Events.
"""

import re
import time
from collections import Counter, OrderedDict
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from webhook.cluster.errors import ApiError
from webhook.controllers.leader import Leader
from webhook.controllers.work import require_retry
from webhook.model import kinds
from webhook.model.finding import Finding, printable
from webhook.model.kinds import Kind, Ref
from webhook.model.tree import Json

LIFETIME = 3600.0  # The API server's default.
RENEW_AFTER = 2400.0  # The rest of the hour is for a leader that has many Events to renew.

_WRITES_PER_SECOND = 50
_WORKERS = 2
_LONGEST_MESSAGE = 1024
_COMPONENT = "gangkeeper"
_UID = "[0-9a-f-]{36}"
_WAIT_NAME = re.compile(f"gangkeeper-waiting-({_UID})-([0-9]{{1,9}})")
_WARNING_NAME = re.compile(f"gangkeeper-warning-({_UID})-[0-9a-f]+(?:-of-([0-9]{{1,9}}))?")


class Subject(NamedTuple):
    """The object that an Event is about."""

    ref: Ref
    uid: str

    @classmethod
    def of(cls, kind: Kind, obj: Json) -> "Subject":
        return cls(Ref.to(kind, obj), obj["metadata"]["uid"])


class Wait(NamedTuple):
    """The latest Event that says why a workload waits. Those Events are numbered, so no leader repeats one."""

    number: int = 0
    cause: str | None = None
    at: float = 0


class History(NamedTuple):
    """What earlier leaders have written, by the UID of each workload."""

    waits: dict[str, Wait]
    warned: set[str]  # These workloads have every one of their warnings.


class _Event(NamedTuple):
    subject: Subject
    severity: str
    reason: str
    message: str
    at: float


class EventRecorder:
    def __init__(self, leader: Leader) -> None:
        self._client = leader.client
        self._work = leader.make_queue("events", self._write, _WRITES_PER_SECOND)
        self._unwritten: dict[Ref, _Event] = {}
        self._warned_at: OrderedDict[int, float] = OrderedDict()  # By the hash of the warning, with the oldest first.
        self._refused: set[str] = set()  # The Events of these namespaces go at the pace of retries.
        self._last_number = 0

    async def run(self) -> None:
        await self._work.run(_WORKERS)

    def tell(self, subject: Subject, reason: str, message: str) -> None:
        """Report something that went as planned. Such an Event waits behind the others."""
        self._record(self._make_name(), subject, "Normal", reason, message, urgent=False)

    def warn(self, subject: Subject, reason: str, message: str) -> None:
        """Report a problem. Call this each time that it occurs: a repeat is written only to renew the Event."""
        now, warning = time.monotonic(), hash((subject.uid, reason, message))
        while self._warned_at and next(iter(self._warned_at.values())) < now - RENEW_AFTER:
            self._warned_at.popitem(last=False)
        if warning not in self._warned_at:
            self._warned_at[warning] = now
            self.report(subject, "Warning", reason, message)

    def report(self, subject: Subject, severity: str, reason: str, message: str) -> None:
        """Report something that has just happened to a job, even if the same has happened to it before."""
        self._record(self._make_name(), subject, severity, reason, message)

    def repeat_warnings(self, subject: Subject, findings: Sequence[Finding]) -> None:
        """Write the warnings of admission. Each name says how many there are, so a new leader can tell if any lacks."""
        seen: Counter[tuple[str, str]] = Counter()
        for finding in findings:
            # The name leaves the text out, so that another leader finds it taken even if a number in the text differs.
            place = str(finding.code), finding.field
            seen[place] += 1
            digest = sha256(repr((*place, seen[place])).encode()).hexdigest()[:10]
            name = f"gangkeeper-warning-{subject.uid}-{digest}-of-{len(findings)}"
            self._record(name, subject, "Warning", place[0], str(finding))

    def explain_wait(self, subject: Subject, last: Wait, severity: str, cause: str, message: str) -> Wait:
        self._record(f"gangkeeper-waiting-{subject.uid}-{last.number + 1}", subject, severity, cause, message)
        return Wait(last.number + 1, cause, time.time())

    async def read_history(self) -> History:
        """Without the right to list Events the history is empty. Their fixed names still prevent repeats."""
        history, written = History({}, set()), Counter[str]()
        try:
            async for event in self._client.stream(Ref(kinds.EVENT), {"fieldSelector": f"source={_COMPONENT}"}):
                metadata = event["metadata"]
                if named := _WAIT_NAME.fullmatch(metadata["name"]):
                    wait = Wait(int(named[2]), event.get("reason") or "", created_at(event))
                    history.waits[named[1]] = max(wait, history.waits.get(named[1], wait))
                elif named := _WARNING_NAME.fullmatch(metadata["name"]):
                    written[named[1]] += 1
                    if written[named[1]] >= int(named[2] or 1):
                        history.warned.add(named[1])
        except ApiError as failure:
            if failure.status != 403:
                raise
        return history

    def _make_name(self) -> str:
        """As in Kubernetes' own Events, the name ends in the time, which orders the Events of one second."""
        self._last_number = max(time.time_ns(), self._last_number + 1)
        return f"gangkeeper-{self._last_number:x}"

    def _record(
        self, name: str, subject: Subject, severity: str, reason: str, message: str, *, urgent: bool = True
    ) -> None:
        key = Ref(kinds.EVENT, name, subject.ref.namespace or "default")
        self._unwritten[key] = _Event(subject, severity, reason, printable(message)[:_LONGEST_MESSAGE], time.time())
        self._work.add(key, urgent=urgent)

    async def _write(self, key: Ref) -> None:
        if key.namespace in self._refused:
            require_retry(is_repeat=False)
        event = self._unwritten.pop(key, None)
        if not event or time.time() - event.at > LIFETIME:
            return
        try:
            await self._client.create(kinds.EVENT, _build_manifest(key, event))
        except ApiError as failure:
            # After these answers the namespace is gone or going, or an earlier leader has written the Event.
            if failure.status not in (404, 409) and not is_terminating(failure):
                self._refused.add(key.namespace)
                if failure.status not in (403, 422):  # A full quota of Events would refuse it again.
                    self._unwritten[key] = event
                raise
        self._refused.discard(key.namespace)


def is_terminating(failure: ApiError) -> bool:
    """Return whether an object was refused because its namespace is being deleted."""
    return failure.status == 403 and "is being terminated" in str(failure)


def created_at(obj: Json) -> float:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"]).timestamp()


def _build_manifest(key: Ref, event: _Event) -> Json:
    (kind, name, namespace), uid = event.subject
    at = datetime.fromtimestamp(event.at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    about = {"apiVersion": kind.api_version, "kind": kind.name, "name": name, "namespace": namespace, "uid": uid}
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": key.name, "namespace": key.namespace},
        "involvedObject": about,
        "type": event.severity,
        "reason": event.reason,
        "message": event.message,
        "source": {"component": _COMPONENT},
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": 1,
    }
