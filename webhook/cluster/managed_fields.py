"""Parses objects without their `managedFields`, which take longer to parse than all the rest."""

from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from webhook.model import deep_json
from webhook.model.tree import Json


class _List(Struct):
    kind: str
    metadata: Raw
    items: list[dict[str, Raw]]


class _Event(Struct):
    type: str
    object: dict[str, Raw]


_LIST, _EVENT = msgspec.json.Decoder(_List), msgspec.json.Decoder(_Event)
_MAP = msgspec.json.Decoder(dict[str, Raw])
_UNUSUAL = (msgspec.MsgspecError, ValueError, KeyError, RecursionError)  # Only the full parser can read such a text.


def load_without_managed_fields(body: bytes) -> Json:
    """Parse a list, or one whole object. A bare Pod keeps them, because only they tell which fields a user wrote."""
    with suppress(*_UNUSUAL):
        page = _LIST.decode(body)
        for item in page.items:
            _drop_managed_fields(item, only_if_owned=page.kind == "PodList")
        body = msgspec.json.encode(page)
    answer: Json = deep_json.loads(body)
    return answer


def load_watch_event(line: bytes | bytearray) -> Json:
    with suppress(*_UNUSUAL):
        event = _EVENT.decode(line)
        _drop_managed_fields(event.object)
        line = msgspec.json.encode(event)
    parsed: Json = deep_json.loads(line)
    return parsed


def _drop_managed_fields(obj: dict[str, Raw], *, only_if_owned: bool = False) -> None:
    metadata = _MAP.decode(obj["metadata"])
    if "ownerReferences" in metadata or not only_if_owned:
        metadata.pop("managedFields", None)
        obj["metadata"] = Raw(msgspec.json.encode(metadata))
