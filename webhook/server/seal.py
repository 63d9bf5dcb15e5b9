"""Lets `/validate`, on any replica, skip a decision that `/mutate` has just made.

A decision is a pure function of the object and the cluster's state, and a second pass over a mutated object changes
nothing. So `/mutate` ends the record with its warnings, and then with a digest of the object and the state. `/validate`
gives those warnings if it arrives at the same digest, and otherwise decides again. The state's part covers UIDs that a
user cannot know, so a seal cannot be forged.
"""

from hashlib import blake2b
from itertools import starmap

import msgspec
import orjson

from webhook.admission.decision import Decision
from webhook.model import keys
from webhook.model.finding import warning
from webhook.model.record import measure_room
from webhook.model.tree import Json, annotations_of, put

_RECORD = ("metadata", "annotations", keys.DECISION)
_SEAL = ',"seal":"'
_DECISIVE_METADATA = ("namespace", "name", "labels", "ownerReferences")
_MOST_REPORT_BYTES = 4096  # They are stored with the object. Beyond this, `/validate` finds the warnings again.


class _Report(msgspec.Struct):
    """The fields that a sealed record has if there are warnings."""

    mode: str = ""
    warnings: tuple[tuple[str, str, str, str], ...] = ()  # Each has its code, field, problem and fix.


_REPORT = msgspec.json.Decoder(_Report)


def can_seal(decision: Decision) -> bool:
    """The state leaves out owners and groups. A built-in kind gains fields between the hooks, which breaks a seal."""
    plan = decision.plan
    if not plan or plan.own_groups:
        return False
    return plan.given.kind.is_custom and not plan.given.obj["metadata"].get("ownerReferences")


def add_seal(obj: Json, decision: Decision, state: bytes) -> Json:
    """A decision that `can_seal` has no errors, or it would have no plan."""
    if not (record := annotations_of(obj).get(keys.DECISION)):
        return obj
    start = record.removesuffix("}")
    if decision.findings:
        warnings = tuple(
            [(str(finding.code), finding.field, finding.problem, finding.fix) for finding in decision.findings]
        )
        report = msgspec.json.encode(_Report(decision.mode, warnings))
        if len(report) > min(_MOST_REPORT_BYTES, measure_room(obj) - len(record)):
            return obj
        start += f",{report[1:-1].decode()}"
    return put(obj, _RECORD, f'{start}{_SEAL}{_digest(obj, start, _encode(obj.get("spec")), state)}"}}')


def read_seal(head: Json, spec: bytes, state: bytes) -> Decision | None:
    """`head` is an object without its spec, and `spec` is JSON text, which then need not be parsed at all."""
    record = str(annotations_of(head).get(keys.DECISION))
    start, _, seal = record.rpartition(_SEAL)
    try:
        if not start or seal != f'{_digest(head, start, spec, state)}"}}':
            return None
    except orjson.JSONEncodeError:  # The metadata is nested too deeply, which the decision will say.
        return None
    report = _REPORT.decode(record)
    return Decision(report.mode, head, tuple(starmap(warning, report.warnings)))


def _digest(head: Json, record: str, spec: bytes, state: bytes) -> str:
    metadata = head["metadata"]
    annotations = {**metadata["annotations"], keys.DECISION: record}
    parts = head.get("apiVersion"), head.get("kind"), annotations, *map(metadata.get, _DECISIVE_METADATA)
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS) + spec, digest_size=12, key=state).hexdigest()


def _encode(spec: object) -> bytes:
    """Write JSON as the API server does for a custom resource."""
    text = orjson.dumps(spec, option=orjson.OPT_SORT_KEYS)
    return text.replace(b"&", rb"\u0026").replace(b"<", rb"\u003c").replace(b">", rb"\u003e")
