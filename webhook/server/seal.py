"""Lets `/validate`, on any replica, skip a decision that `/mutate` has just made.

A decision is a pure function of the object and the cluster's state, and a second pass over a mutated object changes
nothing. So if `/mutate` had nothing to report, it ends the record with a digest of both. `/validate` decides again
unless it arrives at the same digest. The state's part covers UIDs that a user cannot know, so a seal cannot be forged.
"""

from hashlib import blake2b

import orjson

from webhook.admission.decision import Decision
from webhook.model import keys
from webhook.model.tree import Json, annotations_of, put

_RECORD = ("metadata", "annotations", keys.DECISION)
_SEAL = ',"seal":"'
_DECISIVE_METADATA = ("namespace", "name", "labels", "ownerReferences")


def can_seal(decision: Decision) -> bool:
    """The state leaves out owners and groups. A built-in kind gains fields between the hooks, which breaks a seal."""
    plan = decision.plan
    if not plan or decision.findings or plan.own_groups:
        return False
    return plan.given.kind.is_custom and not plan.given.obj["metadata"].get("ownerReferences")


def add_seal(obj: Json, state: bytes) -> Json:
    if not (record := annotations_of(obj).get(keys.DECISION)):
        return obj
    start = record.removesuffix("}")
    return put(obj, _RECORD, f'{start}{_SEAL}{_digest(obj, start, _encode(obj.get("spec")), state)}"}}')


def is_sealed(head: Json, spec: bytes, state: bytes) -> bool:
    """`head` is an object without its spec, and `spec` is JSON text, which then need not be parsed at all."""
    start, _, seal = str(annotations_of(head).get(keys.DECISION)).rpartition(_SEAL)
    return bool(start) and seal == f'{_digest(head, start, spec, state)}"}}'


def _digest(head: Json, record: str, spec: bytes, state: bytes) -> str:
    metadata = head["metadata"]
    annotations = {**metadata["annotations"], keys.DECISION: record}
    parts = head.get("apiVersion"), head.get("kind"), annotations, *map(metadata.get, _DECISIVE_METADATA)
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS) + spec, digest_size=12, key=state).hexdigest()


def _encode(spec: object) -> bytes:
    """Write JSON as the API server does for a custom resource."""
    text = orjson.dumps(spec, option=orjson.OPT_SORT_KEYS)
    return text.replace(b"&", rb"\u0026").replace(b"<", rb"\u003c").replace(b">", rb"\u003e")
