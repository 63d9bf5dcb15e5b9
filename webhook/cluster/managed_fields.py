"""Parses a list without its items' `managedFields`, which take longer to parse than all the rest."""

import msgspec
from msgspec import Raw, Struct

from webhook.model import deep_json
from webhook.model.tree import Json


class _List(Struct):
    kind: str
    metadata: Raw
    items: list[dict[str, Raw]]


_LIST, _MAP = msgspec.json.Decoder(_List), msgspec.json.Decoder(dict[str, Raw])


def load_without_managed_fields(body: bytes) -> Json:
    """A bare Pod keeps them, because only they tell which of its fields a user wrote."""
    try:
        page = _LIST.decode(body)
        for item in page.items:
            metadata = _MAP.decode(item["metadata"])
            if page.kind != "PodList" or "ownerReferences" in metadata:
                metadata.pop("managedFields", None)
                item["metadata"] = Raw(msgspec.json.encode(metadata))
        body = msgspec.json.encode(page)
    except (msgspec.MsgspecError, ValueError, KeyError, RecursionError):
        pass  # It is one object, or a list that only the full parser can read.
    answer: Json = deep_json.loads(body)
    return answer
