"""The leader names its failing watches on its Lease, so that `doctor` needs no access to the metrics."""

from collections.abc import Iterable

from webhook.model import keys
from webhook.model.tree import Json, annotations_of

FAILING_WATCHES = keys.PREFIX + "failing-watches"


def build_annotation(resources: Iterable[str]) -> Json:
    """The annotation is written even if it is empty, so that it replaces what an earlier renewal wrote."""
    return {FAILING_WATCHES: ",".join(resources)}


def read_annotation(lease: Json) -> list[str]:
    return [resource for resource in annotations_of(lease).get(FAILING_WATCHES, "").split(",") if resource]
