"""The `--values` flag, which takes the chart's values."""

from collections.abc import Iterator
from typing import Any

import orjson

from webhook.cli.failure import Failure
from webhook.config.settings import load_settings
from webhook.model.finding import Invalid, Suggestion, quoted
from webhook.model.settings import Settings
from webhook.model.tree import Json, Path, field_name
from webhook.offline.documents import Unreadable
from webhook.offline.files import read_documents
from webhook.sandbox.bundled import CHART

_SCHEMA = CHART / "values.schema.json"


def read_values(file: str | None, own_namespace: str | None = None) -> tuple[Json, Settings]:
    try:
        documents = read_documents(file) if file else []
        values: Json = documents[0][1] if documents else {}
        if values and (mistakes := list(_find_unknown_keys(values, orjson.loads(_SCHEMA.read_bytes()), ()))):
            raise Failure(f"{file}: {' '.join(mistakes)}")
        return values, load_settings(values, own_namespace)
    except Unreadable as unreadable:
        raise Failure(str(unreadable)) from None
    except Invalid as invalid:
        raise Failure(f"{file}: {invalid}") from None


def _find_unknown_keys(value: Any, schema: Json, at: Path) -> Iterator[str]:
    """Describe each key that the chart's schema forbids. A key with no value sets nothing, so it does no harm."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _find_unknown_keys(item, schema.get("items", {}), (*at, index))
    elif isinstance(value, dict):
        known = schema.get("properties", {})
        for key, item in value.items():
            if key in known:
                yield from _find_unknown_keys(item, known[key], (*at, key))
            elif item is not None and schema.get("additionalProperties") is False:
                yield f"The chart has no value {quoted(field_name((*at, key)))}. {Suggestion(key, known)}"
