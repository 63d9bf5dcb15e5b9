"""The `--values` flag, which takes the chart's values."""

from webhook.cli.failure import Failure
from webhook.config.settings import load_settings
from webhook.model.finding import Invalid
from webhook.model.settings import Settings
from webhook.model.tree import Json
from webhook.offline.documents import Unreadable
from webhook.offline.files import read_documents


def read_values(file: str | None, own_namespace: str | None = None) -> tuple[Json, Settings]:
    try:
        documents = read_documents(file) if file else []
        values: Json = documents[0][1] if documents else {}
        return values, load_settings(values, own_namespace)
    except Unreadable as unreadable:
        raise Failure(str(unreadable)) from None
    except Invalid as invalid:
        raise Failure(f"{file}: {invalid}") from None
