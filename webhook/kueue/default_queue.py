"""Kueue's own webhook sends a workload that names no queue to the LocalQueue `default`, if there is one."""

from webhook import workloads
from webhook.kueue import QUEUE_LABEL
from webhook.kueue.config import explain_ignored, read_config
from webhook.model import kinds
from webhook.model.cache import Cache, list_objects
from webhook.model.finding import Invalid
from webhook.model.kinds import Kind
from webhook.model.record import without_record
from webhook.model.settings import Settings
from webhook.model.tree import Json, dig, labels_of, put


def with_default_local_queue(kind: Kind, obj: Json, cache: Cache, settings: Settings) -> Json:
    """Return an object that no webhook has seen yet as it will reach `/validate`."""
    queues = list_objects(cache, kinds.LOCAL_QUEUE, str(dig(obj, "metadata", "namespace")))
    if not any(queue["metadata"]["name"] == "default" for queue in queues):
        return obj
    try:
        workloads.require_shape(kind, obj)
        workload = workloads.read(kind, without_record(obj), cache)
    except Invalid:
        return obj
    if explain_ignored(read_config(cache, settings), kind, obj, cache):
        return obj
    is_top_level = not (workload.explicit_group or workload.controlled or workloads.claim_of(kind, obj))
    if not is_top_level or QUEUE_LABEL in workload.labels:
        return obj
    return put(obj, ("metadata", "labels"), {**workload.labels, **labels_of(obj), QUEUE_LABEL: "default"})
